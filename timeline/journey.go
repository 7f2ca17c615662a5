package timeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
)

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
	if req.Kind == Undo && req.Target != "" {
		next, _, err := o.subjects()
		if err != nil {
			return nil, err
		}
		if !strings.HasPrefix(next, req.Target) {
			j.Kind = Revert
		}
	}
	j.trip = &Trip{Kind: j.Kind, Run: o.who.Run, Cursor: j.cursor.ID}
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

// apply writes the plan, and then restores what lies in the closed paths that it
// opened, a level at a time.
func (j *journey) apply(d *stepData, plan *restore.Plan) error {
	if err := plan.Apply(j.ctx); err != nil || len(plan.Opened()) == 0 {
		return err
	}
	scope := plan.Opened()
	saved, err := j.tx.Capture(j.ctx, j.request("", scope), repo.Purpose{Auto: true, Rescue: true})
	if err != nil {
		return err
	}
	d.Widened = append(d.Widened, saved.ID)
	if err := errors.Join(j.op.open(d), j.s.Sync()); err != nil {
		return err
	}
	opened, err := j.tx.Previous()
	if err != nil {
		return err
	}
	deltas, err := restore.Within(j.target, opened.Snapshot, scope)
	if err != nil {
		return err
	}
	deltas = slices.DeleteFunc(deltas, func(d stage.Delta) bool {
		stillClosed := d.To.Closed && slices.Contains(scope, d.Path)
		return stillClosed || !j.target.Manifest.Scope.Touches(d.Path)
	})
	move := restore.Move{Target: j.target, Goals: restore.Reverse(deltas), FilesOnly: true, OpenClosed: true}
	if plan, err = restore.NewPlan(j.ctx, j.tx, opened.Snapshot, move); err != nil {
		return err
	}
	j.trip.Left, j.trip.LeftCount = append(j.trip.Left, plan.Left...), j.trip.LeftCount+plan.LeftCount
	return j.apply(d, plan)
}

// finish applies the plan and closes the step, however that went.
func (j *journey) finish(d *stepData, plan *restore.Plan) error {
	// The lease only tells readers that this is no crash; writers wait for us.
	if err := j.hold(d); err != nil {
		return err
	}
	defer j.release(d.ID)
	outcome, applyErr := Completed, j.apply(d, plan)
	if applyErr != nil {
		if outcome = Failed; j.ctx.Err() != nil {
			outcome = Interrupted
		}
	}
	j.ctx = context.WithoutCancel(j.ctx)
	if j.trip.Step, j.trip.Before = d.ID, d.Before; applyErr == nil {
		d.reply = j.id.reply(answer{Travel: j.trip})
	}
	after := repo.Purpose{Restored: []*stage.Snapshot{j.target}}
	if j.resumed == nil {
		// The rest was captured a moment ago, and what others do meanwhile is not ours.
		after.Only = plan.Paths()
	}
	_, _, err := j.close(d, outcome, after)
	if j.trip.After = d.After; err == nil {
		err = j.s.Sync()
	}
	if applyErr != nil && d.Changed > 0 {
		applyErr = errs.New(errs.CodeOf(applyErr), "the %s stopped midway: %w", j.Kind, applyErr).
			WithHint("nothing is lost: `sprawlctl undo` takes back what it wrote")
	}
	return errors.Join(applyErr, err)
}
