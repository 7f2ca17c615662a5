package timeline

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// moveForSteps is the move of an undo, a redo or a revert.
func (v *travelOp) moveForSteps(live *stage.Snapshot) (move plan.Move, err error) {
	steps, err := v.chooseSteps(live)
	if err != nil {
		return move, err
	}
	move = plan.Move{Merge: true, Redo: v.Kind == Redo, AnyHead: true}
	var index *stage.Index // as the step in hand left it, if later ones are to find it so
	for _, d := range steps {
		if d.Outcome == "" {
			if err := v.noteOverlaps(d); err != nil {
				return move, err
			}
		}
		e, err := v.effectOf(d, live)
		if err != nil {
			return move, err
		}
		v.result.Target, v.closedAt = d.Before, cmp.Or(v.closedAt, d.Ended)
		if v.Kind != Redo {
			v.result.Widened = d.Widened
		} else if !redoneByReversal(d) {
			v.result.Target, e = d.After, e.inverse()
		}
		if err := v.addStep(&move, d, e, live); err != nil {
			return move, err
		}
		later := e.after.Manifest.Index
		switch {
		case index != nil && index.Entries != later.Entries:
			move.Index = &stage.Index{Entries: "staged between the steps"}
		case e.index && move.Index == nil:
			move.Index = &later
		}
		if move.Index != nil {
			index = &e.before.Manifest.Index
		}
	}
	move.Goals = plan.Join(move.Goals)
	return move, v.recloseOpened(&move)
}

// addStep extends a move to take back an earlier step too.
func (v *travelOp) addStep(move *plan.Move, d *stepRecord, e effect, live *stage.Snapshot) error {
	goals := plan.Reverse(e.pieces())
	if err := v.contest(d, goals, live); err != nil {
		return err
	}
	move.Target, move.Goals = e.before, append(move.Goals, goals...)
	move.Git = append(move.Git, plan.GitStep{Before: e.before, After: e.after, Change: e.git})
	then, later := e.before.Manifest, e.after.Manifest
	if len(d.Scope) == 0 && (then.Head != later.Head || then.Branch != later.Branch) {
		move.AnyHead = false
	}
	if v.Kind == Redo || len(e.git) == 0 {
		return nil
	}
	doubt, err := v.gitDoubt(d)
	move.GitDoubt = cmp.Or(doubt, move.GitDoubt)
	return err
}

// redoneByReversal reports whether d is an undo of more or less than one step. It is
// then its own subject, and a redo takes back what it wrote.
func redoneByReversal(d *stepRecord) bool {
	return d.Kind == Undo && d.Selection != nil && d.Outcome == Completed
}

// chooseSteps returns those to undo, redo or revert, newest first, and says which in
// the result.
func (v *travelOp) chooseSteps(live *stage.Snapshot) (steps []*stepRecord, err error) {
	var prompt repo.Summary
	if v.Turn {
		prompt, steps, err = v.lastTurn(live)
	} else {
		var d *stepRecord
		d, err = v.subject(live)
		steps = []*stepRecord{d}
		if errors.Is(err, errs.NotFound) && v.Kind == Revert {
			prompt, steps, err = v.turnAt(v.Target, err)
		}
	}
	if err != nil {
		return nil, err
	}
	v.selection = nil
	if prompt.ID != "" || len(v.Keep)+len(v.Paths) > 0 || v.Kind == Redo && redoneByReversal(steps[0]) {
		v.selection = &history.Selection{Pops: len(steps)}
		for _, d := range steps {
			v.selection.Steps = append(v.selection.Steps, d.ID)
		}
	}
	if len(v.Paths) > 0 {
		v.selection.Pops = 0 // the rest is still to be undone
	}
	if prompt.ID != "" {
		v.result.Prompt, v.result.Steps = &prompt, v.selection.Steps
	} else {
		v.result.Subject = &steps[0].Step
	}
	v.since = steps[len(steps)-1]
	return steps, nil
}

