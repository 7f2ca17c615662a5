package timeline

import (
	"context"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
)

// TravelOptions apply to every kind of travel.
type TravelOptions struct {
	// Expect is the cursor that the caller reviewed. If the run stands elsewhere
	// the travel is [ErrConflict].
	Expect string
	// FromPresent lets a rewind overwrite changes made since the cursor, having
	// saved them. Without it they are conflicts.
	FromPresent bool
	// Reviewed, if set, is the Digest of a preview. A travel that would now do
	// anything else is [ErrConflict].
	Reviewed string
	// FilesOnly leaves git alone, and goes ahead though HEAD has moved.
	FilesOnly bool
	// Discard names files to overwrite or remove although they cannot be saved.
	Discard []Address
	Key     string // see [CheckpointOptions]
	// Keep names files and folders to leave as they are.
	Keep []Address
}

// A Travel is a request to bring files back.
type Travel struct {
	// Kind is Undo, Redo, Revert, Rewind, PutBack, TakeBack, Apply or Recover.
	Kind Kind
	// Target is the step or the prompt to revert, or the checkpoint to rewind to or take files
	// from. For a rewind the default is the run's latest that was asked for. An
	// undo with a target is [Timeline.UndoStep].
	Target string
	// Paths are the files and folders to put back or take back. Any other travel
	// then writes those alone, whoever else claims them, and leaves git as it is.
	Paths []Address
	TravelOptions
	// Turn makes an undo [Timeline.UndoTurn].
	Turn bool
	// Fork is the folder of the fork to apply; see [Timeline.Apply]. Without it, Target is
	// a checkpoint or a step of a fork, and its changes up to there are applied.
	Fork string
	// FromStart has an apply bring all of them, even those that were applied before.
	FromStart bool
}

// reverses reports whether a kind of travel takes back steps.
func reverses(k Kind) bool { return k == Undo || k == Redo || k == Revert }

// A Trip is a travel previewed or, if it has a Step, done.
type Trip struct {
	restore.Preview
	Kind Kind   `json:"kind"`
	Run  string `json:"run"`
	// Cursor is where the run stood beforehand.
	Cursor string `json:"cursor"`
	// Target is the checkpoint whose content comes back.
	Target string `json:"target"`
	// Widened stand in for Target, in this order, for paths that it does not cover:
	// those that were added to the step that is undone or reverted, and
	// those before the later steps of a turn.
	Widened []string `json:"widened,omitempty"`
	// Subject is the step that is undone, redone or reverted. Its Reasons say
	// what that does not cover.
	Subject *Step `json:"subject,omitempty"`
	// Passed are the latest few steps that an undo goes past although they deleted rebuilt
	// output, or may have written inside a bulky folder.
	Passed []Step `json:"passed,omitempty"`
	// Prompt is set instead for a turn, with its Steps, newest first.
	Prompt *repo.Summary `json:"prompt,omitempty"`
	Steps  []string      `json:"steps,omitempty"`
	// Fork is the folder of the fork that is applied. Its preview has no Target.
	Fork string `json:"fork,omitempty"`
	// Resumed is set if this finishes a travel that a crash cut short.
	Resumed bool `json:"resumed,omitempty"`

	Step   string `json:"step,omitempty"`
	Before string `json:"before,omitempty"` // the present, as it was saved first
	After  string `json:"after,omitempty"`
	// NothingToUndo is set if an undo would pass over Step, as over a recovery that only
	// gave git some objects.
	NothingToUndo bool `json:"-"`
}

// An Action is what [Options.Authorize] is asked about.
type Action struct {
	// Kind is that of a travel, "fork" or "remove-fork".
	Kind        Kind
	Run, Actor  string
	Target      string
	Paths       []Address
	Discard     []Address
	Dir, Branch string // of a fork
}

func (t *Timeline) authorize(ctx context.Context, a Action) error {
	if t.opts.Authorize == nil {
		return nil
	}
	var err error
	if a.Run, err = view(ctx, t, func(o *op) (string, error) { return o.who.Run, nil }); err != nil {
		return err
	}
	a.Actor = t.who.Actor
	if err := t.opts.Authorize(ctx, a); err != nil {
		return errs.New(errs.Denied, "the %s was not authorised: %w", a.Kind, err)
	}
	return nil
}

// Undo reverses the run's latest step that changed something and is not undone
// yet. It touches only the paths that step changed. A file that has changed since
// is merged by line, and is a conflict if those lines meet. What cannot come back is listed in the trip's Left.
func (t *Timeline) Undo(ctx context.Context, opts TravelOptions) (*Trip, error) {
	return t.Travel(ctx, Travel{Kind: Undo, TravelOptions: opts})
}

