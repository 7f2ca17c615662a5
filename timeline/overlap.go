package timeline

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// mayHaveWritten reports whether other, which overlapped d, may have written the paths
// that changed during both. A step that nobody ended spans everyone's edits, so
// if it counted, one dead agent would stop every undo after it.
func (o *op) mayHaveWritten(other, d *stepRecord) (bool, error) {
	switch {
	case !yields(other):
		return !slices.Contains(other.Reasons, Unattended), nil
	case len(other.Scope) == 0 && len(d.Scope) > 0:
		// d named its files, and the other call may never have run.
		return false, nil
	}
	return o.alive(other)
}

// claimsOf returns the paths that a step changed, also once it has been pruned.
// If those were not kept, the error matches [ErrPruned].
func (o *op) claimsOf(d *stepRecord, live *stage.Snapshot) (paths []Address, err error) {
	e, err := o.effectOf(d, live)
	if errors.Is(err, ErrPruned) {
		if kept, err := history.Get[history.Claims](o.tx.Log.View, history.ClaimsKey(d.ID)); err != nil {
			return nil, err
		} else if kept != nil {
			return kept.Paths, nil
		}
	}
	for _, delta := range e.deltas {
		paths = append(paths, delta.Path)
	}
	// An undo writes only its subject's paths. Its checkpoints also show whatever
	// others did meanwhile, which is theirs to undo.
	if err == nil && (d.Kind == Undo || d.Kind == Redo || d.Kind == Revert) {
		if meant, err := o.concerned(d); err == nil {
			paths = slices.DeleteFunc(paths, func(path Address) bool {
				_, found := slices.BinarySearchFunc(meant, path, func(m stage.Delta, path Address) int { return cmp.Compare(m.Path, path) })
				return !found
			})
		}
	}
	return paths, err
}

// contest marks the paths that an overlapping step changed too. Checkpoints
// cannot tell which of the two did it.
func (v *travelOp) contest(d *stepRecord, goals []plan.Goal, live *stage.Snapshot) error {
	if d.Outcome == "" {
		if err := v.noteOverlaps(d); err != nil {
			return err
		}
	}
	for _, id := range d.Overlaps {
		other, err := v.findStep(id)
		if err != nil {
			return err
		}
		if wrote, err := v.mayHaveWritten(other, d); err != nil {
			return err
		} else if !wrote {
			continue
		}
		paths, err := v.claimsOf(other, live)
		unknown := errors.Is(err, ErrPruned) // so it may have changed anything in its scope
		if err != nil && !unknown {
			return err
		}
		for i, g := range goals {
			if _, found := slices.BinarySearch(paths, g.Path); found || unknown && other.Scope.Touches(g.Path) {
				goals[i].Contested = "step " + other.ID + " of run " + other.Run + " overlapped this one and claims it too"
			}
		}
	}
	return nil
}

// noteOverlaps finds the other runs' steps that are open, or ended after d began.
func (o *op) noteOverlaps(d *stepRecord) error {
	others, err := o.openSteps()
	if err != nil {
		return err
	}
	for other, err := range o.steps(history.EndedKey, 0) {
		if err != nil {
			return err
		}
		if other.Seq < d.Begun {
			break
		}
		others = append(others, other)
	}
	for _, other := range others {
		if other.Run == d.Run {
			continue
		}
		d.Reasons = append(d.Reasons, Overlapped)
		// One that is known to have changed nothing claims no path.
		if other.Outcome == "" || other.Changed > 0 {
			d.Overlaps = append(d.Overlaps, other.ID)
		}
	}
	slices.SortFunc(d.Overlaps, strings.Compare)
	return nil
}
