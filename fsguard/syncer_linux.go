package fsguard

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncsWhole names the local filesystems. Over FUSE, syncfs can return before
// the server has stored anything.
func syncsWhole(f *os.File) bool {
	var st unix.Statfs_t
	return unix.Fstatfs(fd(f), &st) == nil && localType(&st)
}

func syncFilesystem(f *os.File) error {
	return uninterrupted(func() error { return unix.Syncfs(fd(f)) })
}
