package fsguard

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sprawlctl/sprawl/errs"
)

// WriteFile replaces name atomically and durably, creating its parents.
func (s *Store) WriteFile(name string, data []byte, perm uint32) error {
	return s.put(name, writing(data), perm, true)
}

// WriteCache replaces name atomically, creating its parents, and syncs nothing:
// after a power cut the file may be empty.
func (s *Store) WriteCache(name string, data []byte) error {
	return s.StreamCache(name, writing(data))
}

// StreamCache is [Store.WriteCache] of what fill writes.
func (s *Store) StreamCache(name string, fill func(io.Writer) error) error {
	if fill == nil {
		return errs.New(errs.Invalid, "no content was given for %q", name)
	}
	return s.put(name, fill, 0o666, false)
}

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func (s *Store) put(name string, fill func(io.Writer) error, perm uint32, durable bool) error {
	folder := *s
	folder.path = filepath.Dir(s.Path(name))
	s, name = &folder, filepath.Base(s.Path(name))
	h, err := s.createPart(name, perm)
	if absent(err) {
		err = s.makeDirs(s.path, 0o777, durable)
		if err == nil {
			h, err = s.createPart(name, perm)
		}
	}
	if err != nil {
		return err
	}
	err = fill(h)
	if err == nil && durable {
		err = h.Sync()
	}
	if err == nil {
		err = s.rename(h.name, name, true)
	}
	if err != nil {
		_ = s.Remove(h.name) // one that stays is swept by the next writer
	}
	err = cmp.Or(err, h.Close())
	if err != nil || !durable {
		return err
	}
	return s.SyncDir("")
}

// createPart creates the sibling in which name is written. Its writer keeps it
// locked, which tells a part left by a crash, to be swept, from one in use, to
// be avoided. So writers need no other lock, and crashes leave no growing heap.
func (s *Store) createPart(name string, perm uint32) (*Handle, error) {
	const flag = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	usual := partName(name)
	h, err := s.OpenHandle(usual, flag, perm)
	if errors.Is(err, fs.ErrExist) {
		err = s.sweepPart(usual)
		if err == nil {
			h, err = s.OpenHandle(usual, flag, perm)
		}
	}
	if err == nil {
		if h.own() {
			return h, nil
		}
		h.release()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return s.OpenHandle(partName(name+"."+randomName()), flag, perm)
}

// sweepPart removes a part unless it is in use or another user's.
func (s *Store) sweepPart(name string) error {
	h, err := s.OpenHandle(name, os.O_RDONLY, 0)
	if absent(err) || errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	defer h.release()
	if !h.own() {
		return nil
	}
	return s.Remove(name)
}

// own reports whether h could be locked while it still has its name.
func (h *Handle) own() bool {
	if locked, _ := lockFile(h.file, lockTry); !locked {
		return false
	}
	named, _ := h.stillNamed()
	return named
}

func randomName() string { return strconv.FormatUint(rand.Uint64(), 36) }

// MakeDirs creates a folder and its parents durably.
func (s *Store) MakeDirs(name string) error { return s.makeDirs(s.Path(name), 0o777, true) }

func (s *Store) makeDirs(dir string, perm uint32, durable bool) error {
	if st, _ := statPath(dir, true); st.Kind == Folder {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := s.makeDirs(parent, perm, durable); err != nil {
			return err
		}
	}
	err := s.faults.do(Op{Name: "mkdir", Path: dir}, func() error {
		err := s.createFolder(dir, perm)
		if errors.Is(err, fs.ErrExist) {
			if st, _ := statPath(dir, true); st.Kind == File {
				return errParentIsFile{}
			}
			return nil // made by another writer, who may not have synced yet
		}
		return err
	})
	if err == nil {
		err = s.share(dir)
	}
	if err != nil || !durable {
		return err
	}
	return s.At(parent).SyncDir("")
}

// withParents runs act, and again after creating name's parents if they were
// what it lacked.
func (s *Store) withParents(name string, durable bool, act func() error) error {
	if err := act(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.makeDirs(filepath.Dir(s.Path(name)), 0o777, durable); err != nil {
		return err
	}
	return act()
}

// SyncDir makes the entries of a folder durable.
func (s *Store) SyncDir(name string) error { return s.syncDir(name, (*Handle).secure) }

// syncDir writes a folder out, and hands it to secure.
func (s *Store) syncDir(name string, secure func(*Handle) error) error {
	h, op := &Handle{name: name, faults: s.faults}, s.op("sync", name)
	defer h.release()
	err := s.faults.do(op, func() (err error) {
		h.file, err = openDirPath(op.Path)
		if err != nil {
			return err
		}
		return syncMetadata(h.file)
	})
	if err != nil {
		return err
	}
	return secure(h)
}
