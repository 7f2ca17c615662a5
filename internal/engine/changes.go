package engine

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// A Comparison names two states of the workspace.
type Comparison struct {
	// From is a checkpoint, or a step for the state before it. "" is the one before To, or else HEAD.
	From string
	// To is a checkpoint, or a step for the state after it. "" is the files as they are now.
	To string
	// Scope, if given, narrows the comparison.
	Scope stage.Scope
}

// A Change is what happened to one file or link.
type Change = history.Change

// Changes lists the files that differ, in byte order.
func (tx *Tx) Changes(ctx context.Context, c Comparison) ([]Change, error) {
	deltas, err := tx.compare(ctx, c)
	return ChangesOf(deltas), err
}

// ChangesOf describes those of the deltas that change a file or link.
func ChangesOf(deltas []stage.Delta) []Change {
	changes := []Change{}
	for _, d := range fileDeltas(deltas) {
		changes = append(changes, changeOf(d))
	}
	return changes
}

func fileDeltas(deltas []stage.Delta) []stage.Delta {
	return stage.WithRenames(slices.DeleteFunc(slices.Clone(deltas), func(d stage.Delta) bool { return !d.FileChanged() }))
}

func changeOf(d stage.Delta) Change {
	return Change{Path: d.Path, Kind: d.Kind(), From: d.Origin, Private: d.From.Private != "" || d.To.Private != ""}
}

func (tx *Tx) compare(ctx context.Context, c Comparison) ([]stage.Delta, error) {
	scope, err := c.Scope.Spelled(tx.Root)
	if err != nil {
		return nil, err
	}
	holder, err := tx.Holder(ctx, c.To)
	if err != nil {
		return nil, err
	}
	from, to, err := holder.sides(ctx, c)
	if err != nil {
		return nil, err
	}
	deltas, err := stage.Diff(from, to)
	return slices.DeleteFunc(deltas, func(d stage.Delta) bool {
		return !scope.Contains(d.Path) || !to.Manifest.Scope.Contains(d.Path)
	}), err
}

func (tx *Tx) sides(ctx context.Context, c Comparison) (from, to *stage.Snapshot, err error) {
	if c.To != "" {
		_, step, err := history.Find(tx.Log.View, c.To)
		if err != nil {
			return nil, nil, err
		}
		if step != nil && step.After == "" {
			return nil, nil, errs.New(errs.Precondition, "step %s has no checkpoint after it", step.ID).WithHint("leave it out, to compare with the present")
		}
		if step != nil {
			c.From, c.To = cmp.Or(c.From, step.Before), step.After
		}
	}
	var saved *Saved
	if c.From != "" {
		if saved, err = tx.Borrow(ctx, c.From); err != nil {
			return nil, nil, err
		}
		from = saved.Snapshot
	}
	if c.To != "" {
		saved, err = tx.Load(c.To)
		if err == nil && from == nil {
			from, err = tx.before(saved.Summary)
		}
		if err != nil {
			return nil, nil, err
		}
		return from, saved.Snapshot, nil
	}
	if from == nil {
		if saved, err = tx.Previous(); err != nil {
			return nil, nil, err
		}
		from = saved.Snapshot
	}
	to, err = tx.Look(ctx, c.Scope)
	return from, to, err
}

// openLive opens what would be the blob of the file or link at path.
func (tx *Tx) openLive(path fsguard.Address, kind stage.Kind) (io.ReadCloser, error) {
	if kind == stage.Link {
		target, err := tx.Root.Readlink(path)
		return io.NopCloser(strings.NewReader(target)), err
	}
	return tx.Root.Open(path)
}
