package engine

import (
	"cmp"
	"context"
	"errors"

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
	if err := h.Replace(ctx, folder, func(dir *fsguard.Store) error { return tx.fillHome(ctx, dir) }); err != nil {
		return err
	}
	if err := tx.Store.Retire(); err != nil {
		return err
	}
	tx.Store.CloseLogs()
	return upkeep.Vacate(ctx, tx.Store)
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
		return errors.Join(err, upkeep.Vacate(context.WithoutCancel(ctx), to))
	}
	if err := to.Revive(); err != nil {
		return err
	}
	if err := tx.place.entry.Disown(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	tx.Store.End()
	return errors.Join(tx.workspace.closeStores(), tx.place.entry.Remove())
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
	if _, retired, err := store.Probe(o.Dir()); err != nil || !retired {
		return err
	}
	return upkeep.Vacate(ctx, tx)
}
