package fsguard

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/windows"
)

func lockBytes(f *os.File) (bool, error) {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(handle(f), flags, 0, math.MaxUint32, math.MaxInt32, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

func unlockBytes(f *os.File) error {
	return windows.UnlockFileEx(handle(f), 0, math.MaxUint32, math.MaxInt32, new(windows.Overlapped))
}

func shareBytes(f *os.File, off, n int64) error {
	at := windows.Overlapped{Offset: uint32(off), OffsetHigh: uint32(off >> 32)}
	return windows.LockFileEx(handle(f), windows.LOCKFILE_FAIL_IMMEDIATELY, 0, uint32(n), uint32(n>>32), &at)
}

// writerHasByte relies on locks being mandatory here.
func writerHasByte(f *os.File, off int64) bool {
	_, err := f.ReadAt(make([]byte, 1), off)
	return errors.Is(err, windows.ERROR_LOCK_VIOLATION)
}

// readers need no test: SQLite opens its files so that they cannot be replaced.
func readers(*os.File) bool { return false }
