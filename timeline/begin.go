package timeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// StepOptions describe a step. The zero value is an edit anywhere.
type StepOptions struct {
	Kind    Kind
	Title   string
	Command []string
	// Folder is where in the workspace Command runs. A Key does not carry over to another.
	Folder Address
	// Scope is the files and folders that the step may change; none is the
	// whole workspace. Naming them spares the walk.
	Scope []Address
	// Receipt, Attempt and Generation are the caller's own ids for the call, its
	// retry and its capabilities. They are recorded and grant nothing.
	Receipt    string
	Attempt    int
	Generation int64
	Key        string // see [CheckpointOptions]

	// Lease, if set, keeps a step from [Timeline.Begin] open for that long, and
	// lets another process end it. Otherwise it lasts while this one does.
	Lease time.Duration
	// Call, if set, names a tool call whose end may never be reported. It needs
	// a Lease. Its step may be open beside any other, and is closed as interrupted
	// by the run's next checkpoint, travel, or step with neither Call nor Scope.
	Call string
	// Subagent, if set, names the helper that makes the Call. Its step stays open
	// across the run's checkpoints, and belongs to the turn of Prompt, which is by
	// default the run's last.
	Subagent, Prompt string
}

// Step calls change between two checkpoints, and returns its error. The step
// ends denied if that matches [ErrDenied], interrupted if ctx was cancelled,
// and failed on any other error or a panic. With a key that was used before,
// change is not called again, and the result is an error unless the first completed.
func (t *Timeline) Step(ctx context.Context, opts StepOptions, change func(context.Context) error) (result *StepResult, err error) {
	opts.Lease, opts.Call = 0, ""
	begun, err := t.Begin(ctx, opts)
	if err != nil {
		return nil, err
	}
	if begun.Replayed {
		return begun, replayedError(begun.Step)
	}
	end := EndOptions{Step: begun.ID, Outcome: Failed}
	defer func() {
		var endErr error
		if result, endErr = t.End(context.WithoutCancel(ctx), end); endErr != nil {
			t.release(begun.ID)
			if now, _ := t.Store(context.WithoutCancel(ctx)); now.Path != "" && errors.Is(endErr, ErrNotFound) {
				endErr = errs.New(errs.Precondition, "the store was deleted or replaced during the step: %w", endErr).
					WithHint("the step cannot be undone (%s); later checkpoints go in %s", engine.GitStoreHint, now.Path)
			}
			err = errors.Join(endErr, err)
		}
	}()
	err = change(ctx)
	if coded, ok := errors.AsType[exitCoder](err); ok {
		end.Exit = coded.ExitCode()
	}
	switch {
	case err == nil:
		end.Outcome = Completed
	case errors.Is(err, ErrDenied):
		end.Outcome = Denied
	case ctx.Err() != nil, errors.Is(err, context.Canceled):
		end.Outcome = Interrupted
	}
	return nil, err
}

type exitCoder interface {
	error
	ExitCode() int
}

func replayedError(step Step) error {
	code := errs.Precondition
	switch step.Outcome {
	case Completed:
		return nil
	case "":
		return errs.New(errs.Conflict, "step %s has that key and is still open", step.ID).WithHint("wait for it to end")
	case Denied:
		code = errs.Denied
	}
	return errs.New(code, "step %s had that key and ended %s", step.ID, step.Outcome).WithHint("to try again, use another key")
}

// Begin saves the workspace and opens a step. Two steps of a run may be open together
// if either has a Call, or if their scopes are disjoint; under the strict policy, never.
func (t *Timeline) Begin(ctx context.Context, opts StepOptions) (result *StepResult, err error) {
	if !slices.Contains([]Kind{"", Edit, Command, Background, Git, Merge}, opts.Kind) {
		return nil, errs.New(errs.Invalid, "%q is not a kind of step", opts.Kind).WithHint("use edit, command, background, git or merge")
	}
	if opts.Lease < 0 || opts.Call != "" && opts.Lease == 0 {
		return nil, errs.New(errs.Invalid, "the lease must be a positive time").WithHint("give one such as 30m")
	}
	key := t.operation(opts.Key, "begin", opts)
	var leased string
	result, err = updateAndExpire(ctx, t, func(o *op) (*StepResult, error) {
		open, err := o.settleOwn()
		if err != nil {
			return nil, err
		}
		if first, err := o.answered(key); err != nil {
			return nil, err
		} else if first != nil {
			return o.replay(first.Step)
		}
		opts := opts
		var outside bool
		if opts.Scope, outside, err = o.reach(opts.Scope); err != nil {
			return nil, err
		}
		d := o.repeated(open, opts)
		if d == nil {
			d, err = o.begin(opts, outside)
		}
		if err == nil && opts.Lease == 0 {
			leased, err = d.ID, o.hold(d)
		}
		if err != nil {
			return nil, err
		}
		if opts.Lease > 0 {
			d.Expires = o.tx.Now().Add(opts.Lease).UTC()
		}
		err = o.save(d, key.reply(answer{Step: d.ID}))
		return effect{}.result(d), err
	})
	if err != nil {
		t.release(leased)
	}
	return result, err
}

