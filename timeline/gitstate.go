package timeline

import (
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/stage"
)

// gitDoubt returns why what changed in git during a step may not be that step's
// doing, or "". Such a change is taken back only if that takes no commit off a branch.
func (o *op) gitDoubt(d *stepRecord) (string, error) {
	if d.Request != "" {
		return "", nil
	}
	if slices.Contains(d.Reasons, Unattended) {
		return "step " + d.ID + " was closed late, so that may be someone else's work", nil
	}
	for _, id := range d.Overlaps {
		other, err := o.findStep(id)
		if err != nil {
			return "", err
		}
		wrote, err := o.mayHaveWritten(other)
		if err != nil {
			return "", err
		}
		if wrote && len(other.Scope) == 0 && (other.Git != "" || other.Outcome == "") {
			return "step " + other.ID + " of run " + other.Run + " overlapped this one and claims that too", nil
		}
	}
	return "", nil
}

// rewindGit gives a rewind what the steps that it reverses did to git. Whatever
// happened between them is not the rewind's to take back.
func (v *travelOp) rewindGit(move *plan.Move, target *engine.Saved, live *stage.Snapshot) error {
	for d, err := range v.stepsSince(target) {
		if err != nil {
			return err
		}
		if d.Git == "" && d.Outcome != "" && d.After != "" {
			continue
		}
		e, err := v.effectOf(d, live)
		if errors.Is(err, ErrPruned) {
			continue // so HEAD is found to have drifted, if that step moved it
		} else if err != nil {
			return err
		}
		doubt, err := v.gitDoubt(d)
		if err != nil {
			return err
		}
		if len(e.git) > 0 && doubt != "" {
			move.GitDoubt = doubt
		}
		move.Git = append(move.Git, plan.GitStep{Before: e.before, After: e.after, Change: e.git})
	}
	return nil
}
