package fsguard

import (
	"os"

	"golang.org/x/sys/unix"
)

// entryFlags opens a link itself, and does not wait for a FIFO.
const entryFlags = unix.O_SYMLINK | unix.O_NONBLOCK

func chown(f *os.File, uid, gid int) error {
	return uninterrupted(func() error { return unix.Fchown(fd(f), uid, gid) })
}

// attributes are the extended attributes of an open entry. Its ACL is not
// among them.
type attributes struct{ fd int }

func attributesOf(f *os.File) attributes { return attributes{fd(f)} }

func (a attributes) list(buf []byte) (int, error)             { return unix.Flistxattr(a.fd, buf) }
func (a attributes) get(name string, buf []byte) (int, error) { return unix.Fgetxattr(a.fd, name, buf) }
func (a attributes) set(name string, value []byte) error      { return unix.Fsetxattr(a.fd, name, value, 0) }
func (a attributes) remove(name string) error                 { return unix.Fremovexattr(a.fd, name) }
