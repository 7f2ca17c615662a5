//go:build linux || darwin

package fsguard

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/internal/park"
)

func lockBytes(f *os.File) (bool, error) {
	err := setByteLock(f, unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	return err == nil, err
}

func unlockBytes(f *os.File) error { return setByteLock(f, unix.Flock_t{Type: unix.F_UNLCK}) }

func shareBytes(f *os.File, off, n int64) error {
	return setByteLock(f, unix.Flock_t{Type: unix.F_RDLCK, Start: off, Len: n})
}

func writerHasByte(f *os.File, off int64) bool {
	return park.Refused(f, unix.Flock_t{Type: unix.F_RDLCK, Start: off, Len: 1})
}

// setByteLock uses F_OFD_SETLK. Its locks conflict with POSIX record locks, but
// belong to the open file, so closing another handle does not drop them.
func setByteLock(f *os.File, lock unix.Flock_t) error {
	return uninterrupted(func() error { return unix.FcntlFlock(f.Fd(), ofdSetLock, &lock) })
}
