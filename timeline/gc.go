package timeline

import (
	"context"
	"path"
	"strings"

	"github.com/sprawlctl/sprawl/internal/upkeep"
)

// Space is what upkeep did to the bytes that count against the quota.
type Space struct {
	Before int64 `json:"before"`
	After  int64 `json:"after"`
	// Deferred, if set, is why some could not be freed yet. A later
	// [Timeline.GC] frees it.
	Deferred string `json:"deferred,omitempty"`
}

// GC does at once, and thoroughly, what checkpoints do by degrees: it merges our
// packs, packs our refs and sweeps what crashes left. It also finishes a prune
// or a forget that was cut short, and puts back pins that were deleted. It drops
// no checkpoint, and nothing that git can reach.
func (t *Timeline) GC(ctx context.Context) (Space, error) {
	return update(ctx, t, func(o *op) (Space, error) {
		if err := o.sweepLeases(); err != nil {
			return Space{}, err
		}
		space, err := upkeep.Reclaim(ctx, o.s)
		return Space(space), err
	})
}

// sweepLeases removes the lease files that nobody holds. Only a writer takes
// one, so none is about to be.
func (o *op) sweepLeases() error {
	state := o.s.Git.State
	folder, prefix := path.Split(leaseFile(""))
	names, err := state.Names(folder)
	for _, name := range names {
		if err != nil || !strings.HasPrefix(name, prefix) {
			continue
		}
		var held bool
		if held, err = state.Locked(folder + name); err == nil && !held {
			err = state.Remove(folder + name)
		}
	}
	return err
}