// subject returns the one step to undo, redo or revert.
func (v *travelOp) subject(live *stage.Snapshot) (*stepRecord, error) {
	if v.Target != "" && v.Kind != Redo || v.Kind == Revert {
		d, err := v.findStep(v.Target)
		if err != nil {
			return nil, err
		}
		return d, v.checkRevertible(d)
	}
	top, err := v.stacks(v.who.Run)
	if err != nil {
		return nil, err
	}
	pending, err := v.pending(live)
	switch {
	case err != nil:
		return nil, err
	case pending != nil && v.Kind == Undo:
		return pending, nil
	case pending != nil:
		top.Redo = ""
	}
	entry := top.Undo
	if v.Kind == Redo {
		entry = top.Redo
	}
	if entry == "" {
		return nil, v.nothingTo()
	}
	pusher, err := v.findStep(entry)
	if err != nil {
		return nil, err
	}
	v.closedAt = pusher.Ended
	d, err := v.findStep(pusher.Stacks.Subject)
	if err == nil && v.Kind == Redo && d.After == "" {
		return nil, errs.New(errs.Precondition, "what step %s did was never captured, so it cannot be redone", d.ID).
			WithHint("`sprawlctl revert` the undo instead")
	}
	return d, err
}

func (v *travelOp) nothingTo() error {
	return errs.New(errs.NotFound, "run %s has nothing to %s", v.who.Run, v.Kind).
		WithHint("`sprawlctl log` lists steps and other runs; `sprawlctl rewind` takes back edits made outside a step")
}

func (v *travelOp) checkRevertible(d *stepRecord) error {
	switch {
	case d.Outcome == "" && d.Run != v.who.Run:
		return busyRun(d)
	case d.Outcome != "" && d.After == "" && v.Kind == Revert:
		// The present stands in for its end, and that has the later work in it.
		return errs.New(errs.Precondition, "what step %s did was never captured, so it cannot be told from later work", d.ID).
			WithHint("`sprawlctl rewind %s` returns to before it", history.Short(d.Before))
	}
	return nil
}

// pending returns the run's open step if it has changed something. A preview closes
// nothing, so it has to foresee that the travel will.
func (v *travelOp) pending(live *stage.Snapshot) (*stepRecord, error) {
	if v.open == nil || v.resumed != nil {
		return nil, nil
	}
	d := *v.open
	if err := v.noteOverlaps(&d); err != nil {
		return nil, err
	}
	e, err := v.effectOf(&d, live)
	if err != nil || e.changed() == 0 {
		return nil, err
	}
	d = *v.open
	d.Reasons, d.Grade = append(slices.Clip(d.Reasons), Unattended), repo.Partial
	return &d, nil
}

// narrow keeps of a move what the request's Paths and Keep leave.
func (v *travelOp) narrow(move *plan.Move) error {
	only, onlyErr := stage.Scope(v.Paths).Spelled(v.tx.Root)
	keep, keepErr := stage.Scope(v.Keep).Spelled(v.tx.Root)
	if err := errors.Join(onlyErr, keepErr); err != nil {
		return err
	}
	for _, path := range only {
		if !slices.ContainsFunc(move.Goals, func(g plan.Goal) bool { return path.Contains(g.Path) }) {
			return errs.New(errs.NotFound, "the %s has nothing to do to %q", v.Kind, path).WithHint("its preview lists the paths; they are literal, and never patterns")
		}
	}
	move.Goals = slices.DeleteFunc(move.Goals, func(g plan.Goal) bool {
		return !only.Contains(g.Path) || len(v.Keep) > 0 && keep.Contains(g.Path)
	})
	if len(v.Paths) > 0 {
		move.FilesOnly = true
		for i := range move.Goals {
			move.Goals[i].Contested = "" // whoever names a path says whose it is
		}
	}
	return nil
}
