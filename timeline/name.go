package timeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
)

// Name gives a checkpoint a name, which then works wherever its id does and keeps it
// from being pruned. A name has letters, digits and . _ -, and not hex digits alone.
// One that another checkpoint has is [ErrConflict].
func (t *Timeline) Name(ctx context.Context, id, name string) (*Checkpoint, error) {
	return update(ctx, t, func(o *op) (*Checkpoint, error) {
		c, err := history.FindCheckpoint(o.tx.Log.View, id)
		if err != nil {
			return nil, err
		}
		if err := o.checkName(name, c.ID); err != nil {
			return nil, err
		}
		if err := o.record(history.Named{Name: name, ID: c.ID}); err != nil {
			return nil, err
		}
		return o.tx.Show(c.ID)
	})
}

// checkName reports whether the checkpoint with that id, or a new one, may have a name.
func (o *op) checkName(name, id string) error {
	if o.tx.Identifier(name) != name && history.CheckName(name) == nil {
		return errs.New(errs.Secret, "that name holds a secret").WithHint("choose another")
	}
	names, err := history.Names(o.tx.Log.View)
	for holder, has := range names {
		if holder != id && slices.Contains(has, name) {
			return errs.New(errs.Conflict, "checkpoint %s is already named %q", history.Short(holder), name).
				WithHint("choose another, or first take that name away; `sprawlctl help name` says how")
		}
	}
	return cmp.Or(err, history.CheckName(name))
}

// Unname takes a name away. Its checkpoint stays.
func (t *Timeline) Unname(ctx context.Context, name string) error {
	_, err := update(ctx, t, func(o *op) (bool, error) {
		_, found, err := o.tx.Log.Get(history.NameKey(name))
		if !found {
			return false, cmp.Or(err, error(errs.New(errs.NotFound, "no checkpoint is named %q", name).WithHint("`sprawlctl name` lists the names")))
		}
		return true, o.record(history.Named{Name: name})
	})
	return err
}

// Named lists the checkpoints that have a name, newest first.
func (t *Timeline) Named(ctx context.Context) ([]repo.Summary, error) {
	return view(ctx, t, func(o *op) ([]repo.Summary, error) {
		names, err := history.Names(o.tx.Log.View)
		list := []repo.Summary{}
		for id := range names {
			c, err := o.tx.Latest(history.CheckpointKey(id))
			if err != nil {
				return nil, err
			}
			c.Names = names[id]
			list = append(list, c)
		}
		slices.SortFunc(list, func(a, b repo.Summary) int { return cmp.Compare(b.Seq, a.Seq) })
		return list, err
	})
}
