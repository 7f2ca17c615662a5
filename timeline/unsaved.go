package timeline

import (
	"context"
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// NewlyLeftOut returns the paths that lower the grade of a checkpoint just made, and
// did not lower that of the one before it. Reporting these names each path once.
func (t *Timeline) NewlyLeftOut(ctx context.Context, c *Checkpoint) ([]stage.Exclusion, error) {
	return view(ctx, t, func(o *op) ([]stage.Exclusion, error) { return o.newlyLeftOut(c.ID, c.Seq, c.Auto) })
}

// NewlyLeftOutInStep is [Timeline.NewlyLeftOut] for each checkpoint of a step.
func (t *Timeline) NewlyLeftOutInStep(ctx context.Context, s *StepResult) (before, after []stage.Exclusion, err error) {
	both, err := view(ctx, t, func(o *op) (both [2][]stage.Exclusion, err error) {
		d, err := o.findStep(s.ID)
		if err != nil {
			return both, err
		}
		both[0], err = o.newlyLeftOut(d.Before, d.Begun-1, true)
		if err == nil && d.After != "" {
			both[1], err = o.newlyLeftOut(d.After, d.Begun, true)
		}
		return both, err
	})
	return both[0], both[1], err
}

// newlyLeftOut finds nothing new in a checkpoint that an earlier call made too, as
// its place in the ledger or its kind shows: equal state at an equal time is one id.
func (o *op) newlyLeftOut(id string, since uint64, auto bool) (fresh []stage.Exclusion, err error) {
	saved, err := o.tx.Load(id)
	if err != nil || len(saved.Summary.Reasons) == 0 || saved.Summary.Seq < since || saved.Summary.Auto != auto {
		return nil, err
	}
	excluded, err := saved.Snapshot.Excluded()
	excluded = slices.DeleteFunc(excluded, func(x stage.Exclusion) bool { return !x.LowersGrade() })
	if err != nil || saved.Summary.Previous == "" {
		return excluded, err
	}
	previous, err := o.tx.Load(saved.Summary.Previous)
	if errors.Is(err, errs.Precondition) { // it is pruned or unavailable
		return excluded, nil
	} else if err != nil {
		return nil, err
	}
	nested, err := previous.Snapshot.Nested()
	if err != nil {
		return nil, err
	}
	// Unlike its list, a scoped checkpoint's nodes also say what earlier ones saw.
	for _, x := range excluded {
		was, err := previous.Snapshot.Node(x.Path)
		if err != nil {
			return nil, err
		}
		_, wasNested := nested[x.Path]
		if was.Reason != x.Reason && (x.Reason != stage.Nested || !wasNested) {
			fresh = append(fresh, x)
		}
	}
	return fresh, nil
}

// RepeatsUnsaved reports whether a step has the same unsaved paths as the one before
// it in its run, as when a server goes on writing a file that is not saved.
func (t *Timeline) RepeatsUnsaved(ctx context.Context, s *StepResult) (bool, error) {
	if len(s.Unsaved) == 0 {
		return false, nil
	}
	return view(ctx, t, func(o *op) (bool, error) {
		steps, err := take(o.steps(history.StepsKey(s.Run), s.Seq), 1)
		if err != nil || len(steps) == 0 {
			return false, err
		}
		earlier, err := o.resultOf(steps[0])
		if err != nil {
			return false, err
		}
		return slices.EqualFunc(s.Unsaved, earlier.Unsaved, func(a, b stage.Exclusion) bool { return a.Path == b.Path && a.Reason == b.Reason }), nil
	})
}

// passedOver returns [Trip.Passed] for an undo of subject. It looks back only so far
// that the cost does not grow with history.
func (o *op) passedOver(subject *stepRecord) (passed []Step, _ error) {
	const looked, listed = 50, 3
	seen := 0
	for d, err := range o.steps(history.StepsKey(subject.Run), 0) {
		seen++
		if err != nil || d.Seq <= subject.Seq || seen > looked || len(passed) == listed {
			return passed, err
		}
		unseen := len(d.Scope) == 0 && slices.Contains(d.Reasons, stage.Bulky)
		if d.Outcome != "" && d.Changed == 0 && d.Request == "" && (d.Cleans || unseen) {
			passed = append(passed, d.Step)
		}
	}
	return passed, nil
}
