package fsguard

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// A Store is a folder of git's or of ours. Names are relative and
// "/"-separated; "" is the folder itself. It follows links, which are the
// owner's layout, so a name must never come unchecked from outside. The mode
// given for a new file is narrowed by the umask, then widened as
// [Store.Shared] says. What root creates takes its folder's owner and group.
// A Store holds nothing open and is safe for concurrent use.
type Store struct {
	path   string
	faults *faults
	shared uint32

	replaced string // see Replacing
}

// OpenStore returns the store at path, which need not exist.
func OpenStore(ctx context.Context, path string) *Store {
	// With no working folder the path stays relative, and its first use fails.
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	return &Store{path: path, faults: new(faultsOf(ctx))}
}

// Sub returns the store of a subfolder, which need not exist.
func (s *Store) Sub(name string) *Store {
	return &Store{path: s.Path(name), faults: s.faults, shared: s.shared}
}

// At returns a store like s at another path, absolute or relative to s.
func (s *Store) At(path string) *Store {
	return &Store{path: resolve(s.path, path), faults: s.faults, shared: s.shared}
}

// Shared returns s under git's core.sharedRepository: 0660 (group) and 0664
// (all) add to what the umask allows, another mode replaces it, and 0 is off.
func (s *Store) Shared(perm uint32) *Store {
	return &Store{path: s.path, faults: s.faults, shared: perm}
}

// widen returns the mode that git gives a file or folder created with perm.
func (s *Store) widen(perm uint32, kind Kind) uint32 {
	if s.shared == 0 {
		return perm
	}
	grant := s.shared
	if perm&0o200 == 0 {
		grant &^= 0o222
	}
	if perm&0o100 != 0 {
		grant |= grant & 0o444 >> 2
	}
	if s.shared != 0o660 && s.shared != 0o664 {
		perm &^= 0o777
	}
	perm |= grant
	if kind == Folder && perm&0o060 != 0 {
		perm |= 0o2000 // so that new entries join the folder's group
	}
	return perm
}

// share widens the mode of something just created at path.
func (s *Store) share(path string) error {
	if s.shared == 0 {
		return nil
	}
	st, err := statPath(path, true)
	if perm := s.widen(st.Perm, st.Kind); err == nil && perm != st.Perm {
		return s.chmod(path, perm, true)
	}
	return Op{Name: "stat", Path: path}.failed(err)
}

func (s *Store) chmod(path string, perm uint32, fresh bool) error {
	return s.faults.do(Op{Name: "chmod", Path: path}, func() error {
		return unlessModeless(os.Chmod(path, fileMode(perm)), fresh)
	})
}

// Path returns the absolute path of name.
func (s *Store) Path(name string) string { return filepath.Join(s.path, name) }

func (s *Store) op(op, name string) Op { return Op{Name: op, Path: s.Path(name)} }

// Info describes name without following a last link; it is [Missing] if absent.
func (s *Store) Info(name string) (Stat, error) {
	op := s.op("lstat", name)
	st, err := statPath(op.Path, false)
	if absent(err) {
		return Stat{}, nil
	}
	return st, op.failed(err)
}

// Stat is [os.Stat].
func (s *Store) Stat(name string) (fs.FileInfo, error) { return os.Stat(s.Path(name)) }

// Readlink is [os.Readlink].
func (s *Store) Readlink(name string) (string, error) { return os.Readlink(s.Path(name)) }

// Names lists a folder in byte order. One that is absent has no names.
func (s *Store) Names(dir string) ([]string, error) {
	op := s.op("open", dir)
	file, err := openDirPath(op.Path)
	if absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, op.failed(err)
	}
	defer file.Close() //nolint:errcheck // only read
	names, err := file.Readdirnames(0)
	if absent(err) { // removed since it was opened
		return nil, nil
	}
	slices.Sort(names)
	return names, err
}

