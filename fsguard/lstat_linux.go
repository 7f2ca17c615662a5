//go:build amd64 || arm64

package fsguard

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// lstatAt is unix.Fstatat without its copy of name on the heap, since a walk
// calls it for every file. name holds no NUL.
func lstatAt(dir int, name string, st *unix.Stat_t) error {
	var terminated [nameLimit + 1]byte
	if copy(terminated[:], name) > nameLimit {
		return unix.Fstatat(dir, name, st, unix.AT_SYMLINK_NOFOLLOW)
	}
	_, _, errno := syscall.Syscall6(unix.SYS_NEWFSTATAT, uintptr(dir),
		uintptr(unsafe.Pointer(&terminated)), uintptr(unsafe.Pointer(st)), unix.AT_SYMLINK_NOFOLLOW, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
