package timeline

import (
	"context"
	"errors"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
)

// CheckpointOptions describe a checkpoint that is asked for.
type CheckpointOptions struct {
	Title string
	// Scope is the files and folders to cover; none is the whole workspace.
	Scope []Address
	// Key makes the call idempotent: the same key and request returns the first
	// result, and the same key with another request is [ErrConflict].
	Key string
	// Name, if set, names it; see [Timeline.Name].
	Name string
}

// Checkpoint saves the workspace, and moves the run's cursor there. While the
// run has an open step, other than a call's, it is [ErrConflict].
func (t *Timeline) Checkpoint(ctx context.Context, opts CheckpointOptions) (*Checkpoint, error) {
	return t.checkpoint(ctx, "checkpoint", opts, (*engine.Tx).Capture)
}

// Init adopts the workspace. It is [Timeline.Checkpoint], except that a plain
// folder gets a repository, and one with no commit gets its first; see [repo.Repo.BaseCheckpoint].
func (t *Timeline) Init(ctx context.Context, opts CheckpointOptions) (*Checkpoint, error) {
	if err := t.workspace.MakeRepository(ctx); err != nil {
		return nil, err
	}
	return t.checkpoint(ctx, "init", opts, (*engine.Tx).Base)
}

type capturing func(*engine.Tx, context.Context, engine.Request, engine.Purpose) (*Checkpoint, error)

func (t *Timeline) checkpoint(ctx context.Context, verb string, opts CheckpointOptions, capture capturing) (*Checkpoint, error) {
	key := t.operation(opts.Key, verb, opts)
	return updateAndExpire(ctx, t, func(o *op) (*Checkpoint, error) {
		first, err := o.answered(key)
		if err != nil {
			return nil, err
		}
		if first != nil {
			c, err := o.tx.Show(first.Checkpoint)
			switch {
			case !first.Intended:
				return c, err
			case err == nil:
				if err := o.checkNameFor(opts, c.ID); err != nil {
					return nil, err
				}
				return c, o.finishCheckpoint(c, opts, key)
			case !errors.Is(err, errs.NotFound):
				return nil, err
			}
		}
		if err := o.makeWay(ofSubagent); err != nil {
			return nil, err
		}
		if err := o.checkNameFor(opts, ""); err != nil {
			return nil, err
		}
		intend := func(id string) error { return o.answer(key, answer{Intended: true, Checkpoint: id}) }
		c, err := capture(o.tx, ctx, o.request(opts.Title, opts.Scope), engine.Purpose{Intend: intend})
		if err != nil {
			return nil, err
		}
		return c, o.finishCheckpoint(c, opts, key)
	})
}

func (o *op) checkNameFor(opts CheckpointOptions, id string) error {
	if opts.Name == "" {
		return nil
	}
	return o.checkName(opts.Name, id)
}

func (o *op) finishCheckpoint(c *Checkpoint, opts CheckpointOptions, key operation) error {
	if opts.Name != "" {
		c.Names = []string{opts.Name}
		if err := o.record(history.Named{Name: opts.Name, ID: c.ID}); err != nil {
			return err
		}
	}
	return o.answer(key, answer{Checkpoint: c.ID})
}

// LandOptions describe a commit on the owner's branch.
type LandOptions struct {
	Message string
	Scope   []Address
	Key     string // see [CheckpointOptions]
}

// Land commits to the current branch; see [repo.Repo.Land]. It may be called
// within a step.
func (t *Timeline) Land(ctx context.Context, opts LandOptions) (*repo.Landed, error) {
	key := t.operation(opts.Key, "land", opts)
	return update(ctx, t, func(o *op) (*repo.Landed, error) {
		first, err := o.answered(key)
		done := first != nil
		if done && first.Intended {
			done, err = o.tx.HasLanded(first.Landed)
		}
		if err != nil {
			return nil, err
		} else if done {
			return first.Landed, nil
		}
		if _, err := o.settleOwn(); err != nil {
			return nil, err
		}
		intend := func(landed *repo.Landed) error {
			if opts.Key == "" {
				return nil
			}
			return errors.Join(o.answer(key, answer{Intended: true, Landed: landed}), o.tx.Log.Sync())
		}
		landed, err := o.tx.Land(ctx, repo.LandRequest{Provenance: o.who, Message: opts.Message, Scope: opts.Scope}, intend)
		if err != nil {
			return nil, err
		}
		return landed, o.answer(key, answer{Landed: landed})
	})
}
