package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
)

// An Arrival is a workspace that is built out of sight, store and all, and then
// put in its place.
type Arrival struct {
	// Draft is where its files are built. Folder, a real path, is where they land.
	Draft, Folder string
	// Plain is one that has no repository, and Empty one that has no history either.
	Plain, Empty bool
	// Build durably makes the files, and the store: in inHome, an empty bare
	// repository, or in the workspace's own if that is nil.
	Build func(inHome *fsguard.Store) error
	Land  func() error
}

// Arrive builds and lands a workspace. Its store is in the home before the files
// appear, so they are never seen with none, or with that of an older workspace at
// the same path.
func (p Placing) Arrive(ctx context.Context, a Arrival) error {
	o, err := owner.OpenPlain(ctx, a.Draft)
	if err != nil {
		return err
	}
	kind, err := p.kind(o)
	if err != nil {
		return err
	}
	wantsHome := kind == store.Home
	if a.Empty {
		older, err := inHome(ctx, a.Folder)
		if err != nil {
			return err
		}
		wantsHome = older != nil
	}
	if wantsHome {
		begun, err := a.inHome(ctx)
		if begun || a.Plain || !errors.Is(err, home.ErrUnusable) {
			return err
		}
		p.say(fmt.Sprintf("checkpoints go in the repository at %s, because %v", a.Folder, err))
	}
	if err := a.Build(nil); err != nil {
		return err
	}
	return a.Land()
}

// inHome also reports whether it came as far as Build.
func (a Arrival) inHome(ctx context.Context) (begun bool, err error) {
	h, err := home.Open(ctx)
	if err == nil {
		err = h.CheckOutside(a.Folder) // before the home is made there
	}
	if err != nil {
		return false, err
	}
	var made *fsguard.Store
	var unbuilt error // which the home would take for a fault of its own
	err = h.Replace(ctx, a.Folder, func(dir *fsguard.Store) error {
		if err := owner.InitBare(dir); err != nil {
			return err
		}
		made, unbuilt = dir, a.Build(dir)
		return unbuilt
	})
	if made == nil {
		return false, err
	} else if unbuilt != nil {
		return true, unbuilt
	}
	if err == nil {
		err = a.Land()
	}
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		return true, errors.Join(err, a.withdraw(ctx, h, made))
	}
	// Until this notes the folder's identity, the path leads to the store. If it
	// fails, the first writer does it.
	_, _ = h.Claim(ctx, a.Folder, owner.InitBare)
	return true, nil
}

// withdraw removes the store of a workspace that did not land.
func (a Arrival) withdraw(ctx context.Context, h *home.Home, made *fsguard.Store) error {
	e, err := h.Find(a.Folder)
	if e != nil && e.Dir.Root() == made.Root() {
		err = e.Disown(ctx)
	}
	if err != nil {
		return err
	}
	return made.RemoveAll("")
}
