package stage

import (
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// An Op is what a delta does to its path.
type Op uint8

// The operations.
const (
	Add Op = iota
	Modify
	Delete
	Rename
	Chmod
)

// A Change is a delta as a person would describe it.
type Change struct {
	Delta
	Op     Op
	Origin fsguard.Address // of a Rename, whose From is the node that stood there
}

// Classify describes deltas. A deletion and an addition of the very same
// content, unless that is empty, are one rename.
func Classify(deltas []Delta) []Change {
	changes := make([]Change, len(deltas))
	deleted := map[pack.ID][]int{}
	for i, d := range deltas {
		c := Change{Delta: d, Op: Modify}
		switch {
		case d.From.Kind == d.To.Kind && d.From.ID == d.To.ID:
			c.Op = Chmod
		case d.To.Kind == Absent, d.From.Stored() && d.To.Kind == Folder:
			if c.Op = Delete; d.From.Stored() {
				deleted[d.From.ID] = append(deleted[d.From.ID], i)
			}
		case d.From.Kind == Absent, d.From.Kind == Folder:
			c.Op = Add
		}
		changes[i] = c
	}
	delete(deleted, pack.Hash(plumbing.BlobObject, nil))
	for i := range changes {
		c := &changes[i]
		if from := deleted[c.To.ID]; c.Op == Add && len(from) > 0 && changes[from[0]].From.Kind == c.To.Kind {
			origin := &changes[from[0]]
			c.Op, c.Origin, c.From = Rename, origin.Path, origin.From
			*origin, deleted[c.To.ID] = Change{}, from[1:]
		}
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return c == Change{} })
}
