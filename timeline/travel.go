package timeline

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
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
	// FilesOnly leaves the index alone, and goes ahead though HEAD has moved.
	FilesOnly bool
	// Discard names files to overwrite or remove although they cannot be saved.
	Discard []Address
	Key     string // see [CheckpointOptions]
}

// A Travel is a request to bring files back.
type Travel struct {
	// Kind is Undo, Redo, Revert, Rewind, PutBack or TakeBack.
	Kind Kind
	// Target is the step to revert, or the checkpoint to rewind to or take files
	// from. For a rewind the default is the run's latest that was asked for.
	Target string
	// Paths are the files and folders to put back or take back.
	Paths []Address
	TravelOptions
}

// A Trip is a travel previewed or, if it has a Step, done.
type Trip struct {
	restore.Preview
	Kind Kind   `json:"kind"`
	Run  string `json:"run"`
	// Cursor is where the run stood beforehand.
	Cursor string `json:"cursor"`
	// Target is the checkpoint whose content comes back.
	Target string `json:"target"`
	// Subject is the step that is undone, redone or reverted. Its Reasons say
	// what that does not cover.
	Subject *Step `json:"subject,omitempty"`
	// Resumed is set if this finishes a travel that a crash cut short.
	Resumed bool `json:"resumed,omitempty"`

	Step   string `json:"step,omitempty"`
	Before string `json:"before,omitempty"` // the present, as it was saved first
	After  string `json:"after,omitempty"`
}

