package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
)

// MoveStore moves the store, of all worktrees, whole or not at all. Ids stay.
func (w *Workspace) MoveStore(ctx context.Context, to store.Kind) (Location, error) {
	if to != store.Home && to != store.Git {
		return Location{}, errs.New(errs.Invalid, "a store cannot be moved to %q", to).WithHint("it lives in home or in git")
	}
	err := w.Update(ctx, func(tx *Tx) error {
		if tx.Store.Kind == to {
			return nil
		}
		// Even an empty store must be seen to be one.
		if err := cmp.Or(tx.Store.CheckIdle(), tx.Log.Sync()); err != nil {
			return err
		}
		move := tx.moveToGit
		if to == store.Home {
			move = tx.moveToHome
		}
		return cmp.Or(move(ctx), errMoved)
	})
	if errors.Is(err, errMoved) {
		// This writer clears up the old place, as one would after a crash.
		err = w.Update(context.WithoutCancel(ctx), func(tx *Tx) error { return tx.Store.Release(ctx) })
	}
	if err != nil {
		return Location{}, err
	}
	return w.Location(ctx)
}

// errMoved ends a transaction whose store is no longer there to be written.
var errMoved = errors.New("the store has moved")

func (tx *Tx) moveToHome(ctx context.Context) error {
	h, err := home.Open(ctx)
	if err != nil {
		return err
	}
	folder, err := tx.Owner.MainRoot()
	if err != nil {
		return err
	}
	err = h.Replace(ctx, folder, func(dir *fsguard.Store) error {
		if err := tx.Store.SetTwin(store.Twin{Path: dir.Root(), Of: folder}); err != nil {
			return err
		}
		return tx.fillHome(ctx, dir)
	})
	if err != nil {
		return err
	}
	tx.Store.CloseLogs()
	return vacate(ctx, tx.Owner, tx.Store)
}

// vacate retires a git store, durably even if a dead move has done so, and empties it.
func vacate(ctx context.Context, o owner.Owner, tx *store.Tx) error {
	if err := tx.Retire(); err != nil {
		return err
	}
	if err := dropAnnex(ctx, o, tx.Store); err != nil {
		return err
	}
	return upkeep.Vacate(ctx, tx)
}

func (tx *Tx) fillHome(ctx context.Context, dir *fsguard.Store) error {
	if err := owner.InitBare(dir); err != nil {
		return err
	}
	s, err := store.OpenHome(ctx, dir.Root(), tx.Owner.Dir(), tx.Now)
	if err != nil {
		return err
	}
	defer s.Close()
	to, err := s.Write(ctx)
	if err != nil {
		return err
	}
	defer to.End()
	return tx.Store.CopyTo(ctx, to)
}

func (tx *Tx) moveToGit(ctx context.Context) error {
	if _, err := tx.Owner.Repository(); err != nil {
		return err
	}
	folder, err := tx.Owner.MainRoot()
	if err != nil {
		return err
	}
	if err := tx.Store.AdoptPins(ctx); err != nil {
		return err
	}
	to, err := tx.workspace.lockGit(ctx, tx.Owner)
	if err != nil {
		return err
	}
	defer to.End()
	if taken, _, err := store.Probe(tx.Owner.Dir()); err != nil {
		return err
	} else if taken {
		return errs.New(errs.Busy, "the repository has been given a store of its own meanwhile").WithHint("`sprawlctl workspaces` lists the one in the home")
	}
	if err := to.Retire(); err != nil {
		return err
	}
	if err := tx.Store.CopyTo(ctx, to); err != nil {
		return errors.Join(err, vacate(context.WithoutCancel(ctx), tx.Owner, to))
	}
	if err := to.SetTwin(store.Twin{Path: tx.Store.Path(), Of: folder}); err != nil {
		return err
	}
	return to.Revive()
}

// dropTwin removes the home's copy of the git store of a folder.
func (w *Workspace) dropTwin(ctx context.Context, twin store.Twin, folder string) error {
	var e *home.Entry
	id := filepath.Base(twin.Path)
	h, err := home.Open(ctx)
	if err == nil {
		e, err = h.Entry(id)
	}
	if errors.Is(err, home.ErrUnusable) || errors.Is(err, home.ErrClosed) {
		return nil // which must not stop a store that is in git
	} else if err := cmp.Or(err, w.closeStores()); err != nil {
		return err
	}
	if e == nil && twin.Of == folder {
		err = h.RemoveUnrecorded(id)
	} else if e != nil && e.Dir.Root() == twin.Path && isAt(e, folder) {
		err = drop(ctx, e)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil // a late writer has made the lock again, which the home will sweep
	}
	return err
}

// lockGit makes the caller the writer of whatever is in the owner's git folder.
func (w *Workspace) lockGit(ctx context.Context, o owner.Owner) (*store.Tx, error) {
	s, err := w.open(ctx, o, nil)
	if err != nil {
		return nil, err
	}
	return s.Write(ctx)
}

// finishMove waits for a move that is under way, or clears up after a dead one.
func (w *Workspace) finishMove(ctx context.Context, o owner.Owner) error {
	tx, err := w.lockGit(ctx, o)
	if err != nil {
		return err
	}
	defer tx.End()
	present, unfinished, err := store.Probe(o.Dir())
	if err != nil || !unfinished {
		return err
	}
	if !present {
		return vacate(ctx, o, tx)
	}
	folder, err := o.MainRoot()
	if err != nil {
		return err
	}
	return tx.DropTwin(func(twin store.Twin) error { return w.dropTwin(ctx, twin, folder) })
}
