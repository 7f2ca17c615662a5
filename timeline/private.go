package timeline

import (
	"errors"
	"iter"
	"slices"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// noteNamed adds to a step the files that the checkpoint just made saved only
// because they were named.
func (o *op) noteNamed(d *stepRecord) error {
	last, err := o.tx.Previous()
	if err == nil {
		d.Named = union(d.Named, last.Snapshot.Manifest.NamedPaths())
	}
	return err
}

func union(lists ...[]Address) []Address {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// named returns the files that the travel may write though a walk would leave them
// out, so that the present can be saved with them. Whatever is wrong with the
// request is for the plan to say.
func (v *travelOp) named() (paths []Address) {
	for _, d := range v.closing {
		paths = union(paths, d.Named, d.Scope)
	}
	switch v.Kind {
	case Undo, Redo, Revert:
		ended := *v
		ended.closing, ended.result = nil, &Trip{}
		steps, _ := ended.chooseSteps(nil)
		for _, d := range steps {
			paths = slices.Concat(paths, d.Named, d.Scope) // a rule may have come since
		}
	case Apply:
		paths = append(paths, v.namedInFork()...)
	case Rewind:
		target, err := v.rewindTarget()
		if err != nil {
			return nil
		}
		paths = append(paths, target.Snapshot.Manifest.NamedPaths()...)
		for d, err := range v.stepsSince(target) {
			if err == nil {
				paths = append(paths, d.Named...)
			}
		}
	}
	return union(paths)
}

// namedWrites returns those of the named files that a plan writes.
func (v *travelOp) namedWrites(p *plan.Plan) []Address {
	return slices.DeleteFunc(p.Paths(), func(path Address) bool { return !v.isNamed(path) })
}

func (v *travelOp) isNamed(path Address) bool {
	_, found := slices.BinarySearch(v.names, path)
	return found
}

// stepsSince yields, newest first, the steps that may have changed something since
// target, of its run and of the one that travels.
func (v *travelOp) stepsSince(target *engine.Saved) iter.Seq2[*stepRecord, error] {
	return func(yield func(*stepRecord, error) bool) {
		for _, d := range v.closing {
			if !yield(d, nil) {
				return
			}
		}
		for d, err := range v.steps(history.EndedKey, 0) {
			if err == nil && (d.Seq < target.Summary.Seq || d.After == target.Summary.ID) {
				return
			}
			wanted := err != nil || d.Changed > 0 && (d.Run == v.who.Run || d.Run == target.Summary.Run)
			if wanted && !yield(d, err) {
				return
			}
		}
	}
}

// limitToOwnIgnored narrows a rewind's goals for ignored files to those that are
// missing, and those that the run's steps changed. The rest are a server's or a
// person's, which nobody means to rewind.
func (v *travelOp) limitToOwnIgnored(goals []plan.Goal, target *engine.Saved, live *stage.Snapshot) error {
	unclaimed := map[Address]*plan.Goal{}
	for i, g := range goals {
		now, err := live.Node(g.Path)
		switch {
		case err != nil:
			return err
		case now.Kind == stage.Absent && g.Want.Ignored():
			goals[i].Expect = now
		case now.Private != "" && now.Ignored() && (g.Want.Ignored() || g.Want.Kind == stage.Absent):
			goals[i].Contested, unclaimed[g.Path] = "no step of the run is known to have changed it", &goals[i]
		}
	}
	// The target has nothing of a file that a step saved by naming it, but that step has.
	unsaved := map[Address]*plan.Goal{}
	for i, g := range goals {
		if g.Want.Kind == stage.LeftOut && v.isNamed(g.Path) {
			unsaved[g.Path] = &goals[i]
		}
	}
	for d, err := range v.stepsSince(target) {
		if len(unclaimed)+len(unsaved) == 0 {
			break
		}
		var e effect
		if err == nil {
			e, err = v.effectOf(d, live)
		}
		if err != nil && !errors.Is(err, ErrPruned) {
			return err
		}
		for _, delta := range e.deltas {
			if g := unclaimed[delta.Path]; g != nil {
				g.Contested, g.Expect = "", delta.To
				delete(unclaimed, delta.Path)
			}
			if g := unsaved[delta.Path]; g != nil && delta.From.Kind != stage.LeftOut {
				g.Want = delta.From
			}
		}
	}
	return nil
}
