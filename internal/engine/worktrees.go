package engine

import (
	"context"
	"errors"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
)

// Others returns the transaction as it sees each other history in the store: those of
// forks and other worktrees, removed ones too. They are for reading what was saved, since
// the files and git are still this workspace's.
func (tx *Tx) Others(ctx context.Context) (others []*Tx, err error) {
	ids, err := tx.Store.IDs()
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if id == tx.Log.ID {
			continue
		}
		other := *tx
		other.previous = nil
		other.Log, err = tx.Store.Log(ctx, id)
		if err != nil {
			return nil, err
		}
		others = append(others, &other)
	}
	return others, nil
}

// Holder returns whichever of tx and its [Tx.Others] has a checkpoint or step whose id
// starts with prefix. Its own come first, and if none has one it is tx. A name is
// only ever looked for in tx.
func (tx *Tx) Holder(ctx context.Context, prefix string) (*Tx, error) {
	if !history.IsID(prefix) || !tx.lacks(prefix) {
		return tx, nil
	}
	others, err := tx.Others(ctx)
	holder := tx
	for _, other := range others {
		if other.lacks(prefix) {
			continue
		}
		if holder != tx {
			return nil, errs.New(errs.Invalid, "more than one worktree has an id that starts with %s", prefix).WithHint("give more of the id")
		}
		holder = other
	}
	return holder, err
}

func (tx *Tx) lacks(prefix string) bool {
	_, _, err := history.Find(tx.Log.View, prefix)
	return errors.Is(err, errs.NotFound)
}

// Borrow is [Tx.Load] for a checkpoint of any worktree, whose files a plan may then
// write here.
func (tx *Tx) Borrow(ctx context.Context, prefix string) (*Saved, error) {
	holder, err := tx.Holder(ctx, prefix)
	if err != nil {
		return nil, err
	}
	saved, err := holder.Load(prefix)
	if err == nil && holder != tx {
		saved.Snapshot.Manifest.Workspace, err = tx.Log.WorkspaceID()
	}
	return saved, err
}

// Read returns what read makes of an id, in the history that has it.
func Read[T any](ctx context.Context, w *Workspace, id string, read func(*Tx, string) (T, error)) (T, error) {
	return In(ctx, w.View, func(tx *Tx) (none T, err error) {
		holder, err := tx.Holder(ctx, id)
		if err != nil {
			return none, err
		}
		return read(holder, id)
	})
}
