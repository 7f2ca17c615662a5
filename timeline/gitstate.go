package timeline

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// gitContested returns why what changed in git during a step may not be that step's
// doing, or "". Such a change is taken back only if that takes no commit off a branch.
func (v *travelOp) gitContested(d *stepRecord, e effect) (string, error) {
	if d.Request != "" || len(e.git) == 0 {
		return "", nil
	}
	if slices.Contains(d.Reasons, Unattended) {
		return "step " + d.ID + " was closed late, so that may be someone else's work", nil
	}
	rivals, err := v.competingSteps(d, e)
	for _, other := range rivals {
		if len(other.Scope) == 0 && (other.Git != "" || other.Outcome == "") {
			return "step " + other.ID + " of run " + other.Run + " overlapped this one and claims that too", nil
		}
	}
	return "", err
}

// rewindGit gives a rewind what the steps that it reverses did to git. Whatever
// happened between them is not the rewind's to take back.
func (v *travelOp) rewindGit(move *plan.Move, target *engine.Saved, live *stage.Snapshot) error {
	var steps []*stepRecord
	for d, err := range v.stepsSince(target) {
		if err != nil {
			return err
		}
		if d.Git != "" || d.After == "" {
			steps = append(steps, d)
		}
	}
	v.reverseTogether(steps)
	var pieces []gitPiece
	for _, d := range steps {
		e, err := v.effectAmong(d, live, v.together)
		if errors.Is(err, ErrPruned) {
			continue // so HEAD is found to have drifted, if that step moved it
		} else if err != nil {
			return err
		}
		doubt, err := v.gitContested(d, e)
		if err != nil {
			return err
		}
		move.GitContested, pieces = cmp.Or(doubt, move.GitContested), append(pieces, e.inGit...)
	}
	return v.takeBackGit(move, pieces)
}

// takeBackGit sorts pieces, newest first, and has a move reverse their changes.
func (v *travelOp) takeBackGit(move *plan.Move, pieces []gitPiece) error {
	arrival, _, err := v.tx.Log.Get(history.ArrivedKey)
	slices.SortStableFunc(pieces, func(a, b gitPiece) int { return cmp.Compare(b.ended, a.ended) })
	for _, g := range pieces {
		move.Git = append(move.Git, plan.GitStep{Before: g.from, After: g.to, Change: g.change, Worktrees: g.worktrees, Carried: g.ended < arrival.Seq})
	}
	return err
}
