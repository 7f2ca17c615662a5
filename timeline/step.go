package timeline

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// A Kind says what a step is.
type Kind = history.StepKind

// The kinds of step that a caller makes.
const (
	Edit       Kind = "edit"       // a change to files, and the default
	Command    Kind = "command"    // a program, whose other effects are not covered
	Background Kind = "background" // a command that stays open
	Git        Kind = "git"        // a git operation
	Merge      Kind = "merge"
)

// The kinds of step that travel makes.
const (
	Undo     Kind = "undo"      // reverse the run's latest step that changed something
	Redo     Kind = "redo"      // go forward again after an undo
	Revert   Kind = "revert"    // reverse one step and keep later work
	Rewind   Kind = "rewind"    // return to a checkpoint
	PutBack  Kind = "restore"   // write missing files
	TakeBack Kind = "take-back" // make files as they were
	Apply    Kind = "apply"     // merge a fork's changes
	Recover  Kind = "recover"   // rebuild a deleted folder or .git
)

// An Outcome is how a step ended.
type Outcome = history.Outcome

// The outcomes. An open step has none.
const (
	Completed   Outcome = "completed"
	Failed      Outcome = "failed"
	Denied      Outcome = "denied"
	Interrupted Outcome = "interrupted"
)

// The reasons for which a step is partial, beside those of its checkpoints.
const (
	// OutsideEffects: effects outside the workspace are not covered.
	OutsideEffects stage.Reason = "effects_outside_workspace_not_covered"
	// Overlapped: another run's step was open meanwhile.
	Overlapped stage.Reason = "overlapped_another_step"
	// Unattended: it was closed late, and may include edits by others.
	Unattended stage.Reason = "may_include_edits_by_others"
	// NotCaptured: a limit or the strict policy refused the checkpoint after it.
	NotCaptured stage.Reason = "after_not_captured"
)

// A Step is one change, between two checkpoints.
type Step = history.Step

// A StepResult is a step with the paths concerned.
type StepResult struct {
	Step
	// Files are those that it changed, in byte order.
	Files []Address `json:"files"`
	// Unsaved are paths that it changed and a checkpoint left out.
	Unsaved []stage.Exclusion `json:"unsaved"`
	// Cleaned is the rebuilt output that it deleted, which no undo brings back.
	Cleaned []Address `json:"cleaned,omitempty"`
	// Replayed is set if an operation key gave this result again.
	Replayed bool `json:"-"`
}

// A stepRecord is what the ledger has of a step.
type stepRecord = history.StepState

// lookup returns the step whose record has key, or nil.
func (o *op) lookup(key string) (*stepRecord, error) {
	return history.Get[stepRecord](o.tx.Log.View, key)
}

func (o *op) findStep(prefix string) (*stepRecord, error) {
	return history.FindStep(o.tx.Log.View, prefix)
}

func (o *op) steps(series string, before uint64) iter.Seq2[*stepRecord, error] {
	return history.Series[stepRecord](o.tx.Log.View, series, before)
}

// openSteps returns those of every run, newest first.
func (o *op) openSteps() ([]*stepRecord, error) { return o.newestUnder(history.OpenKey) }

// ownOpen returns the run's open steps, newest first.
func (o *op) ownOpen() ([]*stepRecord, error) {
	open, err := o.newestUnder(history.OpenKey + o.who.Run)
	return slices.DeleteFunc(open, func(d *stepRecord) bool { return d.Run != o.who.Run }), err
}

func (o *op) newestUnder(series string) ([]*stepRecord, error) {
	steps, err := take(o.steps(series, 0), math.MaxInt)
	slices.SortFunc(steps, func(a, b *stepRecord) int { return cmp.Compare(b.Begun, a.Begun) })
	return steps, err
}

// save queues a record of the step, which also gives the reply, if there is one.
func (o *op) save(d *stepRecord, r reply) (err error) {
	d.Seq = o.tx.Log.Len()
	d.Grade, d.Reasons = history.GradeOf(nil, d.Reasons...)
	if d.Answered, err = r.encode(); err != nil {
		return err
	}
	_, err = o.tx.Log.Add(d.Run, d.Actor, d, r.keys...)
	return err
}
