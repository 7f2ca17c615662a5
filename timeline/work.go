package timeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// Work names what one step or one turn changed, an open step's so far included.
type Work struct {
	// ID is a step or a prompt. "" is the run's last prompt.
	ID string
	// Scope, if given, narrows it.
	Scope []Address
	// Binary gives binary files' patches in git's format, for `git apply`.
	Binary bool
}

// ErrNoTurn matches the refusal of [Work] that names a mere checkpoint: one around a
// step, or one in the run "main", where people save, with no step in its turn.
var ErrNoTurn = errors.New("is neither a step nor a prompt")

// ChangesOf lists the files that a step or a turn changed, in byte order.
func (t *Timeline) ChangesOf(ctx context.Context, w Work) ([]Change, error) {
	return view(ctx, t, func(o *op) ([]Change, error) {
		sum, err := o.sum(w)
		if err != nil {
			return nil, err
		}
		return sum.Changes(), nil
	})
}

// An UnsavedChange is one that no patch shows, since a checkpoint left out a side of it.
type UnsavedChange struct {
	stage.Exclusion
	Kind ChangeKind `json:"kind"`
}

// UnsavedOf lists those of a step or a turn, in byte order. Rebuilt output is among them
// only if it was deleted.
func (t *Timeline) UnsavedOf(ctx context.Context, w Work) ([]UnsavedChange, error) {
	return view(ctx, t, func(o *op) (changes []UnsavedChange, err error) {
		sum, err := o.sum(w)
		if err != nil {
			return nil, err
		}
		for _, d := range sum.Deltas() {
			x, found := unsavedIn(d)
			x.Rebuilt = d.Cleaned() && !d.From.Inside
			if found || x.Rebuilt {
				changes = append(changes, UnsavedChange{x, unsavedKind(d)})
			}
		}
		return changes, nil
	})
}

// DiffOf calls each with the patch of every file that [Timeline.ChangesOf] would list.
// What others did between a turn's steps is left out, in the same text files too,
// unless their lines meet.
func (t *Timeline) DiffOf(ctx context.Context, w Work, each func(Patch) error) error {
	return t.workspace.View(ctx, t.in(ctx, func(o *op) error {
		sum, err := o.sum(w)
		if err != nil {
			return err
		}
		return sum.Diff(ctx, w.Binary, each)
	}))
}

func (o *op) sum(w Work) (*engine.Work, error) {
	scope, err := stage.Scope(w.Scope).Spelled(o.tx.Root)
	if err != nil {
		return nil, err
	}
	o, err = o.holderOf(w.ID)
	if err != nil {
		return nil, err
	}
	steps, err := o.stepsOf(w.ID)
	if err != nil {
		return nil, err
	}
	sum := o.tx.NewWork()
	for _, d := range slices.Backward(steps) {
		var now *stage.Snapshot
		if d.Outcome == "" && o.tx.Log.ID != o.tx.Owner.StateID() {
			err = errs.New(errs.Precondition, "step %s is still open, in another worktree", d.ID).WithHint("ask there, or use `sprawlctl forks diff DIR`")
		} else if d.Outcome == "" {
			sum.Live = true
			now, err = o.tx.Look(o.ctx, d.Scope, d.Named...)
			err = cmp.Or(err, o.noteOverlaps(d))
		} else if d.After == "" {
			err = errs.New(errs.Precondition, "what step %s did was never captured", d.ID).
				WithHint("`sprawlctl diff %s` shows all that has changed since it began", history.Short(d.Before))
		}
		if err != nil {
			return nil, err
		}
		e, err := o.effectOf(d, now)
		if err != nil {
			return nil, err
		}
		for _, p := range slices.Backward(e.pieces()) {
			if !scope.Contains(p.Path) {
				continue
			}
			if err := sum.Add(stage.Delta{Path: p.Path, From: p.From, To: p.To}, e.after); err != nil {
				return nil, err
			}
		}
	}
	return sum, nil
}

// stepsOf returns, newest first, the steps that the ID of a [Work] stands for.
func (o *op) stepsOf(id string) ([]*stepRecord, error) {
	word := id
	if id == "" {
		last, err := o.tx.Latest(history.AskedKey(o.who.Run))
		if last.ID == "" {
			return nil, cmp.Or(err, error(errs.New(errs.NotFound, "run %s has had no prompt", o.who.Run).WithHint("`sprawlctl log` lists its steps, and other runs")))
		}
		word = last.ID
	}
	prompt, step, err := history.Find(o.tx.Log.View, word)
	if step != nil || err != nil {
		return []*stepRecord{step}, err
	}
	var steps []*stepRecord
	if !prompt.Auto {
		open, err := o.openSteps()
		if err == nil {
			steps, err = o.stepsOfTurn(prompt, open...)
		}
		if err != nil {
			return nil, err
		}
	}
	if prompt.Auto || id != "" && prompt.Run == repo.DefaultRun && len(steps) == 0 {
		return nil, errs.New(errs.Invalid, "checkpoint %s %w", history.Short(prompt.ID), ErrNoTurn).WithHint("compare it with another checkpoint, or with the present")
	}
	return steps, nil
}
