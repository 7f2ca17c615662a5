package store

import (
	"context"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/vault"
)

const (
	privateFolder = "private" // in an entry of the home
	vaultFolder   = "vault"   // in that
)

// An EntryFinder returns the entry of the home that has a store's private folder,
// or nil if there is none and create is false.
type EntryFinder func(ctx context.Context, create bool) (*fsguard.Store, error)

// KeepPrivateIn says where the private folder is. Call it before any other use.
func (s *Store) KeepPrivateIn(entry EntryFinder) { s.entry = entry }

func noEntry(_ context.Context, create bool) (*fsguard.Store, error) {
	if create {
		return nil, errs.New(errs.Unsupported, "this store has no place for private files")
	}
	return nil, nil
}

// Private returns the folder for what must never lie in the owner's repository, or
// nil if there is none and create is false. It is in the home, and serves every
// worktree. Only a writer may create it. Its files are never changed in place, since
// a move links them.
func (s *Store) Private(ctx context.Context, create bool) (*fsguard.Store, error) {
	entry, err := s.entry(ctx, create)
	if entry == nil || err != nil {
		return nil, err
	}
	return subfolder(entry, privateFolder, create)
}

func (s *Store) locateVault(ctx context.Context, create bool) (*fsguard.Store, error) {
	private, err := s.Private(ctx, create)
	if private == nil || err != nil {
		return nil, err
	}
	return subfolder(private, vaultFolder, create)
}

func subfolder(of *fsguard.Store, name string, create bool) (*fsguard.Store, error) {
	if create {
		return of.Sub(name), vault.MakeFolder(of.Sub(name))
	}
	if st, err := of.Info(name); st.Kind == fsguard.Missing {
		return nil, err
	}
	return of.Sub(name), nil
}
