package repocopy

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// The names beside a .git of the one that is coming and the one that is going. [fsguard.Skipped] knows them.
const (
	newGit = ".git-init-new.staging"
	oldGit = ".git-init-old.staging"
)

// Removable reports why [Copies.Rebuild] and [Copies.Remove] would not take away the .git
// in a folder: it holds a store. It writes nothing.
func (c Copies) Removable(ctx context.Context, folder fsguard.Address) error {
	git := fsguard.OpenStore(ctx, c.Root).Sub(string(folder.Join(dotGit)))
	st, err := git.Info("")
	if st.Kind != fsguard.Folder {
		return err
	}
	held, err := holdsStore(git, "", gitRole)
	if held {
		return errs.New(errs.Precondition, "%s holds checkpoints, which would go with it", git.Root()).
			WithHint("run `sprawlctl store move home` there first")
	}
	return err
}

// clear returns a folder, with no leftovers, whose .git may go.
func (c Copies) clear(ctx context.Context, folder fsguard.Address) (*fsguard.Store, error) {
	dir, err := c.holder(ctx, folder)
	if err == nil {
		err = c.sweep(dir)
	}
	if err != nil {
		return nil, err
	}
	return dir, c.Removable(ctx, folder)
}

// Remove durably takes away the .git in a folder, at one stroke as far as git can see,
// unless it holds a store. It is no error if there is none.
func (c Copies) Remove(ctx context.Context, folder fsguard.Address) error {
	dir, err := c.clear(ctx, folder)
	if err == nil {
		err = dir.RenameNoReplace(dotGit, oldGit)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return c.sweep(dir)
}

// Sweep clears what a crash in Rebuild or Remove left in those of the folders that exist.
func (c Copies) Sweep(ctx context.Context, folders ...fsguard.Address) (failed error) {
	for _, folder := range folders {
		dir, err := c.holder(ctx, folder)
		if err == nil {
			err = c.sweep(dir)
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errs.NotFound) && !errors.Is(err, errs.Alias) {
			failed = errors.Join(failed, err)
		}
	}
	return failed
}

func swap(dir *fsguard.Store) error {
	err := dir.RenameNoReplace(dotGit, oldGit)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = dir.RenameNoReplace(newGit, dotGit)
	}
	if err != nil {
		return err
	}
	return dir.SyncDir("")
}

// sweep puts the old .git back if a swap stopped halfway, which is the only time that
// both leftovers exist. Else it deletes the one that does.
func (c Copies) sweep(dir *fsguard.Store) error {
	coming, comingErr := dir.Info(newGit)
	going, goingErr := dir.Info(oldGit)
	err := cmp.Or(comingErr, goingErr)
	if err != nil || coming.Kind == fsguard.Missing && going.Kind == fsguard.Missing {
		return err
	}
	if coming.Kind != fsguard.Missing && going.Kind != fsguard.Missing {
		err = dir.RenameNoReplace(oldGit, dotGit)
	}
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = dir.SyncDir("") // or a power cut could bring back a .git that is half deleted
	}
	if err == nil {
		err = cmp.Or(c.Objects.Close(), dir.RemoveAll(newGit))
	}
	if err != nil {
		return err
	}
	return dir.RemoveAll(oldGit)
}
