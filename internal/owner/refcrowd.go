package owner

import (
	"math/bits"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// PackDue reports whether the loose refs under prefix, a folder, should be
// packed now. Git's automatic maintenance packs all refs from 16 loose ones
// on, or five times log2 of the packed ones if that is more. Half of that
// leaves the owner room, and spreads a larger rewrite over more refs.
//
// It is false while git holds packed-refs, so that nobody waits for it.
func (d *GitDir) PackDue(prefix string) (bool, error) {
	loose := 0
	err := walkFiles(d.Common, strings.TrimSuffix(prefix, "/"), func(string, fsguard.Stat) error {
		loose++
		return nil
	})
	if err != nil {
		return false, err
	}
	const bytesPerRef = 100 // git's estimate
	packed, err := d.Common.Info(packedName)
	if limit := max(16, 5*(bits.Len64(uint64(packed.Size/bytesPerRef))-1)); err != nil || loose < limit/2 {
		return false, err
	}
	lock, err := d.Common.Info(packedName + lockSuffix)
	return lock.Kind == fsguard.Missing && err == nil, err
}
