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
		err = c.sweep(dir)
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
	for _, folder := range [...]string{"hooks", "modules"} {
		names, listErr := dir.Names(newGit + "/" + folder) // none, if they have all just moved
		st, _ := dir.Info(dotGit + "/" + folder)
		err = cmp.Or(err, listErr)
		if err == nil && len(names) > 0 && st.Kind == fsguard.Folder {
			err = adopt(dir, folder, names...)
		}
	}
	return cmp.Or(err, c.sweep(dir))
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
