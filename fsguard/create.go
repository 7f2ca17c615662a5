package fsguard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Everything that a Store creates is created in this file.

// Replacing returns s for building what will take the place of path, which is
// absolute or relative to s. If a file is there, each file created through the
// result gets its owner, group, mode and extended attributes, as far as this
// user may set them; if a folder is, each folder does.
func (s *Store) Replacing(path string) *Store {
	view := *s
	if runtime.GOOS != "windows" { // which hands nothing on
		view.replaced = resolve(s.path, path)
	}
	return &view
}

// openFolder opens the folder that holds path if what is created there has an
// owner to take, and otherwise returns nil.
func (s *Store) openFolder(path string) (*os.File, error) {
	folder := filepath.Dir(path)
	_, give := foreign(func() (Stat, error) { return statPath(folder, true) })
	if !give && s.replaced == "" {
		return nil, nil
	}
	return openDirPath(folder)
}

// createFile opens path with a flag that has os.O_CREATE.
func (s *Store) createFile(path string, flag int, perm uint32) (*os.File, error) {
	dir, err := s.openFolder(path)
	if err != nil {
		return nil, err
	} else if dir == nil {
		return openPath(path, flag, perm)
	}
	defer dir.Close()
	file, err := createIn(dir, filepath.Base(path), path, flag, perm)
	if errors.Is(err, fs.ErrExist) && flag&os.O_EXCL == 0 {
		return openPath(path, flag, perm) // not new, so it keeps its owner
	} else if err != nil {
		return nil, err
	}
	if err := s.takeOver(file); err != nil {
		_, _ = file.Close(), removeAt(dir, filepath.Base(path), false)
		return nil, err
	}
	return file, nil
}

func (s *Store) createFolder(path string, perm uint32) error {
	dir, err := s.openFolder(path)
	if err != nil {
		return err
	} else if dir == nil {
		return os.Mkdir(path, fileMode(perm))
	}
	defer dir.Close()
	name := filepath.Base(path)
	err = mkdirIn(dir, name, perm)
	if err != nil || s.replaced == "" {
		return err
	}
	made, err := openDirAt(dir, name, path)
	if err != nil {
		return err
	}
	defer made.Close()
	return s.takeOver(made)
}

func (s *Store) createLink(path, target string) error {
	dir, err := s.openFolder(path)
	if err != nil {
		return err
	} else if dir == nil {
		return os.Symlink(target, path)
	}
	defer dir.Close()
	return symlinkIn(dir, filepath.Base(path), target)
}

// takeOver makes heir, which is new, like what it is to replace.
func (s *Store) takeOver(heir *os.File) error {
	if s.replaced == "" {
		return nil
	}
	folder, err := openDirPath(filepath.Dir(s.replaced))
	if err != nil {
		return unlessAbsent(err)
	}
	defer folder.Close()
	name := filepath.Base(s.replaced)
	old, err := statAt(folder, name)
	if err != nil {
		return unlessAbsent(err)
	}
	made, err := statFile(heir)
	if err != nil || made.Kind != old.Kind {
		return err
	}
	if err := inherit(heir, made, folder, name, old); err != nil {
		return err
	}
	if old.Kind == File {
		old.Perm &= 0o777 // new content is never setuid unasked
	}
	return unlessModeless(heir.Chmod(fileMode(old.Perm)), true)
}

func unlessAbsent(err error) error {
	if absent(err) {
		return nil
	}
	return err
}
