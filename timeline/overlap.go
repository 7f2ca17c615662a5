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

// mayHaveWritten reports whether a step that overlapped another may have written the paths
// that changed during both. A step that nobody ended spans everyone's edits, so
// if it counted, one dead agent would stop every undo after it.
func (o *op) mayHaveWritten(other *stepRecord) (bool, error) {
	if !yields(other) {
		return !slices.Contains(other.Reasons, Unattended), nil
	}
	return o.alive(other)
}

// namesPaths reports whether a step says which paths it writes: by its scope, or as
// a travel. Those are then its own, whatever else is open.
func namesPaths(d *stepRecord) bool { return len(d.Scope) > 0 || d.Request != "" }

// leaveToOthers takes from the effect of a step that names no path what overlapping
// steps did to the paths that they named.
func (o *op) leaveToOthers(d *stepRecord, e *effect) error {
	if len(e.deltas) == 0 {
		return nil
	}
	var others []*stepRecord
	for _, id := range d.Overlaps {
		other, err := o.findStep(id)
		if err != nil {
			return err
		}
		wrote, err := o.mayHaveWritten(other)
		if err != nil {
			return err
		}
		if wrote && namesPaths(other) {
			others = append(others, other)
		}
	}
	slices.SortFunc(others, func(a, b *stepRecord) int { return cmp.Compare(b.Begun, a.Begun) })
	// Going back from the end of d, rest is what no other step has accounted for.
	rest := map[Address]stage.Delta{}
	e.split = map[Address][]stage.Delta{}
	for _, other := range others {
		theirs, err := o.written(other, e.after)
		if errors.Is(err, ErrPruned) {
			continue // see contest
		} else if err != nil {
			return err
		}
		for _, their := range theirs {
			i, found := slices.BinarySearchFunc(e.deltas, their, byPath)
			if !found {
				continue
			}
			left, seen := rest[their.Path]
			if !seen {
				left = e.deltas[i]
			}
			outlasts := other.Outcome == "" || d.Outcome != "" && other.Seq > d.Seq
			own := e.split[their.Path]
			if !outlasts && !e.after.Same(their.To, left.To) {
				own = append(own, stage.Delta{Path: their.Path, From: their.To, To: left.To})
			}
			left.To = their.From
			if other.Begun < d.Begun {
				left.To = left.From
			}
			e.split[their.Path], rest[their.Path] = own, left
		}
	}
	for path, left := range rest {
		if !e.after.Same(left.From, left.To) {
			e.split[path] = append(e.split[path], left)
		}
	}
	e.deltas = slices.DeleteFunc(e.deltas, func(d stage.Delta) bool {
		own, shared := e.split[d.Path]
		return shared && len(own) == 0
	})
	return nil
}

// written returns what a step changed. An undo writes only its subject's paths. Its
// checkpoints also show whatever others did meanwhile, which is theirs to undo.
func (o *op) written(d *stepRecord, live *stage.Snapshot) ([]stage.Delta, error) {
	e, err := o.effectOf(d, live)
	if err != nil || d.Kind != Undo && d.Kind != Redo && d.Kind != Revert {
		return e.deltas, err
	}
	meant, err := o.concerned(d)
	if err != nil {
		return e.deltas, nil
	}
	return slices.DeleteFunc(e.deltas, func(delta stage.Delta) bool {
		_, found := slices.BinarySearchFunc(meant, delta, byPath)
		return !found
	}), nil
}

// claimsOf returns the paths that a step changed, also once it has been pruned.
// If those were not kept, the error matches [ErrPruned].
func (o *op) claimsOf(d *stepRecord, live *stage.Snapshot) (paths []Address, err error) {
	deltas, err := o.written(d, live)
	if errors.Is(err, ErrPruned) {
		if kept, err := history.Get[history.Claims](o.tx.Log.View, history.ClaimsKey(d.ID)); err != nil {
			return nil, err
		} else if kept != nil {
			return kept.Paths, nil
		}
	}
	for _, delta := range deltas {
		paths = append(paths, delta.Path)
	}
	return paths, err
}

// contest marks the paths that an overlapping step changed too. Checkpoints
// cannot tell which of the two did it.
func (v *travelOp) contest(d *stepRecord, goals []plan.Goal, live *stage.Snapshot) error {
	for _, id := range d.Overlaps {
		other, err := v.findStep(id)
		if err != nil {
			return err
		}
		if wrote, err := v.mayHaveWritten(other); err != nil {
			return err
		} else if !wrote {
			continue
		}
		if namesPaths(d) && !namesPaths(other) {
			continue
		}
		if _, err := v.effectOf(other, live); err == nil && namesPaths(other) && !namesPaths(d) {
			continue // d's effect has none of what it did
		}
		paths, err := v.claimsOf(other, live)
		unknown := errors.Is(err, ErrPruned) // so it may have changed anything in its scope
		if err != nil && !unknown {
			return err
		}
		for i, g := range goals {
			if _, found := slices.BinarySearch(paths, g.Path); found || unknown && other.Scope.Touches(g.Path) {
				goals[i].Contested, goals[i].Rival = "step "+other.ID+" of run "+other.Run+" overlapped this one and claims it too", other.ID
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
