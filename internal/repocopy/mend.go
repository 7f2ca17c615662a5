package repocopy

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Mend gives a living .git those of a record's config, hooks, submodules and objects that
// it lacks. It overwrites nothing. After a crash, call it again or [Copies.Sweep].
func (c Copies) Mend(ctx context.Context, r Record) error {
	s, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	dir, err := c.holder(ctx, r.Folder)
	if err == nil {
		err = sweep(dir)
	}
	if err != nil {
		return err
	}
	err = s.build(ctx, dir, r.ID, Staged{})
	if err == nil {
		err = replenish(ctx, dir.Sub(dotGit+"/objects"), s.pool.Sub("objects"), s.files["objects"])
	}
	if err == nil {
		err = adopt(dir, "", "config", "hooks", "modules")
	}
	modules, listErr := dir.Names(newGit + "/modules") // none, if they have all just moved
	if err == nil && len(modules) > 0 {
		err = adopt(dir, "modules", modules...)
	}
	return cmp.Or(err, listErr, sweep(dir))
}

// adopt durably moves names, in the folder at, from the new .git to the living one.
func adopt(dir *fsguard.Store, at string, names ...string) error {
	for _, name := range names {
		err := dir.RenameNoReplace(path.Join(newGit, at, name), path.Join(dotGit, at, name))
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return dir.SyncDir(path.Join(dotGit, at))
}
