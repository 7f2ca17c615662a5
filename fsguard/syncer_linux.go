package fsguard

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncsWhole names the local filesystems. Over FUSE, syncfs can return before
// the server has stored anything.
func syncsWhole(f *os.File) bool {
	var st unix.Statfs_t
	if unix.Fstatfs(fd(f), &st) != nil {
		return false
	}
	switch uint32(st.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return true
	}
	return false
}

func syncFilesystem(f *os.File) error {
	return uninterrupted(func() error { return unix.Syncfs(fd(f)) })
}
