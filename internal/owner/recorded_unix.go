//go:build unix

package owner

import "github.com/sprawlctl/sprawl/fsguard"

// Recorded returns st, which is that of the file at path, as git would put it in the index.
func (c *Checkout) Recorded(_ fsguard.Address, st fsguard.Stat) fsguard.Stat { return st }
