package timeline

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// A Doubt is a file that a fork may not have as it was at the time of its source.
type Doubt = history.Doubt

// doubtsAbout returns the files that a scoped checkpoint may have wrong. Outside its scope
// it has only what earlier ones saw, and the next look at a path tells whether that still
// held. A step looks before it writes, so what later steps did raises no doubt.
func (o *op) doubtsAbout(source *engine.Saved) (doubts []Doubt, err error) {
	seen := source.Summary.Scope
	if len(seen) == 0 {
		return nil, nil
	}
	compare := func(id string, later *stage.Snapshot) error {
		scope := later.Manifest.Scope
		deltas, err := stage.Diff(source.Snapshot, later)
		for _, d := range deltas {
			if d.FileChanged() && scope.Contains(d.Path) && !slices.ContainsFunc(seen, func(s Address) bool { return s.Contains(d.Path) }) {
				doubts = append(doubts, Doubt{Path: d.Path, Kind: d.Kind(), SeenIn: id})
			}
		}
		seen = slices.Concat(seen, scope)
		slices.SortFunc(doubts, func(a, b Doubt) int { return cmp.Compare(a.Path, b.Path) })
		return err
	}
	next, err := o.checkpointsAfter(source.Summary.Seq)
	if err != nil {
		return nil, err
	}
	for _, c := range next {
		later, err := o.tx.Load(c.ID)
		if errors.Is(err, errs.Precondition) {
			continue
		} else if err == nil {
			err = compare(c.ID, later.Snapshot)
		}
		if err != nil || len(c.Scope) == 0 {
			return doubts, err
		}
	}
	now, err := o.tx.Look(o.ctx, nil)
	if err == nil {
		err = compare("", now)
	}
	return doubts, err
}

// checkpointsAfter returns, oldest first, those of every run past a place in the ledger.
func (o *op) checkpointsAfter(seq uint64) (later []*history.Checkpoint, err error) {
	for c, err := range history.Series[history.Checkpoint](o.tx.Log.View, strings.TrimSuffix(history.CheckpointsKey(""), "/"), 0) {
		if err != nil {
			return nil, err
		}
		if c.Seq > seq {
			later = append(later, c)
		}
	}
	slices.SortFunc(later, func(a, b *history.Checkpoint) int { return cmp.Compare(a.Seq, b.Seq) })
	return later, nil
}
