package stage

import (
	"cmp"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/pack"
)

// A ChangeKind is what a delta does to its path, as a person would say it.
type ChangeKind string

// The kinds of change.
const (
	Added       ChangeKind = "added"
	Modified    ChangeKind = "modified"
	Deleted     ChangeKind = "deleted"
	Renamed     ChangeKind = "renamed"
	ModeChanged ChangeKind = "mode"
)

// ByPath orders deltas by the bytes of their paths.
func ByPath(a, b Delta) int { return cmp.Compare(a.Path, b.Path) }

// Kind says what the delta does.
func (d Delta) Kind() ChangeKind {
	switch {
	case d.Origin != "":
		return Renamed
	case d.From.Kind == d.To.Kind && d.From.ID == d.To.ID:
		return ModeChanged
	case d.To.Kind == Absent, d.From.Stored() && d.To.Kind == Folder:
		return Deleted
	case d.From.Kind == Absent, d.From.Kind == Folder:
		return Added
	}
	return Modified
}

// WithRenames returns deltas with each deletion and addition of the very same
// content, unless that is empty, as one rename.
func WithRenames(deltas []Delta) []Delta {
	deltas = slices.Clone(deltas)
	deleted := map[pack.ID][]*Delta{}
	for i, d := range deltas {
		if d.Kind() == Deleted && d.From.Stored() {
			deleted[d.From.ID] = append(deleted[d.From.ID], &deltas[i])
		}
	}
	delete(deleted, pack.Hash(plumbing.BlobObject, nil))
	for i, d := range deltas {
		if from := deleted[d.To.ID]; d.Kind() == Added && len(from) > 0 && from[0].From.Kind == d.To.Kind {
			deltas[i].Origin, deltas[i].From = from[0].Path, from[0].From
			*from[0], deleted[d.To.ID] = Delta{}, from[1:]
		}
	}
	return slices.DeleteFunc(deltas, func(d Delta) bool { return d == Delta{} })
}
