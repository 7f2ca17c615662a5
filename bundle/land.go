package bundle

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/sprawlctl/sprawl/fsguard"
)

// ready makes the tree durable, and looks once more whether it could land.
func (s *staging) ready(ctx context.Context) error {
	if err := cmp.Or(s.finish(), ctx.Err()); err != nil {
		return err
	}
	_, err := s.vacant()
	return err
}

// land gives a tree that is ready the destination's name.
func (s *staging) land() error {
	exists, err := s.vacant()
	switch {
	case err != nil:
		return err
	case exists:
		return s.landInEmpty()
	}
	return s.publish(treeName)
}

// publish renames a folder of the staging folder to the destination. If that
// cannot be made durable it is taken back.
func (s *staging) publish(name string) error {
	parent, from, to := s.dest.At(".."), filepath.Base(s.folder.Root())+"/"+name, filepath.Base(s.dest.Root())
	if err := parent.RenameNoReplace(from, to); errors.Is(err, fs.ErrExist) {
		return s.occupied("has appeared meanwhile")
	} else if err != nil {
		return err
	}
	err := parent.SyncDir("")
	if err != nil {
		return errors.Join(err, parent.RenameNoReplace(to, from))
	}
	return nil
}

// landInEmpty fills a destination that exists. Replacing it would lose its
// owner and mode, and strand a shell that stands in it. So that very folder is
// moved into the staging folder, filled out of sight, and moved back.
func (s *staging) landInEmpty() error {
	parent, name := s.dest.At(".."), filepath.Base(s.dest.Root())
	borrowed := filepath.Base(s.folder.Root()) + "/" + borrowedName
	names, err := s.tree.Names("")
	if err != nil {
		return err
	}
	if err := parent.RenameNoReplace(name, borrowed); err != nil {
		// In a container, a folder of the image can be replaced but not moved.
		if errors.Is(err, syscall.EXDEV) && !s.isCurrentFolder() && s.dest.Remove("") == nil {
			return s.publish(treeName)
		}
		return s.immovable(err)
	}
	err = parent.SyncDir("")
	moved := 0
	for ; err == nil && moved < len(names); moved++ {
		err = s.moveIn(names[moved])
		if errors.Is(err, fs.ErrExist) {
			break // that one is not ours to remove
		}
	}
	if err == nil {
		err = s.folder.SyncDir(borrowedName)
	}
	if err == nil {
		err = s.publish(borrowedName)
	}
	if err == nil {
		return nil
	}
	for _, ours := range names[:moved] {
		if stuck := parent.RemoveAll(borrowed + "/" + ours); stuck != nil {
			return errors.Join(err, stuck)
		}
	}
	return errors.Join(err, parent.RenameNoReplace(borrowed, name))
}

func (s *staging) isCurrentFolder() bool {
	current, err := fsguard.RealPath(".")
	return err == nil && current == s.dest.Root()
}

// moveIn moves one entry of the tree into the borrowed folder. A folder has to
// be writable to change its parent.
func (s *staging) moveIn(name string) error {
	from, to := treeName+"/"+name, borrowedName+"/"+name
	st, err := s.folder.Info(from)
	if err != nil {
		return err
	}
	if st.Kind != fsguard.Folder || st.Perm&0o200 != 0 {
		return s.folder.RenameNoReplace(from, to)
	}
	if err := s.folder.SetPerm(from, 0o700); err != nil {
		return err
	}
	if err := s.folder.RenameNoReplace(from, to); err != nil {
		return err
	}
	return s.folder.SetPerm(to, st.Perm)
}
