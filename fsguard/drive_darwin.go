package fsguard

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

var systemDrives = &drives{}

// writeOut avoids [os.File.Sync], which flushes the drive too.
func writeOut(f *os.File) error { return uninterrupted(func() error { return unix.Fsync(fd(f)) }) }

// barrier falls back on a flush where the filesystem has none.
func barrier(f *os.File) error {
	err := control(f, unix.F_BARRIERFSYNC)
	if unknownControl(err) {
		return flushDrive(f)
	}
	return err
}

// flushDrive accepts that over a network there is no more to ask than a write-out.
func flushDrive(f *os.File) error {
	err := control(f, unix.F_FULLFSYNC)
	if unknownControl(err) {
		return nil
	}
	return err
}

func control(f *os.File, command int) error {
	return uninterrupted(func() error {
		_, err := unix.FcntlInt(f.Fd(), command, 0)
		return err
	})
}

func unknownControl(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.ENOTTY) || errors.Is(err, unix.EINVAL)
}
