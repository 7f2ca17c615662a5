package timeline

import (
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// A Kind says what a step is.
type Kind string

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
)

// An Outcome is how a step ended.
type Outcome string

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
type Step struct {
	ID    string `json:"step"`
	Run   string `json:"run"`
	Kind  Kind   `json:"kind"`
	Actor string `json:"actor"`
	Title string `json:"title,omitempty"`
	// Command is the command line, with secrets masked.
	Command    []string    `json:"command,omitempty"`
	Receipt    string      `json:"receipt,omitempty"`
	Attempt    int         `json:"attempt,omitempty"`
	Generation int64       `json:"generation,omitempty"`
	Scope      stage.Scope `json:"scope,omitempty"`
	// Target is the checkpoint or step that a travel was aimed at.
	Target  string    `json:"target,omitempty"`
	Before  string    `json:"before"`
	After   string    `json:"after,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Expires is when an open step's lease ends, unless a process holds it.
	Expires time.Time `json:"expires,omitzero"`
	Outcome Outcome   `json:"outcome,omitempty"`
	// Exit is the ExitCode of the error that the step's function returned.
	Exit    int            `json:"exit,omitempty"`
	Grade   repo.Grade     `json:"grade"`
	Reasons []stage.Reason `json:"reasons"`
	// Overlaps are the steps of other runs that were open meanwhile.
	Overlaps []string `json:"overlaps,omitempty"`
	// Changed counts the paths that it changed, saved or not, and the index.
	Changed int `json:"changed"`
	// Seq is its latest record's place in the ledger.
	Seq uint64 `json:"seq"`
}

// A StepResult is a step with the paths concerned.
type StepResult struct {
	Step
	// Files are those that it changed, in byte order.
	Files []Address `json:"files"`
	// Unsaved are paths that it changed and a checkpoint left out.
	Unsaved []stage.Exclusion `json:"unsaved"`
	// Replayed is set if an operation key gave this result again.
	Replayed bool `json:"-"`
}

// stepData is the data of a step's records, each of which has all of it.
type stepData struct {
	Step
	Begun uint64 `json:"begun"` // the Seq of its first record
	// Calls are the hook calls that share the step and have not ended.
	Calls []string `json:"calls,omitempty"`
	// Widened are later checkpoints, each the "before" of what a call added to
	// the scope, or of the closed paths that a travel opened.
	Widened []string `json:"widened,omitempty"`
	// Request is a travel's digest. Only the same request may resume it.
	Request string `json:"request,omitempty"`
	Stacks  stacks `json:"stacks,omitzero"`

	reply reply // goes into its next record
}

// stacks are a run's undo and redo stacks as they stand after a step. Each is
// a list linked through the steps that pushed onto it, so that a record holds
// two names however deep they are.
type stacks struct {
	Undo string `json:"undo,omitempty"` // the step that pushed the top
	Redo string `json:"redo,omitempty"`
	// If this step pushed: the step to undo or redo, and the entry beneath.
	Subject string `json:"subject,omitempty"`
	Below   string `json:"below,omitempty"`
}

func readStep(r ledger.Record) (*stepData, error) {
	d := &stepData{}
	return d, r.Decode(d)
}

// lookup returns the step whose record has key, or nil.
func (o *op) lookup(key string) (*stepData, error) {
	r, found, err := o.s.Ledger.Get(key)
	if !found || err != nil {
		return nil, err
	}
	return readStep(r)
}

// findStep returns the step whose id is, or alone starts with, prefix.
func (o *op) findStep(prefix string) (*stepData, error) {
	r, err := record.ByPrefix(o.s.Ledger, "step", record.Step, prefix)
	if err != nil {
		return nil, err
	}
	return readStep(r)
}

func (o *op) openSteps() (open []*stepData, err error) {
	for d, err := range record.Series(o.s.Ledger, record.Open(""), 0, readStep) {
		if err != nil {
			return nil, err
		}
		open = append(open, d)
	}
	return open, nil
}

// save queues a record of the step.
func (o *op) save(d *stepData, kind string, keys, drops []string) error {
	d.Seq = o.s.Ledger.Len()
	d.Grade, d.Reasons = repo.GradeOf(nil, d.Reasons...)
	data := struct {
		*stepData
		Answer *answer `json:"answer,omitempty"`
	}{d, d.reply.Answer}
	keys = slices.Concat(keys, []string{record.Step(d.ID)}, d.reply.keys)
	d.reply = reply{}
	_, err := o.s.Add(ledger.Entry{Run: d.Run, Who: d.Actor, Kind: kind, Data: data, Keys: keys, Drops: drops})
	return err
}
