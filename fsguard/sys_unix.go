//go:build linux || darwin

package fsguard

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// This file and sys_windows.go are the same thin layer over the system. A
// function ending in At takes an open folder and one component, and follows no
// link; one ending in Path resolves its path as usual. Errors come back bare.

func fd(f *os.File) int { return int(f.Fd()) }

// uninterrupted repeats a call that a signal cut short, as happens on FUSE.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// openFile avoids os.OpenFile, which offers every file to the poller.
func openFile(dir int, name, path string, flag int, perm uint32) (*os.File, error) {
	var opened int
	err := uninterrupted(func() (err error) {
		opened, err = unix.Openat(dir, name, flag|unix.O_CLOEXEC|unix.O_NOCTTY, perm)
		return err
	})
	if err != nil {
		return nil, err
	}
	if flag&unix.O_NONBLOCK != 0 {
		// Only the open must not wait. If the flag cannot be cleared the file
		// is offered to the poller, and works all the same.
		_, _ = unix.FcntlInt(uintptr(opened), unix.F_SETFL, 0)
	}
	return os.NewFile(uintptr(opened), path), nil
}

func openPath(path string, flag int, perm uint32) (*os.File, error) {
	return openFile(unix.AT_FDCWD, path, path, flag, perm)
}

func openDirPath(path string) (*os.File, error) { return openPath(path, unix.O_DIRECTORY, 0) }

func openAt(dir *os.File, name, path string, flag int, perm uint32) (*os.File, error) {
	if flag&unix.O_EXCL == 0 {
		flag |= unix.O_NONBLOCK // it may be a FIFO
	}
	return openFile(fd(dir), name, path, flag|unix.O_NOFOLLOW, perm)
}

func openDirAt(dir *os.File, name, path string) (*os.File, error) {
	return openFile(fd(dir), name, path, unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
}

func openForChmod(dir *os.File, name, path string) (*os.File, error) {
	return openAt(dir, name, path, unix.O_RDONLY, 0)
}

func chmodOpened(f *os.File, perm uint32) error { return f.Chmod(fileMode(perm)) }

func statAt(dir *os.File, name string) (Stat, error) {
	var st unix.Stat_t
	err := uninterrupted(func() error { return lstatAt(fd(dir), name, &st) })
	return statOf(&st, err)
}

func statPath(path string, follow bool) (Stat, error) {
	var st unix.Stat_t
	err := uninterrupted(func() error {
		if follow {
			return unix.Stat(path, &st)
		}
		return unix.Lstat(path, &st)
	})
	return statOf(&st, err)
}

func statFile(f *os.File) (Stat, error) {
	var st unix.Stat_t
	err := uninterrupted(func() error { return unix.Fstat(fd(f), &st) })
	return statOf(&st, err)
}

//nolint:unconvert // the fields' types differ between systems
func statOf(st *unix.Stat_t, err error) (Stat, error) {
	if err != nil {
		return Stat{}, err
	}
	kind := Special
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		kind = File
	case unix.S_IFDIR:
		kind = Folder
	case unix.S_IFLNK:
		kind = Link
	}
	return Stat{
		Kind: kind, Perm: uint32(st.Mode) & 0o7777, Links: uint32(st.Nlink), UID: st.Uid, GID: st.Gid,
		Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(), Inode: st.Ino, Device: uint64(st.Dev),
	}, nil
}

func readlinkAt(dir *os.File, name string) (string, error) {
	for size := 256; ; size *= 4 {
		target, n := make([]byte, size), 0
		err := uninterrupted(func() (err error) {
			n, err = unix.Readlinkat(fd(dir), name, target)
			return err
		})
		if err != nil {
			return "", err
		}
		if n < size {
			return string(target[:n]), nil
		}
	}
}

func symlinkAt(dir *os.File, name, target string) error {
	return uninterrupted(func() error { return unix.Symlinkat(target, fd(dir), name) })
}

func mkdirAt(dir *os.File, name string, perm uint32) error {
	return uninterrupted(func() error { return unix.Mkdirat(fd(dir), name, perm) })
}

func removeAt(dir *os.File, name string, folder bool) error { return unlink(fd(dir), name, folder) }

func removePath(path string) error { return os.Remove(path) }

func unlink(dir int, name string, folder bool) error {
	flag := 0
	if folder {
		flag = unix.AT_REMOVEDIR
	}
	return uninterrupted(func() error { return unix.Unlinkat(dir, name, flag) })
}

// syncMetadata accepts that some filesystems cannot sync a folder at all.
func syncMetadata(f *os.File) error {
	err := writeOut(f)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EBADF) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// touchPath passes no time: that needs only write permission, and uses the
// filesystem's own clock.
func touchPath(path string) error {
	return uninterrupted(func() error { return unix.Utimes(path, nil) })
}

// lockFile uses flock, whose locks belong to the open file and so exclude
// goroutines too.
func lockFile(f *os.File, mode lockMode) (bool, error) {
	how := [...]int{lockWait: unix.LOCK_EX, lockTry: unix.LOCK_EX | unix.LOCK_NB, lockProbe: unix.LOCK_SH | unix.LOCK_NB}[mode]
	err := uninterrupted(func() error { return unix.Flock(fd(f), how) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

func unlockFile(f *os.File) error {
	return uninterrupted(func() error { return unix.Flock(fd(f), unix.LOCK_UN) })
}

func mapFile(f *os.File, size int) ([]byte, error) {
	return unix.Mmap(fd(f), 0, size, unix.PROT_READ, unix.MAP_PRIVATE)
}

func unmapFile(data []byte) error { return unix.Munmap(data) }

func freeSpace(path string) (uint64, error) {
	var st unix.Statfs_t
	err := uninterrupted(func() error { return unix.Statfs(path, &st) })
	return st.Bavail * uint64(st.Bsize), err
}

func diskFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
