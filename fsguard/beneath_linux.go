package fsguard

import (
	"os"

	"golang.org/x/sys/unix"
)

// openBeneath opens a folder with no link on the way to it, or returns nil.
func openBeneath(dir *os.File, folder, path string) *os.File {
	opened, err := unix.Openat2(fd(dir), folder, &unix.OpenHow{
		Flags: unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(opened), path)
}
