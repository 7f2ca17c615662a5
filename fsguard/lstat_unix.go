//go:build darwin || (linux && !amd64 && !arm64)

package fsguard

import "golang.org/x/sys/unix"

func lstatAt(dir int, name string, st *unix.Stat_t) error {
	return unix.Fstatat(dir, name, st, unix.AT_SYMLINK_NOFOLLOW)
}
