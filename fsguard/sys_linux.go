package fsguard

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/internal/lease"
	"github.com/sprawlctl/sprawl/internal/park"
)

const ofdSetLock = unix.F_OFD_SETLK

func renameExclusive(dir int, from, to string) error {
	return unix.Renameat2(dir, from, dir, to, unix.RENAME_NOREPLACE)
}

// chmodAt goes through a bare reference, since fchmodat would follow a link.
func chmodAt(dir *os.File, name string, perm uint32) error {
	f, err := openFile(fd(dir), name, name, entryFlags, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return os.Chmod(procPath(f), fileMode(perm))
}

// procPath leads to the open entry, for the calls that take no bare reference.
func procPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(fd(f)) }

func writers(f *os.File) (some, known bool) { return lease.Writers(fd(f)) }

func readers(f *os.File) bool { return park.Locked(f) || lease.Others(fd(f)) }

// mountID does with less where /proc or statx is out of reach.
func mountID(f *os.File) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	var st unix.Statx_t
	_ = unix.Statx(fd(f), "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID_UNIQUE, &st)
	return string(boot) + strconv.FormatUint(st.Mnt_id, 10)
}
