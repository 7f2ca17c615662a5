package timeline

import (
	"context"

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
	return t.checkpoint(ctx, "checkpoint", opts, func(tx *engine.Tx, req engine.Request) (*Checkpoint, error) {
		return tx.Capture(ctx, req, engine.Purpose{})
	})
}

// Init adopts the workspace. It is [Timeline.Checkpoint], except that a plain
// folder gets a repository, and one with no commit gets its first; see [repo.Repo.BaseCheckpoint].
func (t *Timeline) Init(ctx context.Context, opts CheckpointOptions) (*Checkpoint, error) {
	if err := t.workspace.MakeRepository(ctx); err != nil {
		return nil, err
	}
	return t.checkpoint(ctx, "init", opts, func(tx *engine.Tx, req engine.Request) (*Checkpoint, error) {
		return tx.Base(ctx, req)
	})
}

func (t *Timeline) checkpoint(ctx context.Context, verb string, opts CheckpointOptions, capture func(*engine.Tx, engine.Request) (*Checkpoint, error)) (*Checkpoint, error) {
	key := t.operation(opts.Key, verb, opts)
	return updateAndExpire(ctx, t, func(o *op) (*Checkpoint, error) {
		if first, err := o.answered(key); err != nil {
			return nil, err
		} else if first != nil {
			return o.tx.Show(first.Checkpoint)
		}
		if err := o.makeWay(ofSubagent); err != nil {
			return nil, err
		}
		if opts.Name != "" {
			if err := o.checkName(opts.Name, ""); err != nil {
				return nil, err
			}
		}
		c, err := capture(o.tx, o.request(opts.Title, opts.Scope))
		if err == nil && opts.Name != "" {
			c.Names, err = []string{opts.Name}, o.record(history.Named{Name: opts.Name, ID: c.ID})
		}
		if err != nil {
			return nil, err
		}
		return c, o.answer(key, answer{Checkpoint: c.ID})
	})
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
		if first, err := o.answered(key); err != nil {
			return nil, err
		} else if first != nil {
			return first.Landed, nil
		}
		if _, err := o.settleOwn(); err != nil {
			return nil, err
		}
		landed, err := o.tx.Land(ctx, repo.LandRequest{Provenance: o.who, Message: opts.Message, Scope: opts.Scope})
		if err != nil {
			return nil, err
		}
		return landed, o.answer(key, answer{Landed: landed})
	})
}
