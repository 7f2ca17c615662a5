// Package lease asks Linux whether a file is open for writing.
package lease

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Writers reports whether the file, which fd has open only to read, is open or
// mapped for writing, and whether the system could tell. It tells only the
// file's owner and root.
//
// The kernel refuses a read lease on such a file. A writer that comes in the
// instant for which we hold one waits, or with O_NONBLOCK is told to try again,
// and we get a SIGIO, which a Go program ignores.
func Writers(fd int) (some, known bool) { return refused(fd, unix.F_RDLCK) }

// Others reports whether the file is known to be open through another descriptor,
// if only to read. The kernel then refuses a write lease.
func Others(fd int) bool {
	some, _ := refused(fd, unix.F_WRLCK)
	return some
}

func refused(fd, kind int) (some, known bool) {
	err := probe(fd, kind)
	if err == unix.EACCES && unix.Geteuid() == 0 { //nolint:errorlint // a bare errno
		err = probeAsOwner(fd, kind)
	}
	if err == nil {
		return false, true
	}
	some = err == unix.EAGAIN && !remote(fd) //nolint:errorlint // a bare errno
	return some, some
}

func probe(fd, kind int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, kind)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // closing would do it too
	}
	return err
}

// probeAsOwner is for a container's root, which may not lease another user's file
// and may act as that user. The filesystem's user id belongs to one thread.
func probeAsOwner(fd, kind int) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	was, _ := unix.SetfsuidRetUid(int(st.Uid)) // if it has no effect, the probe is refused
	defer func() { _ = unix.Setfsuid(was) }()
	return probe(fd, kind)
}

// remote names the filesystems that also refuse a lease whenever their server
// has not handed the file over.
func remote(fd int) bool {
	var st unix.Statfs_t
	if unix.Fstatfs(fd, &st) != nil {
		return true
	}
	kind := uint32(st.Type)
	return kind == unix.NFS_SUPER_MAGIC || kind == unix.CIFS_SUPER_MAGIC || kind == unix.SMB2_SUPER_MAGIC
}
