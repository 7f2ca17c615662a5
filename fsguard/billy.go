package fsguard

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/go-git/go-billy/v5"
)

// The methods in this file make a Store go-git's filesystem. Like go-git's own
// they create missing parents and sync nothing.
var _ billy.Filesystem = (*Store)(nil)

// Root returns the store's absolute path.
func (s *Store) Root() string { return s.path }

// Join joins names with "/".
func (s *Store) Join(names ...string) string { return path.Join(names...) }

// Chroot is [Store.Sub].
func (s *Store) Chroot(name string) (billy.Filesystem, error) { return s.Sub(name), nil }

// Open opens name to read. The file is a [*Handle].
func (s *Store) Open(name string) (billy.File, error) { return s.OpenFile(name, os.O_RDONLY, 0) }

// Create creates or empties name. The file is a [*Handle].
func (s *Store) Create(name string) (billy.File, error) {
	return s.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

// TempFile creates a private file with a new name. The file is a [*Handle].
func (s *Store) TempFile(dir, prefix string) (billy.File, error) {
	return s.OpenFile(path.Join(dir, prefix+randomName()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}

// OpenFile is [Store.OpenHandle], but with os.O_CREATE it creates parents.
func (s *Store) OpenFile(name string, flag int, perm fs.FileMode) (billy.File, error) {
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
	return h, nil
}

// Stat is [os.Stat].
func (s *Store) Stat(name string) (fs.FileInfo, error) { return os.Stat(s.Path(name)) }

// Lstat is [os.Lstat].
func (s *Store) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(s.Path(name)) }

// Readlink is [os.Readlink].
func (s *Store) Readlink(name string) (string, error) { return os.Readlink(s.Path(name)) }

// ReadDir describes a folder's entries, sorted by name.
func (s *Store) ReadDir(name string) ([]fs.FileInfo, error) {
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

// MkdirAll is [os.MkdirAll].
func (s *Store) MkdirAll(name string, perm fs.FileMode) error {
	return s.makeDirs(s.Path(name), uint32(perm.Perm()), false)
}

// Rename renames oldName, replacing a file at newName.
func (s *Store) Rename(oldName, newName string) error {
	err := s.rename(oldName, newName, true)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if source, _ := s.Info(oldName); source.Kind == Missing {
		return err
	}
	return s.withParents(newName, false, func() error { return s.rename(oldName, newName, true) })
}

// Remove removes a file, a link or an empty folder.
func (s *Store) Remove(name string) error {
	op := s.op("remove", name)
	return s.faults.do(op, func() error { return removePath(op.Path) })
}

// Symlink creates a symbolic link.
func (s *Store) Symlink(target, name string) error {
	op := s.op("link", name)
	return s.withParents(name, false, func() error {
		return s.faults.do(op, func() error { return s.createLink(op.Path, target) })
	})
}
