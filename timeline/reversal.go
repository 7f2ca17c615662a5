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
	v.reverseTogether(steps)
	move = plan.Move{Merge: true, Redo: v.Kind == Redo}
	inOrder := slices.SortedFunc(slices.Values(steps), func(a, b *stepRecord) int { return cmp.Compare(a.Begun, b.Begun) })
	first := inOrder[0]
	if v.Kind != Redo {
		v.result.Widened = first.Widened
		for _, d := range inOrder[1:] {
			v.result.Widened = slices.Concat(v.result.Widened, []string{d.Before}, d.Widened)
		}
	}
	var goals []timedGoal
	var inGit []gitPiece
	for i, d := range steps {
		e, err := v.effectAmong(d, live, v.together)
		if err != nil {
			return move, err
		}
		for _, above := range steps[:i] {
			if endOf(above) < d.Begun { // it is older, but was redone after d
				e.datedAt(min(e.ended, above.Begun))
			}
		}
		target := d.Before
		if v.Kind != Redo {
			doubt, err := v.gitContested(d, e)
			if err != nil {
				return move, err
			}
			move.GitContested = cmp.Or(doubt, move.GitContested)
		} else if !redoneByReversal(d) {
			target, e = d.After, e.inverse()
		}
		if d == first {
			v.result.Target, move.Target = target, e.before
		}
		own := e.goals()
		if err := v.contest(d, e, own, live); err != nil {
			return move, err
		}
		goals, inGit, v.closedAt = append(goals, own...), append(inGit, e.inGit...), cmp.Or(v.closedAt, d.Ended)
	}
	slices.SortStableFunc(goals, func(a, b timedGoal) int { return cmp.Compare(b.ended, a.ended) })
	for _, g := range goals {
		move.Goals = append(move.Goals, g.Goal)
	}
	move.Goals = plan.Join(move.Goals)
	if err := v.takeBackGit(&move, inGit); err != nil {
		return move, err
	}
	move.Index = expectedIndex(inGit, move.Target)
	move.AnyHead = !slices.ContainsFunc(inGit, func(g gitPiece) bool { return g.moved })
	return move, v.recloseOpened(&move)
}

// A timedGoal takes back a piece. Those of overlapping steps are taken in the order in
// which they were made, and not in that of their steps.
type timedGoal struct {
	plan.Goal
	ended uint64
}

func (e effect) goals() (goals []timedGoal) {
	for _, p := range e.pieces() {
		goals = append(goals, timedGoal{plan.Goal{Path: p.Path, Want: p.From, Expect: p.To}, p.ended})
	}
	return goals
}

func (v *travelOp) reverseTogether(steps []*stepRecord) {
	v.together = map[string]bool{}
	for _, d := range steps {
		v.together[d.ID] = true
	}
}

// expectedIndex returns the index as the newest of pieces left it, or nil if none staged.
// The target's comes back whole, so if anyone else staged in between, none will do.
func expectedIndex(pieces []gitPiece, target *stage.Snapshot) (expected *stage.Index) {
	var at string
	unbroken := true
	for _, g := range pieces {
		if !g.index {
			continue
		}
		later := g.to.Manifest.Index
		unbroken = unbroken && (expected == nil || at == later.Entries)
		expected, at = cmp.Or(expected, &later), g.from.Manifest.Index.Entries
	}
	if expected != nil && (!unbroken || at != target.Manifest.Index.Entries) {
		return &stage.Index{Entries: "staged between the steps"}
	}
	return expected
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
			prompt, steps, err = v.turnAt(v.Target, live, err)
		}
	}
	if err != nil {
		return nil, err
	}
	v.selection = nil
	if prompt.ID != "" || len(v.Keep)+len(v.Paths) > 0 || v.Kind == Redo && redoneByReversal(steps[0]) {
		v.selection = &history.Selection{Stays: len(v.Paths) > 0}
		for _, d := range steps {
			v.selection.Steps = append(v.selection.Steps, d.ID)
		}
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
		d = cmp.Or(v.givingWay(d.ID), d)
		return d, v.checkRevertible(d)
	}
	pending, err := v.pending(live)
	if err != nil {
		return nil, err
	}
	if v.Kind == Undo {
		for e, err := range v.undoable(pending) {
			if err == nil {
				v.result.Passed, err = v.passedOver(e.subject)
			}
			v.closedAt = e.pushed
			return e.subject, err
		}
		return nil, v.nothingTo()
	}
	top, err := v.stacks(v.who.Run)
	if err != nil {
		return nil, err
	}
	if top.Redo == "" || len(pending) > 0 {
		return nil, v.nothingTo()
	}
	e, err := v.entry(top.Redo)
	d := e.subject
	v.closedAt = e.pushed
	if err == nil && d.After == "" {
		return nil, errs.New(errs.Precondition, "what step %s did was never captured, so it cannot be redone", d.ID).
			WithHint("`sprawlctl revert` the undo instead")
	}
	return d, err
}

func (v *travelOp) nothingTo() error {
	if v.Kind == Undo && len(v.beside) > 0 {
		return busyRun(v.beside[0])
	}
	return errs.New(errs.NotFound, "run %s has nothing to %s", v.who.Run, v.Kind).
		WithHint("`sprawlctl log` lists steps and other runs; `sprawlctl rewind` takes back edits made outside a step")
}

func (v *travelOp) checkRevertible(d *stepRecord) error {
	switch {
	case d.Outcome == "" && v.givingWay(d.ID) == nil:
		return busyRun(d)
	case d.Outcome != "" && d.After == "" && v.Kind == Revert:
		// The present stands in for its end, and that has the later work in it.
		return errs.New(errs.Precondition, "what step %s did was never captured, so it cannot be told from later work", d.ID).
			WithHint("`sprawlctl rewind %s` returns to before it", history.Short(d.Before))
	}
	return nil
}

// pending returns those of the steps that give way which have changed something.
func (v *travelOp) pending(live *stage.Snapshot) (changed []*stepRecord, err error) {
	for _, d := range v.closing {
		e, err := v.effectOf(d, live)
		if err != nil {
			return nil, err
		}
		if e.changed() > 0 {
			changed = append(changed, d)
		}
	}
	return changed, nil
}

// narrow keeps of a move what the request's Paths and Keep leave.
func (v *travelOp) narrow(move *plan.Move) error {
	only, onlyErr := stage.Scope(v.Paths).SpelledIn(v.tx.Root, move.Target)
	keep, keepErr := stage.Scope(v.Keep).SpelledIn(v.tx.Root, move.Target)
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