// An Action is what [Options.Authorize] is asked about.
type Action struct {
	// Kind is that of a travel, or "fork".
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
// yet. It touches only the paths that step changed, and conflicts on one that
// has changed since. What cannot come back is listed in the trip's Left.
func (t *Timeline) Undo(ctx context.Context, opts TravelOptions) (*Trip, error) {
	return t.Travel(ctx, Travel{Kind: Undo, TravelOptions: opts})
}

// Redo takes back the latest undo, unless the run has changed something since.
func (t *Timeline) Redo(ctx context.Context, opts TravelOptions) (*Trip, error) {
	return t.Travel(ctx, Travel{Kind: Redo, TravelOptions: opts})
}

// Revert reverses one step and keeps later work.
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
	id := t.travelID(req)
	return view(ctx, t, func(o *op) (*Trip, error) {
		if first, err := o.answered(id); err != nil {
			return nil, err
		} else if first != nil {
			return first.Travel, nil
		}
		j, err := o.setOut(req, id)
		if err != nil {
			return nil, err
		}
		if j.open != nil && j.resumed == nil {
			if alive, err := o.alive(j.open); err != nil {
				return nil, err
			} else if alive && !j.open.yields() {
				return nil, busyRun(j.open)
			}
		}
		live, err := o.tx.Look(ctx, req.Paths)
		if err != nil {
			return nil, err
		}
		_, err = j.plan(live)
		return j.trip, err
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
	if err := t.authorize(ctx, Action{Kind: req.Kind, Target: req.Target, Paths: req.Paths, Discard: req.Discard}); err != nil {
		return nil, err
	}
	id := t.travelID(req)
	return update(ctx, t, func(o *op) (*Trip, error) {
		if first, err := o.answered(id); err != nil {
			return nil, err
		} else if first != nil {
			return first.Travel, nil
		}
		j, err := o.setOut(req, id)
		if err != nil {
			return nil, err
		}
		start := j.start
		if j.resumed != nil {
			start = j.resume
		}
		d, plan, err := start()
		if err != nil {
			return nil, err
		}
		return j.trip, j.finish(d, plan)
	})
}

// A journey is a travel under way.
type journey struct {
	*op
	Travel
	id      operation
	trip    *Trip
	cursor  repo.Summary
	open    *stepData // the run's open step
	resumed *stepData // the same, if this very request left it half applied
	target  *stage.Snapshot
}

func (o *op) setOut(req Travel, id operation) (j *journey, err error) {
	j = &journey{op: o, Travel: req, id: id}
	if files := req.Kind == PutBack || req.Kind == TakeBack; !files && len(req.Paths) > 0 {
		return nil, errs.New(errs.Invalid, "a %s takes no paths", req.Kind).WithHint("take-back brings back single files")
	}
	if j.cursor, err = o.tx.Cursor(o.who.Run); err != nil {
		return nil, err
	}
	j.trip = &Trip{Kind: req.Kind, Run: o.who.Run, Cursor: j.cursor.ID}
	if j.open, err = o.lookup(record.Open(o.who.Run)); err != nil {
		return nil, err
	}
	if j.open != nil && j.open.Request == id.request {
		if carried, err := o.carried(j.open); err != nil {
			return nil, err
		} else if !carried {
			j.resumed, j.trip.Resumed = j.open, true
			return j, nil
		}
	}
	return j, o.expectCursor(req.Expect)
}

// expectCursor is the compare of the cursor's compare-and-swap. The swap needs
// no second look, since nobody else writes until the transaction ends.
func (o *op) expectCursor(expect string) error {
	if expect == "" {
		return nil
	}
	cursor, err := o.tx.Cursor(o.who.Run)
	if err != nil || strings.HasPrefix(cursor.ID, strings.ToLower(expect)) || o.current(expect) == cursor.ID {
		return err
	}
	return errs.New(errs.Conflict, "run %s stands at %s, and not at %q", o.who.Run, cmp.Or(repo.Short(cursor.ID), "no checkpoint"), expect).
		WithHint("look at `sprawlctl log`, and preview again")
}

// start saves the present and records the intent, both durably, unless the
// plan has a conflict.
func (j *journey) start() (*stepData, *restore.Plan, error) {
	if err := j.makeWay(); err != nil {
		return nil, nil, err
	}
	j.open = nil
	present, err := j.tx.Draft(j.ctx, j.request("", j.Paths), repo.Purpose{Auto: true, Rescue: true})
	if err != nil {
		return nil, nil, err
	}
	defer present.Close()
	plan, err := j.plan(present.Snapshot)
	if err == nil {
		err = j.trip.Err()
	}
	if err != nil {
		return nil, nil, err
	}
	before, err := present.Pin()
	if err != nil {
		return nil, nil, err
	}
	d := j.newStep(j.Kind, before)
	if d.Request, d.Target = j.id.request, j.trip.Target; j.trip.Subject != nil {
		d.Target = j.trip.Subject.ID
	}
	return d, plan, errors.Join(j.op.open(d), j.s.Sync())
}

// resume goes on only while every path holds its old or its new content.
func (j *journey) resume() (*stepData, *restore.Plan, error) {
	live, err := j.tx.Look(j.ctx, j.Paths)
	if err != nil {
		return nil, nil, err
	}
	plan, err := j.plan(live)
	if err == nil {
		err = j.trip.Err()
	}
	if err != nil {
		return nil, nil, errors.Join(err, j.abandon(j.resumed))
	}
	j.resumed.Reasons = append(j.resumed.Reasons, Unattended)
	j.recovered("resumed %s step %s of run %s", j.Kind, j.resumed.ID, j.resumed.Run)
	// The dead process may have synced neither its record nor what it wrote.
	if err := j.s.Sync(); err != nil {
		return nil, nil, err
	}
	return j.resumed, plan, j.sweep(j.resumed)
}

// finish applies the plan and closes the step, however that went.
func (j *journey) finish(d *stepData, plan *restore.Plan) error {
	// The lease only tells readers that this is no crash; writers wait for us.
	if err := j.hold(d); err != nil {
		return err
	}
	defer j.release(d.ID)
	outcome, applyErr := Completed, plan.Apply(j.ctx)
	if applyErr != nil {
		if outcome = Failed; j.ctx.Err() != nil {
			outcome = Interrupted
		}
	}
	j.ctx = context.WithoutCancel(j.ctx)
	if j.trip.Step, j.trip.Before = d.ID, d.Before; applyErr == nil {
		d.reply = j.id.reply(answer{Travel: j.trip})
	}
	_, _, err := j.close(d, outcome, repo.Purpose{Restored: []*stage.Snapshot{j.target}})
	if j.trip.After = d.After; err == nil {
		err = j.s.Sync()
	}
	if applyErr != nil && d.Changed > 0 {
		applyErr = errs.New(errs.CodeOf(applyErr), "the %s stopped midway: %w", j.Kind, applyErr).
			WithHint("nothing is lost: `sprawlctl undo` takes back what it wrote")
	}
	return errors.Join(applyErr, err)
}