// OpenHandle opens name with the flags of [os.OpenFile]. It creates no parents.
func (s *Store) OpenHandle(name string, flag int, perm uint32) (*Handle, error) {
	h := &Handle{name: name, faults: s.faults}
	op := openOp(s.Path(name), flag)
	err := s.faults.do(op, func() (err error) {
		if flag&os.O_CREATE != 0 {
			h.file, err = s.createFile(op.Path, flag, perm)
			return err
		}
		h.file, err = openPath(op.Path, flag, perm)
		if errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, fs.ErrNotExist) {
			return errParentIsFile{}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if flag&os.O_CREATE != 0 {
		if err := s.share(op.Path); err != nil {
			h.release()
			if flag&os.O_EXCL != 0 {
				_ = s.Remove(name) // the caller does not know that it is there
			}
			return nil, err
		}
	}
	return h, nil
}

// ReadFile returns the content of name. An absent one matches [fs.ErrNotExist].
func (s *Store) ReadFile(name string) ([]byte, error) {
	h, size, err := s.openSized(name)
	if err != nil {
		return nil, err
	}
	defer h.release()
	content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := content.ReadFrom(h); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

func (s *Store) openSized(name string) (*Handle, int64, error) {
	h, err := s.OpenHandle(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, 0, err
	}
	st, err := h.Stat()
	if err != nil {
		h.release()
		return nil, 0, err
	}
	return h, st.Size, nil
}

// A Mapping is a file in memory.
type Mapping struct{ data []byte }

// Map maps name read-only. The file must never shrink while it is mapped.
func (s *Store) Map(name string) (*Mapping, error) {
	h, size, err := s.openSized(name)
	if err != nil {
		return nil, err
	}
	defer h.release()
	if size == 0 { // no system maps an empty file
		return &Mapping{}, nil
	}
	data, err := mapFile(h.file, int(size))
	if err != nil {
		return nil, h.op("map").failed(err)
	}
	return &Mapping{data}, nil
}

// Bytes returns the content, which must not be used after Close.
func (m *Mapping) Bytes() []byte { return m.data }

// Close unmaps the file. A second call does nothing.
func (m *Mapping) Close() error {
	data := m.data
	m.data = nil
	if data == nil {
		return nil
	}
	return unmapFile(data)
}

// Link gives a file a second name. Where the filesystem has no hard links the
// error matches [errors.ErrUnsupported] or [fs.ErrPermission].
func (s *Store) Link(oldName, newName string) error {
	op := Op{Name: "link", Path: s.Path(oldName), NewPath: s.Path(newName)}
	return s.faults.do(op, func() error {
		err := os.Link(op.Path, op.NewPath)
		if lacking(err) { // each system says so in its own way
			return errors.ErrUnsupported
		}
		return err
	})
}

// Root returns the store's absolute path.
func (s *Store) Root() string { return s.path }

// MkdirAll is [os.MkdirAll]. Unlike MakeDirs it syncs nothing.
func (s *Store) MkdirAll(name string, perm fs.FileMode) error {
	return s.makeDirs(s.Path(name), uint32(perm.Perm()), false)
}

// Rename renames oldName, replacing a file at newName and creating its parents.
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

// RenameNoReplace renames a file or folder, or fails with [fs.ErrExist].
func (s *Store) RenameNoReplace(oldName, newName string) error {
	return s.rename(oldName, newName, false)
}

func (s *Store) rename(oldName, newName string, replace bool) error {
	op := Op{Name: "rename", Path: s.Path(oldName), NewPath: s.Path(newName)}
	return s.faults.do(op, func() error { return renamePath(op.Path, op.NewPath, replace) })
}

// SetPerm sets the permission bits of name, widened if the store is shared.
func (s *Store) SetPerm(name string, perm uint32) error {
	op := s.op("chmod", name)
	st, err := statPath(op.Path, true)
	if err != nil {
		return op.failed(err)
	}
	return s.chmod(op.Path, s.widen(perm, st.Kind), false)
}

// Touch sets the modification time of an existing file to the present.
func (s *Store) Touch(name string) error {
	op := s.op("touch", name)
	return s.faults.do(op, func() error { return touchPath(op.Path) })
}

// RemoveAll removes name and all below it, following no link at or below name.
// An absent name is success. Read-only folders are opened first.
func (s *Store) RemoveAll(name string) error {
	op := s.op("remove", name)
	return s.faults.do(op, func() error {
		if err := removeTree(op.Path); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		// Whatever cannot be opened is named by the second try.
		_ = filepath.WalkDir(op.Path, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		return removeTree(op.Path)
	})
}

// FreeSpace returns the bytes that this user may still write on the store's
// filesystem. The store need not exist yet.
func (s *Store) FreeSpace() (uint64, error) {
	for path := s.path; ; path = filepath.Dir(path) {
		if free, err := freeSpace(path); !absent(err) || path == filepath.Dir(path) {
			return free, Op{Name: "statfs", Path: path}.failed(err)
		}
	}
}
