package timeline

import (
	"context"
	"path"
	"strings"

	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
)

// Space is what upkeep did to the bytes that count against the quota.
type Space = upkeep.Space

// GC does at once, and thoroughly, what checkpoints do by degrees: it merges our
// packs, packs our refs and sweeps what crashes left. It also finishes a prune
// or a forget that was cut short, and puts back pins that were deleted. It drops
// no checkpoint, and nothing that git can reach.
func (t *Timeline) GC(ctx context.Context) (Space, error) {
	return update(ctx, t, func(o *op) (Space, error) {
		if err := o.sweepLeases(); err != nil {
			return Space{}, err
		}
		return upkeep.Reclaim(ctx, o.tx.Store, o.tx.Log)
	})
}

// sweepLeases removes the lease files that nobody holds. Only a writer takes
// one, so none is about to be.
func (o *op) sweepLeases() error {
	state := o.tx.Log.Folder
	folder, prefix := path.Split(leasePrefix)
	names, err := state.Names(folder)
	for _, name := range names {
		if err != nil || !strings.HasPrefix(name, prefix) {
			continue
		}
		var held bool
		held, err = state.Locked(folder + name)
		if err == nil && !held {
			err = state.Remove(folder + name)
		}
	}
	return err
}
