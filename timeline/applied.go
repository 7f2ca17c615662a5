package timeline

import (
	"errors"
	"maps"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// A base is the checkpoint of a fork up to which a path has its changes. The zero value
// is the fork's start.
type base struct {
	id  string
	seq uint64 // in the fork's ledger
}

// A rebase is a step's change to the base of one path.
type rebase struct {
	step          *stepRecord
	before, after base
}

// A baseLog has, oldest first, the changes to the base of each path. A base goes
// where its file goes: a travel that takes an apply back takes its base back too, so
// that the next apply brings it again. An edit is work on top, and moves none.
type baseLog map[Address][]rebase

// at returns a path's base as of a place in the ledger.
func (l baseLog) at(path Address, seq uint64) base {
	for _, r := range slices.Backward(l[path]) {
		if r.step.Begun < seq {
			return r.after
		}
	}
	return base{}
}

// basesOf returns the base of each path that has some of a fork's changes, by replaying
// the travels since its first apply.
func (o *op) basesOf(f *knownFork) (map[Address]base, error) {
	applies, since := map[string][]*history.ForkApplied{}, o.tx.Log.Len()
	for r, err := range history.Series[history.ForkApplied](o.tx.Log.View, history.AppliedKey(f.id()), 0) {
		if err != nil {
			return nil, err
		}
		applies[r.Step], since = append(applies[r.Step], r), r.Seq
	}
	var travels []*stepRecord
	for d, err := range o.steps(history.EndedKey, 0) {
		if err != nil {
			return nil, err
		}
		if d.Seq < since {
			break
		}
		if applies[d.ID] != nil || d.Request != "" && d.Kind != Apply && d.Changed > 0 {
			travels = append(travels, d)
		}
	}
	log := baseLog{}
	for _, d := range slices.Backward(travels) {
		if err := o.replayTravel(log, f, d, applies[d.ID]); err != nil {
			return nil, err
		}
	}
	bases := map[Address]base{}
	for path, changes := range log {
		if b := changes[len(changes)-1].after; b.id != "" {
			bases[path] = b
		}
	}
	return bases, nil
}

func (o *op) replayTravel(log baseLog, f *knownFork, d *stepRecord, applied []*history.ForkApplied) error {
	paths := slices.Collect(maps.Keys(log))
	var next func(path Address, now base) base
	switch d.Kind {
	case Apply:
		paths, next = nil, func(Address, base) base { return base{applied[0].Tip, applied[0].TipSeq} }
		for _, r := range applied {
			paths = append(paths, r.Paths...)
		}
	case Undo, Redo, Revert:
		next = func(path Address, now base) base { return log.reversed(d, path, now) }
	default:
		// A target that is pruned, or another worktree's, has no apply that is known.
		var seq uint64
		if target, err := history.FindCheckpoint(o.tx.Log.View, d.Target); err == nil {
			seq = target.Seq
		}
		next = func(path Address, _ base) base { return log.at(path, seq) }
		if target, err := history.FindCheckpoint(f.history.tx.Log.View, d.Target); err == nil {
			paths, next = nil, func(Address, base) base { return base{target.ID, target.Seq} }
		}
	}
	// All but a whole apply, undo, redo or revert count only for what they wrote.
	whole := d.Outcome == Completed && (d.Kind == Apply || d.Selection == nil && reverses(d.Kind))
	if !whole && d.After != "" {
		e, err := o.effectOf(d, nil)
		if err == nil {
			paths = written(e.deltas)
		} else if !errors.Is(err, errs.Precondition) {
			return err
		} else if d.Kind == Apply {
			return nil
		}
	}
	for _, path := range paths {
		now := log.at(path, d.Seq)
		if after := next(path, now); after != now {
			log[path] = append(log[path], rebase{d, now, after})
		}
	}
	return nil
}

func written(deltas []stage.Delta) (paths []Address) {
	for _, d := range deltas {
		paths = append(paths, d.Path)
	}
	return paths
}

// reversed returns the base that an undo, a redo or a revert leaves to a path.
func (l baseLog) reversed(d *stepRecord, path Address, now base) base {
	subjects := []string{d.Target}
	if d.Selection != nil {
		subjects = d.Selection.Steps
	}
	for _, r := range slices.Backward(l[path]) {
		if d.Kind == Redo && !redoneByReversal(r.step) {
			r.before, r.after = r.after, r.before
		}
		if now == r.after && slices.Contains(subjects, r.step.ID) {
			now = r.before
		}
	}
	return now
}
