package fsguard

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/internal/park"
)

const ofdSetLock = 90 // F_OFD_SETLK, which x/sys does not name here

func renameExclusive(dir int, from, to string) error {
	return unix.RenameatxNp(dir, from, dir, to, unix.RENAME_EXCL)
}

func chmodAt(dir *os.File, name string, perm uint32) error {
	return unix.Fchmodat(fd(dir), name, perm, unix.AT_SYMLINK_NOFOLLOW)
}

// writers cannot tell: macOS keeps leases for entitled programs, and the
// only other way is to list every open file of every process.
func writers(*os.File) (some, known bool) { return false, false }

func readers(f *os.File) bool { return park.Locked(f) }

func mountID(*os.File) string {
	boot, _ := unix.Sysctl("kern.bootsessionuuid") // every supported macOS has it
	return boot
}
