package timeline

import (
	"cmp"
	"slices"

	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
)

// An effect is what a step did.
type effect struct {
	before, after *stage.Snapshot
	deltas        []stage.Delta
	// split has, newest first, what it did to each path that it leaves in part to others.
	split map[Address][]span[stage.Node]
	// leftTo are the overlapping steps whose doings it has none of.
	leftTo    map[string]bool
	ended     uint64     // see [endOf]
	inGit     []gitPiece // newest first
	index     bool       // it changed what is staged
	git       gitstate.Change
	operation bool // it began, advanced or ended one of git's
}

// A piece is one change to a path, and the place in the ledger by which it was made.
type piece struct {
	stage.Delta
	ended uint64
}

// A gitPiece is what happened in git during a span that is a step's own.
type gitPiece struct {
	span[*stage.Snapshot]
	change       gitstate.Change
	worktrees    []restore.Left // see [plan.ChangedWorktrees]
	index, moved bool           // what is staged has changed; HEAD has
}

// effectOf returns what is a step's own doing. For one that has no checkpoint after
// it, now stands in.
func (o *op) effectOf(d *stepRecord, now *stage.Snapshot) (effect, error) {
	return o.effectAmong(d, now, nil)
}

// effectAmong is effectOf for one of several steps that are reversed together. What
// two of them claim is then in the effect of only one.
func (o *op) effectAmong(d *stepRecord, now *stage.Snapshot, together map[string]bool) (effect, error) {
	e, err := o.compare(d, now)
	if err != nil {
		return e, err
	}
	if len(d.Overlaps) > 0 && standingOf(d) != exact || stoppedMidway(d) {
		e.deltas = o.meant(d, e.deltas)
	}
	own, err := o.leaveToOthers(d, &e, together)
	if err != nil {
		return e, err
	}
	for _, s := range own {
		g := gitPiece{span: s}
		g.change, err = plan.GitChange(s.from, s.to, d.Scope)
		if err != nil {
			return e, err
		}
		// A step that names its files neither stages nor adds or removes a worktree.
		if then, later := s.from.Manifest, s.to.Manifest; len(d.Scope) == 0 {
			g.index, g.moved = then.Index.Entries != later.Index.Entries, then.Head != later.Head || then.Branch != later.Branch
			e.index, e.operation = e.index || g.index, e.operation || then.Operation != later.Operation
			g.worktrees, err = plan.ChangedWorktrees(s.from, s.to)
			if err != nil {
				return e, err
			}
		}
		e.inGit, e.git = append(e.inGit, g), g.change.Then(e.git)
	}
	return e, nil
}

// compare returns the paths that differ between a step's checkpoints, whoever wrote them.
func (o *op) compare(d *stepRecord, now *stage.Snapshot) (e effect, err error) {
	e.after, e.ended = now, endOf(d)
	if d.After != "" {
		saved, err := o.tx.Load(d.After)
		if err != nil {
			return e, err
		}
		e.after = saved.Snapshot
	}
	var covered []stage.Scope
	for i, id := range append([]string{d.Before}, d.Widened...) {
		saved, err := o.tx.Load(id)
		if err != nil {
			return e, err
		}
		scope := saved.Snapshot.Manifest.Scope.Respelled(o.tx.Root, e.after.Manifest.Scope)
		deltas, err := plan.Within(saved.Snapshot, e.after, scope)
		if err != nil {
			return e, err
		}
		if i > 0 && d.Request != "" {
			if e.deltas, err = withOpened(e.deltas, deltas, saved.Snapshot); err != nil {
				return e, err
			}
			continue
		}
		// The earliest checkpoint that covers a path has its true "before".
		e.deltas = append(e.deltas, slices.DeleteFunc(deltas, func(d stage.Delta) bool {
			return slices.ContainsFunc(covered, func(s stage.Scope) bool { return s.Touches(d.Path) })
		})...)
		covered = append(covered, scope)
		e.before = cmp.Or(e.before, saved.Snapshot)
	}
	slices.SortFunc(e.deltas, stage.ByPath)
	return e, nil
}

