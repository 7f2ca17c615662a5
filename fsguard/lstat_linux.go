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

// LstatEach is a quicker [Dir.Lstat] of name(0) to name(n-1). It passes over "", and over
// whatever is missing or cannot be described.
//
// It makes the system call itself. A return from a function that was entered before
// such a call is mispredicted, and those of [Dir.Lstat] cost a walk a tenth of its time.
func (d *Dir) LstatEach(n int, name func(int) string, found func(int, Stat)) {
	var path [longestLazy + nameLimit + 1]byte
	var raw unix.Stat_t
	start := 0
	if l := d.lazy; l != nil {
		d, start = l.from, copy(path[:], l.prefix)
	}
	dir := fd(d.self.file)
	for i := range n {
		next := name(i)
		if len(next) > nameLimit || malformed(next) != "" {
			continue
		}
		path[start+copy(path[start:], next)] = 0
		_, _, errno := syscall.Syscall6(unix.SYS_NEWFSTATAT, uintptr(dir),
			uintptr(unsafe.Pointer(&path)), uintptr(unsafe.Pointer(&raw)), unix.AT_SYMLINK_NOFOLLOW, 0, 0)
		if errno == 0 {
			st, _ := statOf(&raw, nil)
			found(i, st)
		}
	}
}
