package fsguard

import (
	"os"

	"golang.org/x/sys/unix"
)

// entryFlags opens a bare reference, which works for a link too and needs no
// permission.
const entryFlags = unix.O_PATH | unix.O_NOFOLLOW

func chown(f *os.File, uid, gid int) error {
	return uninterrupted(func() error { return unix.Fchownat(fd(f), "", uid, gid, unix.AT_EMPTY_PATH) })
}

// attributes are the extended attributes of an open entry.
type attributes struct{ path string }

func attributesOf(f *os.File) attributes { return attributes{procPath(f)} }

func (a attributes) list(buf []byte) (int, error) { return unix.Listxattr(a.path, buf) }
func (a attributes) get(name string, buf []byte) (int, error) {
	return unix.Getxattr(a.path, name, buf)
}
func (a attributes) set(name string, value []byte) error {
	return unix.Setxattr(a.path, name, value, 0)
}
func (a attributes) remove(name string) error { return unix.Removexattr(a.path, name) }