// pieces returns the changes that are the step's own; those to one path newest first.
func (e effect) pieces() (pieces []piece) {
	for _, d := range e.deltas {
		own, shared := e.split[d.Path]
		if !shared {
			pieces = append(pieces, piece{d, e.ended})
		}
		for _, s := range own {
			pieces = append(pieces, piece{stage.Delta{Path: d.Path, From: s.from, To: s.to}, s.ended})
		}
	}
	return pieces
}

// datedAt has the effect of a travel count as made at another place in the ledger.
func (e *effect) datedAt(seq uint64) {
	e.ended = seq
	for i := range e.inGit {
		e.inGit[i].ended = seq
	}
}

// inverse returns the effect of undoing the step.
func (e effect) inverse() effect {
	back := effect{before: e.after, after: e.before, leftTo: e.leftTo, git: e.git.Inverse()}
	for _, p := range slices.Backward(e.pieces()) {
		back.deltas = append(back.deltas, stage.Delta{Path: p.Path, From: p.To, To: p.From})
	}
	for _, g := range slices.Backward(e.inGit) {
		g.span, g.change, g.worktrees = span[*stage.Snapshot]{from: g.to, to: g.from}, g.change.Inverse(), nil
		back.inGit = append(back.inGit, g)
	}
	return back
}

// counts reports whether a delta is a change worth undoing. All are, except those
// to output that a build makes again, and the mere arrival of a socket or the like.
func counts(d stage.Delta) bool {
	switch {
	case d.SparseOnly(), d.OnlyRebuilt(), d.From.Reason == stage.Temporary && d.To.Kind == stage.Absent:
		return false
	case d.From.Kind == stage.Absent && d.To.Kind == stage.LeftOut:
		return d.To.Mtime != 0 || d.To.Reason == stage.Bulky
	}
	return true
}

func (e effect) changed() (n int) {
	for _, d := range e.deltas {
		if counts(d) {
			n++
		}
	}
	ofWorktrees := func(g gitPiece) bool { return len(g.worktrees) > 0 }
	if e.index || e.operation || len(e.git) > 0 || slices.ContainsFunc(e.inGit, ofWorktrees) {
		n++
	}
	return n
}

func cleans(d stage.Delta) bool { return d.OnlyRebuilt() && d.To.Kind == stage.Absent }

// cleaned returns the rebuilt output that the step deleted.
func (e effect) cleaned() (paths []Address) {
	for _, d := range e.deltas {
		if d.Cleaned() {
			paths = append(paths, d.Path)
		}
	}
	return paths
}

func (e effect) result(d *stepRecord) *StepResult {
	r := &StepResult{Step: d.Step, Files: stage.FilesOf(e.deltas), Unsaved: []stage.Exclusion{}, Cleaned: e.cleaned()}
	for _, delta := range e.deltas {
		if x, found := unsavedIn(delta); found {
			r.Unsaved = append(r.Unsaved, x)
		}
	}
	return r
}

// unsavedIn describes a change that counts, if a checkpoint left out either side of it.
func unsavedIn(d stage.Delta) (stage.Exclusion, bool) {
	n := d.To
	if n.Kind != stage.LeftOut {
		n = d.From
	}
	return stage.Exclusion{Path: d.Path, Reason: n.Reason, Folder: n.IsFolder, Size: n.Size, Rebuilt: n.Rebuilt()}, n.Kind == stage.LeftOut && !n.Inside && counts(d)
}

// resultOf describes a step from the ledger.
func (o *op) resultOf(d *stepRecord) (*StepResult, error) {
	if d.After == "" {
		return effect{}.result(d), nil
	}
	e, err := o.effectOf(d, nil)
	if err != nil {
		return e.result(d), err
	}
	return o.resultWith(d, e)
}

// resultWith describes a step by its effect, less the paths of calls that are still
// open. Those come back to it if such a call turns out never to have run.
func (o *op) resultWith(d *stepRecord, e effect) (*StepResult, error) {
	others, err := o.overlapping(d)
	for _, other := range others {
		if yields(other) && len(other.Scope) > 0 && len(d.Scope) == 0 && d.Request == "" {
			e.deltas = slices.DeleteFunc(e.deltas, func(delta stage.Delta) bool { return other.Scope.Contains(delta.Path) })
		}
	}
	return e.result(d), err
}
