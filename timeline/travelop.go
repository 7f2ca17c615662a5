package timeline

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// A travelOp is a travel under way.
type travelOp struct {
	*op
	Travel
	id        operation
	result    *Trip
	cursor    repo.Summary
	open      *stepRecord // the run's open step
	resumed   *stepRecord // the same, if this very request left it half applied
	target    *stage.Snapshot
	names     []Address     // see [travelOp.named]
	rewound   *engine.Saved // the target of a rewind
	since     *stepRecord   // the earliest step that it undoes, redoes or reverts
	selection *history.Selection
	// closedAt is when the workspace was last as the travel expects it, if it expects.
	closedAt time.Time
}

func (o *op) newTravel(req Travel, id operation) (v *travelOp, err error) {
	v = &travelOp{op: o, Travel: req, id: id}
	switch {
	case req.Turn && (req.Kind != Undo || req.Target != ""):
		return nil, errs.New(errs.Invalid, "only an undo with no target takes back the last turn").WithHint("`sprawlctl revert` takes a prompt's id")
	case v.singleFiles() && len(req.Keep) > 0:
		return nil, errs.New(errs.Invalid, "a %s writes only the paths that it is given, and has none to keep", req.Kind).WithHint("leave that path out")
	}
	if v.cursor, err = o.tx.Latest(history.CursorKey(o.who.Run)); err != nil {
		return nil, err
	}
	if req.Kind == Undo && req.Target != "" {
		next, _, err := o.subjects()
		if err != nil {
			return nil, err
		}
		if !strings.HasPrefix(next, req.Target) {
			v.Kind = Revert
		}
	}
	v.result = &Trip{Kind: v.Kind, Run: o.who.Run, Cursor: v.cursor.ID}
	if v.open, err = o.lookup(history.OpenKey(o.who.Run)); err != nil {
		return nil, err
	}
	if v.open != nil && v.open.Request == id.request {
		if carried, err := o.carried(v.open); err != nil {
			return nil, err
		} else if !carried {
			v.resumed, v.result.Resumed = v.open, true
			return v, nil
		}
	}
	return v, o.expectCursor(req.Expect)
}

func (v *travelOp) singleFiles() bool { return v.Kind == PutBack || v.Kind == TakeBack }

// scope is what has to be saved of the present.
func (v *travelOp) scope() stage.Scope {
	if v.singleFiles() {
		return v.Paths
	}
	return nil
}

// expectCursor is the compare of the cursor's compare-and-swap. The swap needs
// no second look, since nobody else writes until the transaction ends.
func (o *op) expectCursor(expect string) error {
	if expect == "" {
		return nil
	}
	cursor, err := o.tx.Latest(history.CursorKey(o.who.Run))
	if err != nil || strings.HasPrefix(cursor.ID, strings.ToLower(expect)) || o.current(expect) == cursor.ID {
		return err
	}
	return errs.New(errs.Conflict, "run %s stands at %s, and not at %q", o.who.Run, cmp.Or(history.Short(cursor.ID), "no checkpoint"), expect).
		WithHint("look at `sprawlctl log`, and preview again")
}

// start saves the present and records the intent, both durably, unless the
// plan has a conflict.
func (v *travelOp) start() (*stepRecord, *plan.Plan, error) {
	if err := v.makeWay(); err != nil {
		return nil, nil, err
	}
	v.open = nil
	req := v.request("", v.scope())
	v.names = v.named()
	req.Named = v.names
	present, err := v.tx.Draft(v.ctx, req, engine.Purpose{Auto: true, Rescue: true})
	if err != nil {
		return nil, nil, err
	}
	defer present.Close()
	p, err := v.plan(present.Snapshot)
	if err == nil {
		err = v.result.Err()
	}
	if err != nil {
		return nil, nil, err
	}
	before, err := present.Pin(v.ctx)
	if err != nil {
		return nil, nil, err
	}
	d := v.newStep(v.Kind, before)
	d.Request, d.Target, d.Named = v.id.request, v.result.Target, union(present.Snapshot.Manifest.NamedPaths(), v.namedWrites(p))
	if v.result.Subject != nil {
		d.Target = v.result.Subject.ID
	} else if v.result.Prompt != nil {
		d.Target = v.result.Prompt.ID
	}
	d.Selection = v.selection
	if len(p.Git) > 0 || v.Kind == Recover {
		d.Intent = v.intent()
	}
	return d, p, errors.Join(v.save(d, reply{}), v.tx.Log.Sync())
}

// resume goes on only while every path holds its old or its new content.
func (v *travelOp) resume() (*stepRecord, *plan.Plan, error) {
	v.names = v.resumed.Named
	if err := v.sweepGitLocks(v.resumed); err != nil {
		return nil, nil, err
	}
	live, err := v.tx.Look(v.ctx, v.scope(), v.names...)
	if err != nil {
		return nil, nil, err
	}
	p, err := v.plan(live)
	if err == nil {
		err = v.result.Err()
	}
	if err != nil {
		return nil, nil, errors.Join(err, v.abandon(v.resumed))
	}
	v.resumed.Reasons = append(v.resumed.Reasons, Unattended)
	v.recovered("resumed %s step %s of run %s", v.Kind, v.resumed.ID, v.resumed.Run)
	// The dead process may have synced neither its record nor what it wrote.
	if err := v.tx.Log.Sync(); err != nil {
		return nil, nil, err
	}
	return v.resumed, p, v.sweep(v.resumed)
}

// finish applies the plan and closes the step, however that went.
func (v *travelOp) finish(d *stepRecord, p *plan.Plan) error {
	// The lease only tells readers that this is no crash; writers wait for us.
	if err := v.hold(d); err != nil {
		return err
	}
	defer v.release(d.ID)
	outcome, applyErr := Completed, v.apply(d, p)
	if applyErr != nil {
		outcome = Failed
		if v.ctx.Err() != nil {
			outcome = Interrupted
		}
	}
	v.ctx = context.WithoutCancel(v.ctx)
	v.result.Step, v.result.Before = d.ID, d.Before
	var r reply
	if applyErr == nil {
		r = v.id.reply(answer{Travel: v.result})
	}
	after := engine.Purpose{Restored: []*stage.Snapshot{v.target}}
	if v.resumed == nil && !p.ReplacesRepository() {
		// The rest was captured a moment ago, and what others do meanwhile is not ours.
		after.Only = p.Paths()
	}
	_, _, err := v.close(d, outcome, after, r)
	v.result.After = d.After
	if err == nil {
		err = v.tx.Log.Sync()
	}
	if applyErr != nil && d.Changed > 0 {
		applyErr = errs.New(errs.CodeOf(applyErr), "the %s stopped midway: %w", v.Kind, applyErr).
			WithHint("nothing is lost: `sprawlctl undo` takes back what it wrote")
	}
	return errors.Join(applyErr, err)
}
