package watch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Watches and leases need descriptors, which fsguard does not give out. These
// are opened here, through no link, and never to read or write content.

func openBelow(root int, a fsguard.Address, flags uint64) (int, error) {
	how := unix.OpenHow{
		Flags:   flags | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	}
	for {
		fd, err := unix.Openat2(root, cmp.Or(string(a), "."), &how)
		if err == nil {
			return fd, nil
		}
		if !errors.Is(err, unix.EINTR) {
			return -1, &fs.PathError{Op: "openat2", Path: string(a), Err: err}
		}
	}
}

// pinFolder returns a descriptor that can only name the folder at path.
func pinFolder(path string) (int, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

func release(fd int) { _ = unix.Close(fd) } // nothing was written

// pathOf returns a short path to exactly what fd has open.
func pathOf(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// vanished reports whether err says that a path is no longer what it was.
func vanished(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// An identity tells a file from every other that exists.
type identity struct{ Device, Inode uint64 }

func identify(path string) (identity, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return identity{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return identity{uint64(st.Dev), st.Ino}, nil //nolint:unconvert // narrower on MIPS
}

// checkFilesystem accepts the filesystems on which every change passes through
// this kernel and a mapping keeps its own file open. Network filesystems and
// FUSE fail the first test, and overlayfs the second.
func checkFilesystem(fd int, a fsguard.Address) error {
	var st unix.Statfs_t
	if err := unix.Fstatfs(fd, &st); err != nil {
		return os.NewSyscallError("fstatfs", err)
	}
	switch kind := uint32(st.Type); kind {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return nil
	default:
		return fmt.Errorf("%q is on a filesystem (type %#x) that gives no reliable events", cmp.Or(a, "."), kind)
	}
}

// checkCase refuses a folder in which an event may spell a name otherwise than
// the listing does.
func checkCase(fd int, a fsguard.Address) error {
	const casefold = 0x40000000 // FS_CASEFOLD_FL
	if flags, err := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS); err == nil && flags&casefold != 0 {
		return fmt.Errorf("%q ignores the case of names, so its events are not reliable", cmp.Or(a, "."))
	}
	return nil
}
