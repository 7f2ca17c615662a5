package fsguard

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// native reports whether path lies on one of the system's own filesystems.
func native(path string) bool {
	var st unix.Statfs_t
	return unix.Statfs(path, &st) == nil && (localType(&st) || uint32(st.Type) == zfsMagic)
}

const zfsMagic = 0x2fc12fc1

func localType(st *unix.Statfs_t) bool {
	switch uint32(st.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return true
	}
	return false
}

func realPath(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return spelled(path), nil
}

// spelled has to list folders, since Linux knows a file by the name that it was asked for.
// Asking for another case may spare that. But under FUSE and 9p it would change the path
// of every process that works below the folder.
func spelled(path string) string {
	var st unix.Statfs_t
	if path == "/" || native(path) || unix.Statfs(path, &st) != nil {
		return path
	}
	mayAsk := uint32(st.Type) != unix.FUSE_SUPER_MAGIC && uint32(st.Type) != unix.V9FS_MAGIC
	parent, name := spelled(filepath.Dir(path)), filepath.Base(path)
	path = filepath.Join(parent, name)
	if mayAsk && isASCII(name) && !Same(path, filepath.Join(parent, flipCase(name))) {
		return path
	}
	file, err := openDirPath(parent)
	if err != nil {
		return path
	}
	d := &Dir{self: Handle{file: file}}
	defer d.Close()
	return filepath.Join(parent, d.spelling(name))
}
