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
