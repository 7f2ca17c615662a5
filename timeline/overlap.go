package timeline

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// A standing is how good a step's claim is to what changed while it was open. Of two
// steps that overlap, the lower leaves that to the higher, and equals contest it.
//
// A step's standing never falls, so nothing that was left to it is lost: an open one
// has what it would keep if nobody ended it.
type standing int

const (
	doubtful standing = iota // it may never have run, and spans everyone's edits
	reported                 // its end was reported
	reserved                 // it said which paths it writes
	named                    // both
	exact                    // a travel, which saves only what it wrote
)

func standingOf(d *stepRecord) standing {
	ended := d.Outcome != "" && !unproven(d)
	switch {
	case ended && d.Request != "":
		return exact
	case ended && len(d.Scope) > 0:
		return named
	case d.Reserved, d.Request != "":
		return reserved
	case ended:
		return reported
	}
	return doubtful
}

// atBest returns a step as it will stand if its end is reported.
func atBest(d *stepRecord) *stepRecord {
	ended := *d
	ended.Outcome = cmp.Or(d.Outcome, Completed)
	return &ended
}

// stoppedMidway reports whether a step is a travel that ended before it was done.
func stoppedMidway(d *stepRecord) bool {
	return d.Request != "" && d.Outcome != "" && d.Outcome != Completed
}

// unproven reports whether a step ended with no sign that the changes in it are its own.
func unproven(d *stepRecord) bool {
	return d.Outcome == Denied || slices.Contains(d.Reasons, Unattended)
}

// leaves reports whether what changed during both steps is other's and not d's.
func leaves(d, other *stepRecord, together map[string]bool) bool {
	own, theirs := standingOf(d), standingOf(other)
	switch {
	case other.Outcome != "" && other.After == "":
		return false
	case own != theirs:
		return own < theirs
	case own == doubtful: // a run that has gone on to another call is likely done with this one
		return other.Begun > d.Begun && (other.Outcome != "" || other.Run == d.Run && yields(other))
	}
	return together[d.ID] && together[other.ID] && other.Seq < d.Seq
}

// A span is a stretch of the ledger, with the state of something at each end.
type span[T any] struct {
	from, to     T
	begun, ended uint64
}

// endOf returns the place in the ledger of a step's second checkpoint.
func endOf(d *stepRecord) uint64 {
	if d.After == "" {
		return math.MaxUint64
	}
	return d.Seq
}

// without returns, newest first, the parts of s that lie in none of taken.
func (s span[T]) without(taken []span[T]) (rest []span[T]) {
	slices.SortFunc(taken, func(a, b span[T]) int { return cmp.Compare(b.ended, a.ended) })
	for _, t := range taken {
		if t.ended < s.ended {
			rest = append(rest, span[T]{t.to, s.to, t.ended, s.ended})
		}
		if t.begun < s.ended {
			s.to, s.ended = t.from, t.begun
		}
	}
	if s.begun < s.ended {
		rest = append(rest, s)
	}
	return rest
}

func (o *op) overlapping(d *stepRecord) (others []*stepRecord, err error) {
	for _, id := range d.Overlaps {
		other, err := o.findStep(id)
		if err != nil {
			return nil, err
		}
		others = append(others, other)
	}
	return others, nil
}

// leaveToOthers takes from a step's effect the changes that it leaves to others. It
// returns, newest first, the spans in which what happened in git is the step's own.
func (o *op) leaveToOthers(d *stepRecord, e *effect, together map[string]bool) ([]span[*stage.Snapshot], error) {
	others, err := o.overlapping(d)
	if err != nil {
		return nil, err
	}
	whole := span[*stage.Snapshot]{e.before, e.after, d.Begun, e.ended}
	e.split, e.leftTo = map[Address][]span[stage.Node]{}, map[string]bool{}
	var inGit []span[*stage.Snapshot]
	for _, other := range others {
		if !leaves(d, other, together) {
			continue
		}
		both, theirs, err := o.during(whole, other)
		if errors.Is(err, ErrPruned) {
			continue // see contest
		} else if err != nil {
			return nil, err
		}
		e.leftTo[other.ID] = true
		for _, t := range theirs {
			e.split[t.Path] = append(e.split[t.Path], span[stage.Node]{t.From, t.To, both.begun, both.ended})
		}
		if len(other.Scope) == 0 && !sameGit(both.from, both.to) {
			inGit = append(inGit, both)
		}
	}
	e.deltas = slices.DeleteFunc(e.deltas, func(delta stage.Delta) bool {
		taken := e.split[delta.Path]
		if taken == nil {
			return false
		}
		own := span[stage.Node]{delta.From, delta.To, whole.begun, whole.ended}.without(taken)
		e.split[delta.Path] = slices.DeleteFunc(own, func(s span[stage.Node]) bool { return e.after.Same(s.from, s.to) })
		return len(e.split[delta.Path]) == 0
	})
	return whole.without(inGit), nil
}

