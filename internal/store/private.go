package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/vault"
)

const (
	privateFolder = "private" // in an entry of the home
	vaultFolder   = "vault"   // in that
	annexFile     = "annex"   // in a git store's state: the id of its entry
)

// An EntryFinder returns the entry of the home that has a store's private folder,
// or nil if there is none and create is false.
type EntryFinder func(ctx context.Context, s *Store, create bool) (*fsguard.Store, error)

// KeepPrivateIn says where the private folder is. Call it before any other use.
func (s *Store) KeepPrivateIn(entry EntryFinder) { s.entry = entry }

func noEntry(_ context.Context, _ *Store, create bool) (*fsguard.Store, error) {
	if create {
		return nil, errs.New(errs.Unsupported, "this store has no place for private files")
	}
	return nil, nil
}

// Annex returns the id of the entry that a [Git] store names, or "".
func (s *Store) Annex() (string, error) {
	id, err := s.shared.ReadFile(annexFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return strings.TrimSpace(string(id)), err
}

// SetAnnex has a [Git] store name an entry.
func (s *Store) SetAnnex(entry *fsguard.Store) error {
	return s.shared.WriteFile(annexFile, []byte(filepath.Base(entry.Root())+"\n"), 0o666)
}

// Private returns the folder for what must never lie in the owner's repository, or
// nil if there is none and create is false. It is in the home, and serves every
// worktree. Only a writer may create it. Its files are never changed in place, since
// a move or a copy links them.
func (s *Store) Private(ctx context.Context, create bool) (*fsguard.Store, error) {
	entry, err := s.entry(ctx, s, create)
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

// copyPrivate is the part of [Tx.CopyTo] that stays in the home.
func (tx *Tx) copyPrivate(ctx context.Context, to *Tx) error {
	from, err := tx.Private(ctx, false)
	if from == nil {
		return err
	}
	target, err := to.Private(ctx, true)
	if err == nil {
		err = linkAll(ctx, from, target)
	}
	if err != nil {
		return err
	}
	return to.Account(to.VaultSize(ctx))
}

// LinkPrivate durably gives a new entry the private folder of another.
func LinkPrivate(ctx context.Context, from, to *fsguard.Store) error {
	return linkAll(ctx, from.Sub(privateFolder), to.Sub(privateFolder))
}

// linkAll copies where it cannot link, and passes over what goes meanwhile.
func linkAll(ctx context.Context, from, to *fsguard.Store) error {
	names, listErr := from.Names("")
	across, relErr := filepath.Rel(from.Root(), to.Root())
	if err := cmp.Or(listErr, relErr, ctx.Err(), vault.MakeFolder(to)); err != nil {
		return err
	}
	for _, name := range names {
		st, err := from.Info(name)
		if st.Kind == fsguard.Folder {
			err = linkAll(ctx, from.Sub(name), to.Sub(name))
		} else if st.Kind == fsguard.File && from.Link(name, filepath.Join(across, name)) != nil {
			err = copyFile(from, to, name, st.Perm)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return to.SyncDir("")
}
