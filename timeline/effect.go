package timeline

import (
	"cmp"
	"slices"

	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
)

// An effect is what a step did.
type effect struct {
	before, after *stage.Snapshot
	deltas        []stage.Delta
	index         bool // it changed what is staged
}

// effectOf compares a step's checkpoints. For one that has no checkpoint after
// it, now stands in.
func (o *op) effectOf(d *stepData, now *stage.Snapshot) (e effect, err error) {
	if e.after = now; d.After != "" {
		saved, err := o.tx.Load(d.After)
		if err != nil {
			return e, err
		}
		e.after = saved.Snapshot
	}
	var covered []stage.Scope
	for _, id := range append([]string{d.Before}, d.Widened...) {
		saved, err := o.tx.Load(id)
		if err != nil {
			return e, err
		}
		scope := saved.Snapshot.Manifest.Scope
		deltas, err := restore.Within(saved.Snapshot, e.after, scope)
		if err != nil {
			return e, err
		}
		// The earliest checkpoint that covers a path has its true "before".
		e.deltas = append(e.deltas, slices.DeleteFunc(deltas, func(d stage.Delta) bool {
			return slices.ContainsFunc(covered, func(s stage.Scope) bool { return s.Touches(d.Path) })
		})...)
		covered = append(covered, scope)
		e.before = cmp.Or(e.before, saved.Snapshot)
	}
	slices.SortFunc(e.deltas, func(a, b stage.Delta) int { return cmp.Compare(a.Path, b.Path) })
	// A step that names its files does not stage, and the index that a commit
	// leaves belongs to that commit.
	then, later := e.before.Manifest, e.after.Manifest
	e.index = len(d.Scope) == 0 && then.Head == later.Head && then.Index.Entries != later.Index.Entries
	return e, nil
}

// counts reports whether a delta is a change worth undoing. All are, except the
// mere arrival of something that is never saved, such as build output.
func counts(d stage.Delta) bool {
	switch {
	case d.From.Kind == stage.Sparse, d.To.Kind == stage.Sparse:
		return false
	case d.From.Kind == stage.Absent && d.To.Kind == stage.LeftOut:
		return d.To.Reason == stage.Large || d.To.Reason == stage.Sensitive
	}
	return true
}

func (e effect) changed() (n int) {
	for _, d := range e.deltas {
		if counts(d) {
			n++
		}
	}
	if e.index {
		n++
	}
	return n
}

func (e effect) result(d *stepData) *StepResult {
	r := &StepResult{Step: d.Step, Files: repo.ChangedFiles(e.deltas), Unsaved: []stage.Exclusion{}}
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
func (o *op) resultOf(d *stepData) (*StepResult, error) {
	if d.After == "" {
		return effect{}.result(d), nil
	}
	e, err := o.effectOf(d, nil)
	return e.result(d), err
}
