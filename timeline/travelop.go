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
	id     operation
	result *Trip
	cursor repo.Summary
	// closing are the run's open steps that give way to the travel, as they will be. A
	// preview closes nothing, so it has to foresee that. Those beside it stay open.
	closing, beside []*stepRecord
	resumed         *stepRecord     // the open step that this very request left half applied
	together        map[string]bool // the steps that it reverses
	target          *stage.Snapshot
	names           []Address     // see [travelOp.named]
	rewound         *engine.Saved // the target of a rewind
	since           *stepRecord   // the earliest step that it undoes, redoes or reverts
	selection       *history.Selection
	arrival         arrival // of an apply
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
	case req.Kind == Recover && len(req.Paths) > 1:
		return nil, errs.New(errs.Invalid, "a recovery is of one folder").WithHint("recover each in turn")
	case req.Kind == Recover && len(req.Keep)+len(req.Discard) > 0:
		return nil, errs.New(errs.Invalid, "a recovery has no paths to keep or discard").WithHint("move such a file aside first")
	}
	o.tx.LeaveOutExcess()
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
	open, err := o.ownOpen()
	if err != nil {
		return nil, err
	}
	for _, d := range open {
		carried, err := o.carried(d)
		if err != nil {
			return nil, err
		}
		if d.Request == id.request && !carried {
			v.resumed, v.result.Resumed = d, true
			return v, nil
		}
	}
	return v, o.expectCursor(req.Expect)
}

// staysOpen reports whether a live step of the run stays open during the travel. A
// rewind would take back what it has done so far.
func (v *travelOp) staysOpen(d *stepRecord) bool {
	return !yields(d) && v.Kind != Rewind && !v.opts.Strict
}

// foreseeWay notes what [op.makeWay] would do to the run's open steps.
func (v *travelOp) foreseeWay() error {
	open, err := v.ownOpen()
	if err != nil || v.resumed != nil {
		return err
	}
	for _, d := range open {
		alive, err := v.alive(d)
		switch {
		case err != nil:
			return err
		case alive && v.staysOpen(d):
			v.beside = append(v.beside, d)
		case alive && !yields(d):
			return busyRun(d)
		default:
			if err := v.noteOverlaps(d); err != nil {
				return err
			}
			d.Grade, d.Reasons = history.GradeOf(nil, append(d.Reasons, Unattended)...)
			v.closing = append(v.closing, d)
		}
	}
	return nil
}

// givingWay returns the step with that id if the travel will close it, or else nil.
func (v *travelOp) givingWay(id string) *stepRecord {
	for _, d := range v.closing {
		if d.ID == id {
			return d
		}
	}
	return nil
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
	if err := v.makeWay(v.staysOpen); err != nil {
		return nil, nil, err
	}
	if err := v.foreseeWay(); err != nil {
		return nil, nil, err
	}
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
	d, err := v.newStep(v.Kind, before)
	if err != nil {
		return nil, nil, err
	}
	d.Request, d.Target, d.Named = v.id.request, v.result.Target, union(present.Snapshot.Manifest.NamedPaths(), v.namedWrites(p))
	if v.result.Subject != nil {
		d.Target = v.result.Subject.ID
	} else if v.result.Prompt != nil {
		d.Target = v.result.Prompt.ID
	}
	d.Selection = v.selection
	if v.Kind == Apply {
		if err := v.noteArrival(d, p); err != nil {
			return nil, nil, err
		}
	}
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
	if len(p.Git) > 0 {
		// The step's second checkpoint stands on the commit that the travel has led to.
		applyErr = cmp.Or(applyErr, v.tx.ReadHead())
	}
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
	after := engine.Purpose{Restored: v.target}
	if v.resumed == nil && !p.ReplacesRepository() {
		// The rest was captured a moment ago, and what others do meanwhile is not ours.
		after.Only = p.Paths()
	}
	_, _, err := v.close(d, outcome, after, r)
	v.result.After, v.result.NothingToUndo = d.After, d.Changed == 0 && d.Kind != Undo && d.Kind != Redo
	if err == nil {
		err = v.tx.Log.Sync()
	}
	if applyErr != nil && d.Changed > 0 {
		wayOut := "`sprawlctl undo` takes back what it wrote"
		if v.Kind == Recover {
			wayOut = "the same command goes on with it"
		}
		applyErr = errs.New(errs.CodeOf(applyErr), "the %s stopped midway: %w", v.Kind, applyErr).WithHint("nothing is lost: %s", wayOut)
	}
	return errors.Join(applyErr, err)
}
