package fsguard

import (
	"io/fs"
	"os"
	"path"

	"github.com/go-git/go-billy/v5"
)

// Filesystem returns s as go-git's filesystem. Like go-git's own, it creates
// missing parents and syncs nothing.
func (s *Store) Filesystem() billy.Filesystem { return filesystem{s} }

// filesystem adds what only go-git asks of a Store, and billyFile of a Handle.
type (
	filesystem struct{ *Store }
	billyFile  struct{ *Handle }
)

// Lock waits for an exclusive advisory lock on the file.
func (f billyFile) Lock() error {
	_, err := lockFile(f.file, lockWait)
	return f.op("lock").failed(err)
}

func (f billyFile) Unlock() error { return f.unlock() }

// Join joins names with "/".
func (s filesystem) Join(names ...string) string { return path.Join(names...) }

// Chroot is [Store.Sub].
func (s filesystem) Chroot(name string) (billy.Filesystem, error) {
	return s.Sub(name).Filesystem(), nil
}

// Open opens name to read.
func (s filesystem) Open(name string) (billy.File, error) { return s.OpenFile(name, os.O_RDONLY, 0) }

// Create creates or empties name.
func (s filesystem) Create(name string) (billy.File, error) {
	return s.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

// TempFile creates a private file with a new name.
func (s filesystem) TempFile(dir, prefix string) (billy.File, error) {
	return s.OpenFile(path.Join(dir, prefix+randomName()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}

// OpenFile is [Store.OpenHandle], but with os.O_CREATE it creates parents.
func (s filesystem) OpenFile(name string, flag int, perm fs.FileMode) (billy.File, error) {
	var h *Handle
	open := func() (err error) {
		h, err = s.OpenHandle(name, flag, uint32(perm.Perm()))
		return err
	}
	var err error
	if flag&os.O_CREATE != 0 {
		err = s.withParents(name, false, open)
	} else {
		err = open()
	}
	if err != nil {
		return nil, err
	}
	return billyFile{h}, nil
}

// Lstat is [os.Lstat].
func (s filesystem) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(s.Path(name)) }

// ReadDir describes a folder's entries, sorted by name.
func (s filesystem) ReadDir(name string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(s.Path(name))
	if err != nil {
		return nil, err
	}
	infos := make([]fs.FileInfo, 0, len(entries))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		} else if !absent(err) {
			return nil, err
		}
	}
	return infos, nil
}

// Symlink creates a symbolic link.
func (s filesystem) Symlink(target, name string) error {
	op := s.op("link", name)
	return s.withParents(name, false, func() error {
		return s.faults.do(op, func() error { return s.createLink(op.Path, target) })
	})
}
