//go:build linux || darwin

package fsguard

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func renameAt(dir *os.File, from, to string, replace bool) error {
	return rename(fd(dir), from, to, replace)
}

func renamePath(from, to string, replace bool) error {
	return rename(unix.AT_FDCWD, from, to, replace)
}

// rename without replace takes the best means that the filesystem has: a flag
// for just that, else a hard link (NFS), else a placeholder (exFAT over FUSE).
func rename(dir int, from, to string, replace bool) error {
	if replace {
		return uninterrupted(func() error { return unix.Renameat(dir, from, dir, to) })
	}
	if err := uninterrupted(func() error { return renameExclusive(dir, from, to) }); !lacking(err) {
		return err
	}
	if err := renameByLink(dir, from, to); !lacking(err) {
		return err
	}
	return renameOverPlaceholder(dir, from, to)
}

// lacking reports whether err is how a filesystem says it has no such feature.
func lacking(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM)
}

func renameByLink(dir int, from, to string) error {
	if err := uninterrupted(func() error { return unix.Linkat(dir, from, dir, to, 0) }); err != nil {
		return err
	}
	return unlink(dir, from, false)
}

// renameOverPlaceholder wins the name by creating it empty, so a crash at that
// moment leaves it empty.
func renameOverPlaceholder(dir int, from, to string) error {
	var st unix.Stat_t
	if err := uninterrupted(func() error { return lstatAt(dir, from, &st) }); err != nil {
		return err
	}
	folder := st.Mode&unix.S_IFMT == unix.S_IFDIR
	err := uninterrupted(func() error {
		if folder {
			return unix.Mkdirat(dir, to, 0o700)
		}
		placeholder, err := openFile(dir, to, to, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return placeholder.Close()
	})
	if err != nil {
		return err
	}
	err = rename(dir, from, to, true)
	if err != nil {
		_ = unlink(dir, to, folder) // the rename's error is the one to report
	}
	return err
}
