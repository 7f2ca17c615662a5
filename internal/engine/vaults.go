package engine

import (
	"context"
	"sync"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
)

// An annex is the entry of the home in which a git store keeps what is private. The
// store names it, and the home knows it by its folder. It is the store's own only
// while both agree: a copy of the folder names it too, and a fresh clone at the same
// path is led to it, and the upkeep of either would free what the original needs.
type annex struct {
	home   *home.Home
	folder string
	id     string
	entry  *home.Entry // nil if the home has none of that id
	own    bool
}

func findAnnex(ctx context.Context, o owner.Owner, id string) (a annex, err error) {
	h, err := home.Open(ctx)
	if err != nil {
		return a, err
	}
	a.home, a.id = h.Annexes(), id
	a.folder, err = o.MainRoot()
	if err != nil {
		return a, err
	}
	a.entry, err = a.home.Find(a.folder)
	a.own = a.entry != nil && a.entry.ID == id
	if !a.own && err == nil {
		a.entry, err = a.home.Entry(id)
	}
	return a, err
}

// annexOf finds the annex of the owner's git store. A reader may be given another's.
func annexOf(o owner.Owner) store.EntryFinder {
	var mu sync.Mutex
	return func(ctx context.Context, s *store.Store, create bool) (*fsguard.Store, error) {
		mu.Lock()
		defer mu.Unlock()
		id, err := s.Annex()
		if err != nil || id == "" && !create {
			return nil, err
		}
		a, err := findAnnex(ctx, o, id)
		switch {
		case err != nil, a.entry == nil && !create:
			return nil, err
		case !s.Writing() && !create:
			return a.entry.Dir, nil
		case !a.own:
			return a.make(ctx, s)
		}
		return a.entry.Dir, a.entry.Follow(ctx, a.folder)
	}
}

// make gives the store an annex of its own, which starts with all that the one it
// names has.
func (a annex) make(ctx context.Context, s *store.Store) (made *fsguard.Store, err error) {
	err = a.home.Replace(ctx, a.folder, func(dir *fsguard.Store) error {
		made = dir
		if err := dir.MakeDirs(""); err != nil {
			return err
		}
		if a.entry == nil {
			return s.SetAnnex(dir) // first, so that a crash leaves none that nothing names
		}
		return store.LinkPrivate(ctx, a.entry.Dir, dir)
	})
	if err == nil && a.entry != nil {
		err = s.SetAnnex(made)
	}
	if err != nil {
		return nil, err
	}
	return made, nil
}

// dropAnnex removes that of a retired git store.
func dropAnnex(ctx context.Context, o owner.Owner, s *store.Store) error {
	id, err := s.Annex()
	if id == "" {
		return err
	}
	a, err := findAnnex(ctx, o, id)
	switch {
	case err != nil:
		return err
	case a.own:
		return drop(ctx, a.entry)
	}
	return a.home.RemoveUnrecorded(id)
}