func sameGit(a, b *stage.Snapshot) bool {
	then, later := a.Manifest, b.Manifest
	return then.Git == later.Git && then.Index.Entries == later.Index.Entries && then.Operation == later.Operation
}

// during returns the part of s in which d was open, and what d may have written in it.
func (o *op) during(s span[*stage.Snapshot], d *stepRecord) (_ span[*stage.Snapshot], deltas []stage.Delta, err error) {
	if d.Begun > s.begun {
		before, err := o.tx.Load(d.Before)
		if err != nil {
			return s, nil, err
		}
		s.from, s.begun = before.Snapshot, d.Begun
	}
	if endOf(d) < s.ended {
		after, err := o.tx.Load(d.After)
		if err != nil {
			return s, nil, err
		}
		s.to, s.ended = after.Snapshot, d.Seq
	}
	if d.Request == "" {
		deltas, err = plan.Within(s.from, s.to, d.Scope)
		return s, deltas, err
	}
	e, err := o.compare(d, s.to)
	return s, o.meant(d, e.deltas), err
}

// meant narrows the deltas of a travel to the paths that it was for. If it was closed
// late, or stopped at what another program wrote, they also show what others did meanwhile,
// which is theirs to undo.
func (o *op) meant(d *stepRecord, deltas []stage.Delta) []stage.Delta {
	if d.Request == "" || standingOf(d) == exact && !reverses(d.Kind) && !stoppedMidway(d) {
		return deltas
	}
	concerned, err := o.concerned(d)
	if err != nil {
		return deltas
	}
	slices.SortFunc(concerned, stage.ByPath)
	return slices.DeleteFunc(deltas, func(delta stage.Delta) bool {
		_, found := slices.BinarySearchFunc(concerned, delta, stage.ByPath)
		return !found
	})
}

// claimsOf returns the paths that a step changed, also once it has been pruned.
// If those were not kept, the error matches [ErrPruned].
func (o *op) claimsOf(d *stepRecord, live *stage.Snapshot) (paths []Address, err error) {
	if err := o.noteOverlaps(d); err != nil {
		return nil, err
	}
	e, err := o.effectOf(atBest(d), live)
	if errors.Is(err, ErrPruned) {
		if kept, err := history.Get[history.Claims](o.tx.Log.View, history.ClaimsKey(d.ID)); err != nil {
			return nil, err
		} else if kept != nil {
			return kept.Paths, nil
		}
	}
	for _, delta := range o.meant(d, e.deltas) {
		paths = append(paths, delta.Path)
	}
	return paths, err
}

// competingSteps returns the overlapping steps that may have done what is in d's effect, and
// are not reversed with it. A step that nobody ends spans everyone's edits, so if it
// counted, one dead agent would stop every undo after it.
func (v *travelOp) competingSteps(d *stepRecord, e effect) (rivals []*stepRecord, err error) {
	others, err := v.overlapping(d)
	for _, other := range others {
		if e.leftTo[other.ID] || v.together[other.ID] || unproven(other) || v.givingWay(other.ID) != nil {
			continue
		}
		if other.Outcome == "" {
			alive, err := v.alive(other)
			if err != nil {
				return nil, err
			}
			if !alive {
				continue
			}
		}
		if standingOf(atBest(other)) >= standingOf(d) {
			rivals = append(rivals, other)
		}
	}
	return rivals, err
}

// contest marks the paths that a rival changed too. Checkpoints cannot tell which of
// the two did it.
func (v *travelOp) contest(d *stepRecord, e effect, goals []timedGoal, live *stage.Snapshot) error {
	rivals, err := v.competingSteps(d, e)
	if err != nil {
		return err
	}
	for _, other := range rivals {
		why := "step " + other.ID + " of run " + other.Run + " overlapped this one and claims it too"
		if other.Run == d.Run && other.Outcome != "" {
			why += "; an undo of the turn takes back both"
		}
		paths, err := v.claimsOf(other, live)
		unknown := errors.Is(err, ErrPruned) // so it may have changed anything in its scope
		if err != nil && !unknown {
			return err
		}
		for i, g := range goals {
			if _, found := slices.BinarySearch(paths, g.Path); found || unknown && other.Scope.Touches(g.Path) {
				goals[i].Contested, goals[i].Rival = why, other.ID
			}
		}
	}
	return nil
}

// noteOverlaps finds, for an open step, the others that are open or ended after it began.
func (o *op) noteOverlaps(d *stepRecord) error {
	if d.Outcome != "" {
		return nil
	}
	d.Overlaps = nil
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
		if other.ID == d.ID {
			continue
		}
		if other.Run != d.Run && !slices.Contains(d.Reasons, Overlapped) {
			d.Reasons = append(d.Reasons, Overlapped)
		}
		// One that is known to have changed nothing claims no path.
		if other.Outcome == "" || other.Changed > 0 {
			d.Overlaps = append(d.Overlaps, other.ID)
		}
	}
	slices.SortFunc(d.Overlaps, strings.Compare)
	return nil
}
