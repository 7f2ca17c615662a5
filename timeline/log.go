package timeline

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/repo"
)

// LogOptions choose a page of a run's history.
type LogOptions struct {
	// Limit is the most checkpoints, and the most steps. The default is 50.
	Limit int
	// Before is the Next of the page before, or 0 for the newest.
	Before uint64
}

// A Log is a page of a run's history, newest first. Seq orders its checkpoints
// and steps among each other.
type Log struct {
	Run         string         `json:"run"`
	Cursor      string         `json:"cursor"`
	Checkpoints []repo.Summary `json:"checkpoints"`
	// Steps starts with the run's open steps.
	Steps []Step `json:"steps"`
	// Undo and Redo are the steps that those would act on, if any.
	Undo string `json:"undo,omitempty"`
	Redo string `json:"redo,omitempty"`
	// Next is the Before of the next page, or 0 if this is the last.
	Next uint64 `json:"next,omitempty"`
}

// Log returns a page of the run's history. Its cost does not grow with the rest.
func (t *Timeline) Log(ctx context.Context, opts LogOptions) (*Log, error) {
	limit := cmp.Or(max(opts.Limit, 0), 50)
	return view(ctx, t, func(o *op) (*Log, error) {
		run := o.who.Run
		cursor, err := o.tx.Latest(history.CursorKey(run))
		if err != nil {
			return nil, err
		}
		log := &Log{Run: run, Cursor: cursor.ID, Steps: []Step{}}
		if log.Undo, log.Redo, err = o.subjects(); err != nil {
			return nil, err
		}
		if log.Checkpoints, err = take(o.tx.Checkpoints(run, opts.Before), limit+1); err != nil {
			return nil, err
		}
		steps, err := take(o.steps(history.StepsKey(run), opts.Before), limit+1)
		if err != nil {
			return nil, err
		}
		// The page ends where the fuller list does, so that none is passed over.
		if len(log.Checkpoints) > limit {
			log.Next = log.Checkpoints[limit-1].Seq
		}
		if len(steps) > limit {
			log.Next = max(log.Next, steps[limit-1].Seq)
		}
		log.Checkpoints = slices.DeleteFunc(log.Checkpoints, func(c repo.Summary) bool { return c.Seq < log.Next })
		if opts.Before == 0 {
			open, err := o.ownOpen()
			if err != nil {
				return nil, err
			}
			steps = append(open, steps...)
		}
		for _, d := range steps {
			if d.Seq >= log.Next || d.Outcome == "" {
				log.Steps = append(log.Steps, d.Step)
			}
		}
		return log, o.renumber(log.Steps)
	})
}

func take[T any](seq iter.Seq2[T, error], n int) ([]T, error) {
	list := []T{}
	for v, err := range seq {
		if err != nil {
			return nil, err
		}
		list = append(list, v)
		if len(list) == n {
			break
		}
	}
	return list, nil
}

// A Run is one line of work in the workspace.
type Run struct {
	Name   string    `json:"name"`
	Cursor string    `json:"cursor"`
	Actor  string    `json:"actor"`
	Active time.Time `json:"active"` // when its cursor last moved
	seq    uint64
}

// Runs lists the workspace's runs, the last active first.
func (t *Timeline) Runs(ctx context.Context) ([]Run, error) {
	return view(ctx, t, func(o *op) ([]Run, error) {
		runs := []Run{}
		for c, err := range history.Series[history.Checkpoint](o.tx.Log.View, history.CursorKey(""), 0) {
			if err != nil {
				return nil, err
			}
			runs = append(runs, Run{c.Run, c.ID, c.Actor, c.Time, c.Seq})
		}
		slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(b.seq, a.seq) })
		return runs, nil
	})
}

// FindRun returns the folder of a worktree that has the run, or "". This workspace
// comes first, and one whose ledger cannot be read is passed over.
func (t *Timeline) FindRun(ctx context.Context, run string) (string, error) {
	return view(ctx, t, func(o *op) (string, error) {
		if _, found, err := o.tx.Log.Get(history.CursorKey(run)); found || err != nil {
			return t.Root(), err
		}
		trees, err := o.worktrees()
		for _, tree := range trees {
			if log, err := o.tx.Store.Log(ctx, tree.StateID); err == nil {
				if _, found, _ := log.Get(history.CursorKey(run)); found {
					return tree.Root, nil
				}
			}
		}
		return "", err
	})
}

func (o *op) worktrees() ([]owner.Worktree, error) {
	checkout, plain := o.tx.Owner.Repository()
	if plain != nil {
		return []owner.Worktree{{Root: o.tx.Owner.Root()}}, nil
	}
	return checkout.Worktrees()
}

// ShowStep returns the step, of any run, whose id is or alone starts with id.
func (t *Timeline) ShowStep(ctx context.Context, id string) (*StepResult, error) {
	return view(ctx, t, func(o *op) (*StepResult, error) {
		d, err := o.findStep(id)
		if err != nil {
			return nil, err
		}
		return o.resultOf(d)
	})
}