// UndoStep reverses that step and never another. If it changed nothing, or is
// nil because it never began, nothing happens. If the run has gone on since, it
// is reverted, which keeps the later work.
func (t *Timeline) UndoStep(ctx context.Context, step *StepResult, opts TravelOptions) (*Trip, error) {
	if step == nil || step.Outcome != "" && step.Changed == 0 {
		return &Trip{Kind: Undo, Preview: restore.Preview{Changes: []restore.Change{}, Conflicts: []restore.Conflict{}, Left: []restore.Left{}}}, nil
	}
	return t.Travel(ctx, Travel{Kind: Undo, Target: step.ID, TravelOptions: opts})
}

// Redo takes back the latest undo, unless the run has changed something since.
func (t *Timeline) Redo(ctx context.Context, opts TravelOptions) (*Trip, error) {
	return t.Travel(ctx, Travel{Kind: Redo, TravelOptions: opts})
}

// Revert reverses one step, or the turn of one prompt, and keeps later work.
func (t *Timeline) Revert(ctx context.Context, step string, opts TravelOptions) (*Trip, error) {
	return t.Travel(ctx, Travel{Kind: Revert, Target: step, TravelOptions: opts})
}

// Rewind returns the workspace to a checkpoint. A scoped one restores its
// scope, and whatever its run's later steps changed.
func (t *Timeline) Rewind(ctx context.Context, checkpoint string, opts TravelOptions) (*Trip, error) {
	return t.Travel(ctx, Travel{Kind: Rewind, Target: checkpoint, TravelOptions: opts})
}

// Preview says what a travel would do, and writes nothing. Conflicts are in the
// trip, and are not an error.
func (t *Timeline) Preview(ctx context.Context, req Travel) (*Trip, error) {
	return t.PreviewDiff(ctx, req, nil)
}

// PreviewDiff is [Timeline.Preview], and calls each with the patch of every file that
// the travel would write.
func (t *Timeline) PreviewDiff(ctx context.Context, req Travel, each func(Patch) error) (*Trip, error) {
	if err := req.checkFork(); err != nil {
		return nil, err
	}
	id := t.travelID(req)
	return view(ctx, t, func(o *op) (*Trip, error) {
		if first, err := o.answered(id); err != nil {
			return nil, err
		} else if first != nil {
			return first.Travel, nil
		}
		v, err := o.newTravel(req, id)
		if err != nil {
			return nil, err
		}
		defer v.arrival.close()
		if err := v.foreseeWay(); err != nil {
			return nil, err
		}
		v.names = v.named()
		live, err := o.tx.Look(ctx, v.scope(), v.names...)
		if err != nil {
			return nil, err
		}
		p, err := v.plan(live)
		if err == nil && p != nil && each != nil {
			err = o.tx.DiffPlan(ctx, p, each)
		}
		return v.result, err
	})
}

func (t *Timeline) travelID(req Travel) operation {
	req.Reviewed = "" // a repeat sees another preview
	return t.operation(req.Key, "travel", req)
}

// Travel saves the present and brings files back, as a step of its own. If
// there is any conflict it writes nothing, and the error wraps a
// [*ConflictError]. Repeating a request that a crash cut short finishes it.
func (t *Timeline) Travel(ctx context.Context, req Travel) (*Trip, error) {
	return t.travel(ctx, req, t.travelID(req), "")
}

// travel is [Timeline.Travel]. With the id of a dead step, it only ever resumes that.
func (t *Timeline) travel(ctx context.Context, req Travel, id operation, dead string) (*Trip, error) {
	err := req.checkFork()
	if err == nil {
		err = t.authorize(ctx, Action{Kind: req.Kind, Target: req.Target, Paths: req.Paths, Discard: req.Discard, Dir: req.Fork})
	}
	if err == nil && req.Fork != "" {
		req.Target, err = t.saveFork(ctx, req.Fork)
	}
	if err != nil {
		return nil, err
	}
	return update(ctx, t, func(o *op) (*Trip, error) {
		if first, err := o.answered(id); err != nil {
			return nil, err
		} else if first != nil {
			return first.Travel, nil
		}
		v, err := o.newTravel(req, id)
		if err != nil {
			return nil, err
		}
		defer v.arrival.close()
		start := v.start
		if v.resumed != nil {
			start = v.resume
		}
		if dead != "" && (v.resumed == nil || v.resumed.ID != dead) {
			return nil, errSettled
		}
		d, p, err := start()
		if err != nil {
			return nil, err
		}
		return v.result, v.finish(d, p)
	})
}
