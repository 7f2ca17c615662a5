//go:build !linux

package fsguard

import "os"

func openBeneath(*os.File, string, string) *os.File { return nil }
