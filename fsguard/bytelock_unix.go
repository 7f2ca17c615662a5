//go:build linux || darwin

package fsguard

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func lockBytes(f *os.File) (bool, error) {
	err := setByteLock(f, unix.F_WRLCK)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	return err == nil, err
}

func unlockBytes(f *os.File) error { return setByteLock(f, unix.F_UNLCK) }

// setByteLock uses F_OFD_SETLK. Its locks conflict with POSIX record locks, but
// belong to the open file, so closing another handle does not drop them.
func setByteLock(f *os.File, kind int16) error {
	return uninterrupted(func() error { return unix.FcntlFlock(f.Fd(), ofdSetLock, &unix.Flock_t{Type: kind}) })
}