func (o *op) replay(step string) (*StepResult, error) {
	d, err := o.findStep(step)
	if err != nil {
		return nil, err
	}
	result, err := o.resultOf(d)
	result.Replayed = true
	return result, err
}

// repeated returns the open step that this very call has begun already, or nil.
func (o *op) repeated(open []*stepRecord, opts StepOptions) *stepRecord {
	for _, d := range open {
		same := d.Title == o.tx.Label(opts.Title) && slices.Equal(d.Command, o.commandLine(opts.Command))
		if hasCall(d, opts.Call) && same && slices.Equal(d.Scope, opts.Scope) {
			return d
		}
	}
	return nil
}

func hasCall(d *stepRecord, call string) bool { return slices.Contains(d.Calls, digest("%s", call)) }

func disjoint(a, b stage.Scope) bool {
	return len(a) > 0 && len(b) > 0 && !slices.ContainsFunc(b, a.Touches)
}

func (o *op) begin(opts StepOptions, outside bool) (*stepRecord, error) {
	err := o.makeWay(func(open *stepRecord) bool {
		if opts.Call != "" {
			return !hasCall(open, opts.Call) // an id that is used again is a new call's
		}
		return disjoint(open.Scope, opts.Scope) || yields(open) && len(opts.Scope) > 0
	})
	if err != nil {
		return nil, err
	}
	if o.opts.Strict {
		open, err := o.openSteps()
		if err != nil {
			return nil, err
		}
		if limit := o.tx.Limits.OpenSteps; int64(len(open)) >= limit {
			return nil, errs.OverLimit("too many steps are open", "sprawl.maxOpenSteps", limit)
		}
	}
	before, err := o.tx.Capture(o.ctx, o.request("", opts.Scope), engine.Purpose{Auto: true})
	if err != nil {
		return nil, err
	}
	d, err := o.newStep(cmp.Or(opts.Kind, Edit), before)
	if err != nil {
		return nil, err
	}
	d.Title, d.Receipt, d.Attempt, d.Generation = o.tx.Label(opts.Title), o.tx.Identifier(opts.Receipt), opts.Attempt, opts.Generation
	d.Command, d.Reserved = o.commandLine(opts.Command), opts.Call == "" && len(d.Scope) > 0
	if opts.Call != "" {
		d.Calls = []string{digest("%s", opts.Call)}
	}
	if opts.Subagent != "" {
		d.Subagent = o.tx.Identifier(opts.Subagent)
		d.Turn, err = o.turnOf(opts.Prompt)
		if err != nil {
			return nil, err
		}
	}
	if outside || opts.Kind == Command || opts.Kind == Background || len(opts.Command) > 0 {
		d.Reasons = append(d.Reasons, OutsideEffects)
	}
	return d, o.noteNamed(d)
}

func (o *op) newStep(kind Kind, before *Checkpoint) (*stepRecord, error) {
	now := o.tx.Now().UTC().Truncate(time.Millisecond)
	d := &stepRecord{Begun: o.tx.Log.Len(), Step: Step{
		ID:  digest("%s %d %d", o.tx.Log.Head(), o.tx.Log.Len(), now.UnixNano())[:history.StepIDLength],
		Run: o.who.Run, Kind: kind, Actor: before.Actor, Model: before.Model, Scope: before.Scope, Before: before.ID,
		Started: now, Reasons: slices.Clone(before.Reasons),
	}}
	open, err := o.ownOpen()
	for slices.ContainsFunc(open, func(other *stepRecord) bool { return other.Slot == d.Slot }) {
		d.Slot++
	}
	return d, err
}

// commandLine masks secrets, and then cuts a long command short.
func (o *op) commandLine(argv []string) (line []string) {
	room := 2000
	for _, arg := range o.tx.Scanner.MaskArgs(argv) {
		arg = strings.ToValidUTF8(arg, "\uFFFD") // as the ledger will have it
		if len(arg) >= room {
			return append(line, strings.ToValidUTF8(arg[:room], "")+"…")
		}
		line, room = append(line, arg), room-len(arg)-1
	}
	return line
}
