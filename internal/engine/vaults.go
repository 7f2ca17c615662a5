package engine

import (
	"context"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
)

// vaultOf finds the entry of the home in which the owner's git store keeps what is private.
func vaultOf(o owner.Owner) store.EntryFinder {
	return func(ctx context.Context, create bool) (*fsguard.Store, error) {
		folder, err := o.MainRoot()
		if err != nil {
			return nil, err
		}
		h, err := home.Open(ctx)
		if err != nil {
			return nil, err
		}
		e, err := h.Vaults().Find(folder)
		if create {
			e, err = h.Vaults().Claim(ctx, folder, func(dir *fsguard.Store) error { return dir.MakeDirs("") })
		}
		if e == nil || err != nil {
			return nil, err
		}
		return e.Dir, nil
	}
}
