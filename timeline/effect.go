package timeline

import (
	"cmp"
	"slices"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/stage"
)

// An effect is what a step did.
type effect struct {
	before, after *stage.Snapshot
	deltas        []stage.Delta
	// split has, newest first, what it did to each path that another step named meanwhile.
	split     map[Address][]stage.Delta
	index     bool // it changed what is staged
	git       gitstate.Change
	operation bool // it began, advanced or ended one of git's
}

// effectOf compares a step's checkpoints. For one that has no checkpoint after
// it, now stands in.
func (o *op) effectOf(d *stepRecord, now *stage.Snapshot) (e effect, err error) {
	e.after = now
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
		scope := saved.Snapshot.Manifest.Scope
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
	slices.SortFunc(e.deltas, byPath)
	if !namesPaths(d) {
		if err := o.leaveToOthers(d, &e); err != nil {
			return e, err
		}
	}
	// A step that names its files does not stage.
	then, later := e.before.Manifest, e.after.Manifest
	e.index = len(d.Scope) == 0 && then.Index.Entries != later.Index.Entries
	e.operation = len(d.Scope) == 0 && then.Operation != later.Operation
	e.git, err = plan.GitChange(e.before, e.after, d.Scope)
	return e, err
}

func byPath(a, b stage.Delta) int { return cmp.Compare(a.Path, b.Path) }

// pieces returns the changes that are the step's own; those to one path newest first.
func (e effect) pieces() (pieces []stage.Delta) {
	if len(e.split) == 0 {
		return e.deltas
	}
	for _, d := range e.deltas {
		if own, shared := e.split[d.Path]; shared {
			pieces = append(pieces, own...)
		} else {
			pieces = append(pieces, d)
		}
	}
	return pieces
}

// inverse returns the effect of undoing the step.
func (e effect) inverse() effect {
	back := effect{before: e.after, after: e.before, index: e.index, git: e.git.Inverse()}
	for _, d := range slices.Backward(e.pieces()) {
		back.deltas = append(back.deltas, stage.Delta{Path: d.Path, From: d.To, To: d.From})
	}
	return back
}

// counts reports whether a delta is a change worth undoing. All are, except those
// to output that a build makes again, and the mere arrival of a socket or the like.
func counts(d stage.Delta) bool {
	switch {
	case d.SparseOnly(), d.From.Reason == stage.Temporary && d.To.Kind == stage.Absent:
		return false
	case d.From.Rebuilt() && (d.To.Kind == stage.Absent || d.To.Rebuilt()):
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
	if e.index || e.operation || len(e.git) > 0 {
		n++
	}
	return n
}

func (e effect) result(d *stepRecord) *StepResult {
	r := &StepResult{Step: d.Step, Files: engine.ChangedFiles(e.deltas), Unsaved: []stage.Exclusion{}}
	for _, delta := range e.deltas {
		n := delta.To
		if n.Kind != stage.LeftOut {
			n = delta.From
		}
		if n.Kind == stage.LeftOut && !n.Inside && counts(delta) {
			r.Unsaved = append(r.Unsaved, stage.Exclusion{Path: delta.Path, Reason: n.Reason, Folder: n.IsFolder, Size: n.Size})
		}
	}
	return r
}

// resultOf describes a step from the ledger.
func (o *op) resultOf(d *stepRecord) (*StepResult, error) {
	if d.After == "" {
		return effect{}.result(d), nil
	}
	e, err := o.effectOf(d, nil)
	return e.result(d), err
}
