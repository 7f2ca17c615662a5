package fsguard

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const ofdSetLock = unix.F_OFD_SETLK

func renameExclusive(dir int, from, to string) error {
	return unix.Renameat2(dir, from, dir, to, unix.RENAME_NOREPLACE)
}

// openForChmod also opens what its owner may not read, as a bare reference.
func openForChmod(dir *os.File, name, path string) (*os.File, error) {
	f, err := openAt(dir, name, path, unix.O_RDONLY, 0)
	if errors.Is(err, unix.EACCES) {
		return openFile(fd(dir), name, path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	}
	return f, err
}

func chmodOpened(f *os.File, perm uint32) error {
	err := f.Chmod(fileMode(perm))
	if errors.Is(err, unix.EBADF) { // a bare reference has only this way in
		return os.Chmod("/proc/self/fd/"+strconv.Itoa(fd(f)), fileMode(perm))
	}
	return err
}

// mounting does with less where /proc or statx is out of reach.
func mounting(f *os.File) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	var st unix.Statx_t
	_ = unix.Statx(fd(f), "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID_UNIQUE, &st)
	return string(boot) + strconv.FormatUint(st.Mnt_id, 10)
}
