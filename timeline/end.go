package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
)

// EndOptions say how a step ended.
type EndOptions struct {
	// Step, if set, is the step meant. It or Call is needed if the run has several open.
	Step string
	// Outcome is by default completed, or failed if Exit is not 0.
	Outcome Outcome
	Exit    int
	// Call, if set, means that call's step; see [StepOptions].
	Call string
	Key  string // see [CheckpointOptions]
}

// End saves the workspace and closes the step. With no open step it is
// [ErrNotFound]; one that another process holds is [ErrConflict].
//
// If a limit or the strict policy refuses the checkpoint, the step is closed
// all the same and can be undone, and End returns it along with the refusal.
func (t *Timeline) End(ctx context.Context, opts EndOptions) (*StepResult, error) {
	if !slices.Contains([]Outcome{"", Completed, Failed, Denied, Interrupted}, opts.Outcome) {
		return nil, errs.New(errs.Invalid, "%q is not an outcome", opts.Outcome).WithHint("use completed, failed, denied or interrupted")
	}
	key := t.operation(opts.Key, "end", opts)
	if opts.Outcome == "" && opts.Exit != 0 {
		opts.Outcome = Failed
	}
	var refusal error
	result, err := update(ctx, t, func(o *op) (result *StepResult, err error) {
		if first, err := o.answered(key); err != nil {
			return nil, err
		} else if first != nil {
			return o.replay(first.Step)
		}
		d, err := o.toEnd(opts)
		if err != nil {
			return nil, err
		}
		r := key.reply(answer{Step: d.ID})
		d.Exit = opts.Exit
		if yields(d) && opts.Call == "" && (opts.Step == "" || opts.Outcome == Interrupted || opts.Outcome == Denied) {
			d.Reasons = append(d.Reasons, Unattended)
		}
		if result, refusal, err = o.close(d, cmp.Or(opts.Outcome, Completed), engine.Purpose{}, r); err != nil {
			return nil, err
		}
		// While we are still the only writer, or the run's next step could find
		// the lease taken.
		defer t.release(d.ID)
		return result, o.tx.Log.Sync()
	})
	return result, cmp.Or(err, refusal)
}

// toEnd returns the open step that the caller may end.
func (o *op) toEnd(opts EndOptions) (d *stepRecord, err error) {
	if opts.Step != "" {
		d, err = o.findStep(opts.Step)
	} else {
		d, err = o.onlyOpen(opts.Call)
	}
	switch {
	case err != nil:
		return nil, err
	case d == nil, opts.Call != "" && !hasCall(d, opts.Call):
		return nil, errs.New(errs.NotFound, "run %s has no such open step", o.who.Run).
			WithHint("`sprawlctl begin` opens one, and `sprawlctl status` lists those of all runs")
	case d.Outcome != "":
		return nil, errs.New(errs.Conflict, "step %s has already ended %s", d.ID, d.Outcome).WithHint("its lease may have run out; `sprawlctl log` shows it")
	case o.holds(d), !d.Expires.IsZero():
		return d, o.settleTravel(d)
	}
	if held, err := o.settleStep(d); err != nil {
		return nil, err
	} else if held != nil {
		return nil, busyRun(d)
	}
	return nil, errs.New(errs.Conflict, "step %s belonged to a process that has gone", d.ID).WithHint("it is now closed as interrupted, and can be undone")
}

// onlyOpen returns the run's open step, of that call if one is given, or nil.
func (o *op) onlyOpen(call string) (*stepRecord, error) {
	open, err := o.ownOpen()
	open = slices.DeleteFunc(open, func(d *stepRecord) bool { return call != "" && !hasCall(d, call) })
	if len(open) == 0 || err != nil {
		return nil, err
	}
	if len(open) == 1 {
		return open[0], nil
	}
	var list []string
	for _, d := range open {
		list = append(list, fmt.Sprintf("%s %q", history.Short(d.ID), cmp.Or(d.Title, strings.Join(d.Command, " "), string(d.Kind))))
	}
	return nil, errs.New(errs.Invalid, "run %s has %d open steps: %s", o.who.Run, len(open), strings.Join(list, ", ")).
		WithHint("say which, as in `sprawlctl end %s`", history.Short(open[0].ID))
}

// settleTravel deals with a travel of the run that died beside a step which is about
// to end, while the stacks are still as the travel found them.
func (o *op) settleTravel(ending *stepRecord) error {
	open, err := o.ownOpen()
	for _, d := range open {
		if err == nil && d.Request != "" && d.ID != ending.ID {
			_, err = o.settleStep(d)
		}
	}
	return err
}

// close makes the checkpoint after a step and records its end. refusal is why
// there is no such checkpoint.
func (o *op) close(d *stepRecord, outcome Outcome, purpose engine.Purpose, r reply) (result *StepResult, refusal, err error) {
	req := o.request("", d.Scope)
	if req.Run != d.Run || o.actor() != d.Actor {
		req.Provenance = Provenance{Run: d.Run, Actor: d.Actor}
	}
	req.Named = d.Named
	purpose.Auto, purpose.Rescue = true, d.Request != ""
	if err := o.noteOverlaps(d); err != nil {
		return nil, nil, err
	}
	var e effect
	switch after, err := o.tx.Capture(o.ctx, req, purpose); {
	case err == nil:
		d.After, d.Reasons = after.ID, append(d.Reasons, after.Reasons...)
		d.Outcome, d.Seq = outcome, o.tx.Log.Len() // what it leaves to others depends on these
		if err := o.noteNamed(d); err != nil {
			return nil, nil, err
		}
		e, err = o.effectOf(d, nil)
		if errors.Is(err, errs.Precondition) {
			d.Changed = 1 // its "before" is gone, which undo will say
		} else if err != nil {
			return nil, nil, err
		} else {
			d.Changed, d.Git, d.Cleans = e.changed(), e.git.String(), slices.ContainsFunc(e.deltas, cleans)
			r.keys = append(r.keys, o.noteTouched(d, e)...)
		}
	case errors.Is(err, errs.Exhausted), errors.Is(err, errs.Secret), errors.Is(err, errs.Alias):
		refusal, d.Changed, d.Reasons = err, 1, append(d.Reasons, NotCaptured)
	default:
		return nil, nil, err
	}
	if a := r.answer; a != nil && a.Travel != nil {
		a.Travel.After = d.After
	}
	d.Intent = nil
	d.Outcome, d.Ended, d.Expires, d.Calls = outcome, o.tx.Now().UTC().Truncate(time.Millisecond), time.Time{}, nil
	if err := o.restack(d); err != nil {
		return nil, nil, err
	}
	if err := o.save(d, r); err != nil {
		return nil, nil, err
	}
	result, err = o.resultWith(d, e)
	return result, refusal, err
}
