package timeline

import (
	"context"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// Prompt opens a turn: the run's steps from here to its next prompt. It is a
// checkpoint with the text as its title, and any checkpoint that is asked for opens
// one too. What has changed since the last step belongs to no turn.
func (t *Timeline) Prompt(ctx context.Context, text string) (*Checkpoint, error) {
	return t.Checkpoint(ctx, CheckpointOptions{Title: text})
}

// UndoTurn reverses all that the run's last prompt led to, and keeps everyone else's
// edits. It passes over a prompt that led to no change, or to none that is not undone.
func (t *Timeline) UndoTurn(ctx context.Context, opts TravelOptions) (*Trip, error) {
	return t.Travel(ctx, Travel{Kind: Undo, Turn: true, TravelOptions: opts})
}

// promptBefore returns a run's last prompt before a place in the ledger. Its ID is ""
// if there is none.
func (o *op) promptBefore(run string, seq uint64) (repo.Summary, error) {
	c, err := history.PromptBefore(o.tx.Log.View, run, seq)
	return engine.SummaryOf(c), err
}

// turnOf returns the Turn of a step that belongs to a prompt of the run, or for one that
// is unknown to its last.
func (o *op) turnOf(prompt string) (uint64, error) {
	for _, key := range []string{history.CheckpointKey(prompt), history.AskedKey(o.who.Run)} {
		c, err := history.Get[history.Checkpoint](o.tx.Log.View, key)
		if err != nil {
			return 0, err
		}
		if c != nil && !c.Auto && !c.Pruned && c.Run == o.who.Run {
			return c.Seq + 1, nil
		}
	}
	return 0, nil
}

// lastTurn returns the last prompt that has steps on the undo stack, and those steps.
// Among them may lie those of an earlier prompt's subagent.
func (v *travelOp) lastTurn(live *stage.Snapshot) (prompt repo.Summary, steps []*stepRecord, err error) {
	pending, err := v.pending(live)
	if err != nil {
		return prompt, nil, err
	}
	empty := true
	for e, err := range v.undoable(pending) {
		if err != nil {
			return prompt, nil, err
		}
		if e.subject.Request != "" && e.subject.Kind != Redo {
			continue // a person's travel, which no prompt led to
		}
		work, err := v.workOf(e.subject)
		if err != nil {
			return prompt, nil, err
		}
		if work.Seq < prompt.Seq {
			break
		}
		own, err := v.promptBefore(v.who.Run, work.InTurn())
		if err != nil {
			return prompt, nil, err
		}
		if empty || own.Seq > prompt.Seq {
			prompt, steps, v.closedAt, empty = own, nil, e.pushed, false
		}
		if prompt.ID == "" {
			break
		}
		if own.ID == prompt.ID {
			steps = append(steps, e.subject)
		}
	}
	switch {
	case len(steps) > 0:
		return prompt, steps, nil
	case empty:
		return prompt, nil, v.nothingTo()
	}
	return prompt, nil, errs.New(errs.NotFound, "no prompt of run %s came before its last step", v.who.Run).
		WithHint("a plain undo takes back that step; a checkpoint that is asked for opens a turn")
}

// workOf returns the step that d stands for: a redo of a turn stands where that turn did.
func (o *op) workOf(d *stepRecord) (*stepRecord, error) {
	if d.Selection == nil || d.Kind == Revert {
		return d, nil
	}
	first, err := o.findStep(d.Selection.Steps[0])
	if err != nil {
		return nil, err
	}
	return o.workOf(first)
}

// turnAt returns a prompt and the steps that it led to. If id is no checkpoint's, the
// error is unknown.
func (v *travelOp) turnAt(id string, live *stage.Snapshot, unknown error) (prompt repo.Summary, steps []*stepRecord, err error) {
	c, err := history.FindCheckpoint(v.tx.Log.View, id)
	if errs.CodeOf(err) == errs.NotFound {
		return prompt, nil, unknown
	} else if err != nil {
		return prompt, nil, err
	}
	if c.Auto {
		return prompt, nil, errs.New(errs.Invalid, "%s is a checkpoint around a step, and neither a step nor a prompt", history.Short(c.ID)).
			WithHint("`sprawlctl rewind %s` returns to it", history.Short(c.ID))
	}
	pending, err := v.pending(live)
	if err == nil {
		steps, err = v.stepsOfTurn(c, pending...)
	}
	if err != nil {
		return prompt, nil, err
	}
	if len(steps) == 0 {
		return prompt, nil, errs.New(errs.NotFound, "prompt %s led to no change", history.Short(c.ID)).WithHint("`sprawlctl log` shows the steps of each")
	}
	for _, d := range steps {
		if err := v.checkRevertible(d); err != nil {
			return prompt, nil, err
		}
	}
	prompt, err = v.tx.Latest(history.CheckpointKey(c.ID))
	return prompt, steps, err
}

// stepsOfTurn returns, newest first, the steps that a prompt led to and that changed
// something, of those that have ended or are pending. A travel is a person's doing, and so is none of them.
func (o *op) stepsOfTurn(prompt *history.Checkpoint, pending ...*stepRecord) (steps []*stepRecord, err error) {
	next, err := history.TurnEnd(o.tx.Log.View, prompt)
	if err != nil {
		return nil, err
	}
	outside := func(d *stepRecord) bool {
		return d.Run != prompt.Run || d.InTurn() < prompt.Seq || d.InTurn() > next || d.Request != ""
	}
	steps = slices.DeleteFunc(pending, outside)
	// A prompt waits for its run's steps to end, but for those of subagents.
	late, _, err := o.tx.Log.Get(history.TurnKey(prompt.Seq + 1))
	if err != nil {
		return nil, err
	}
	for d, err := range o.steps(history.StepsKey(prompt.Run), max(next, late.Seq+1)) {
		if err != nil {
			return nil, err
		}
		if d.Seq < prompt.Seq {
			break
		}
		if d.Changed > 0 && !outside(d) {
			steps = append(steps, d)
		}
	}
	return steps, nil
}
