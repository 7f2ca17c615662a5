// Package store keeps checkpoints: their objects and pins in a git folder, and
// beside those each workspace's ledger and content store. It needs no work tree.
//
// All writers of a store take turns under one lock, so any temporary or git lock
// of ours that a writer finds belongs to the dead. Readers take none.
package store

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
)

const (
	stateFolder     = "sprawling"
	worktreesFolder = "worktrees"
	givenFolder     = "given" // notes on the packs that a home store gave its owner
	lockFile        = "lock"
	// lockWait outlasts another writer's first checkpoint of a large tree.
	lockWait = 2 * time.Minute
)

// A Kind is where a store is.
type Kind string

const (
	// Home is a bare repository in the user's home, of which git sees nothing.
	Home Kind = "home"
	// Git is the owner's repository.
	Git Kind = "git"
)

// A Store is safe for concurrent use.
type Store struct {
	Kind    Kind
	Git     *owner.GitDir
	Objects *pack.Store
	// Owner and Owned are the owner's repository and its objects. They are Git and
	// Objects in a [Git] store, and nil beside a plain folder.
	Owner *owner.GitDir
	Owned *pack.Store

	// Known has Objects and all that the owner's HEAD and index name. It is for reading.
	Known *pack.Store

	// Vault has the private files. That of a [Tx] is bound to it.
	Vault *vault.Vault

	entry  EntryFinder
	lock   *fsguard.Lock // of a transaction that writes
	shared *fsguard.Store
	now    func() time.Time
}

// Open returns the store in the owner's git folder. now is the time of its records.
func Open(git *owner.GitDir, now func() time.Time) *Store {
	s := &Store{Kind: Git, Git: git.Main(), shared: git.Common.Sub(stateFolder), entry: noEntry, now: now}
	s.Vault = vault.New(s.locateVault)
	s.Objects = pack.Open(git.Objects, s.shared)
	s.Owner, s.Owned, s.Known = s.Git, s.Objects, s.Objects
	if git.SHA256 { // which holds no store, so this one stays empty
		s.Objects = pack.Open(s.shared.Sub("objects"), s.shared)
		s.borrowFrom(git)
	}
	return s
}

func (s *Store) borrowFrom(of *owner.GitDir) {
	s.Owner, s.Owned = of.Main(), pack.Open(of.Objects, s.shared.Sub(givenFolder))
	if of.SHA256 {
		s.Owned = pack.OpenSHA256(of.Objects)
	}
	s.Known = s.Objects.Borrowing(s.Owned)
}

// OpenHome returns the store in a folder of the home. of is nil for a plain folder.
func OpenHome(ctx context.Context, path string, of *owner.GitDir, now func() time.Time) (*Store, error) {
	git, err := owner.OpenGitDir(ctx, path)
	if err != nil {
		return nil, errs.New(errs.CodeOf(err), "the workspace's store will not open: %w", err).
			WithHint("bring it back from a backup, or give it up with `sprawlctl workspaces drop %s`", filepath.Base(path))
	}
	s := Open(git, now)
	s.Kind, s.Owner, s.Owned = Home, nil, nil
	s.entry = func(ctx context.Context, _ *Store, _ bool) (*fsguard.Store, error) {
		return fsguard.OpenStore(ctx, path), nil
	}
	if of != nil {
		s.borrowFrom(of)
	}
	return s, nil
}

// Alone returns the store with nothing borrowed from its owner.
func (s *Store) Alone() *Store {
	alone := *s
	alone.Owner, alone.Owned, alone.Known = nil, nil, s.Objects
	return &alone
}

// Path returns the store's git folder.
func (s *Store) Path() string { return s.Git.Common.Root() }

// Close releases the objects.
func (s *Store) Close() error {
	return errors.Join(s.Objects.Close(), s.Owned.Close(), s.Known.Close())
}

// Folder returns the state folder of the workspace with that [owner.Owner.StateID].
func (s *Store) Folder(id string) *fsguard.Store {
	if id == "" {
		return s.shared
	}
	return s.shared.Sub(worktreesFolder + "/" + id)
}

// IDs names every workspace that the store has had, the main one first.
func (s *Store) IDs() ([]string, error) {
	ids, err := s.shared.Names(worktreesFolder)
	return append([]string{""}, slices.DeleteFunc(ids, func(id string) bool { return !owner.ValidStateID(id) })...), err
}

// A Tx is one consistent view of each ledger that it opens and, if it came from
// [Store.Write], the sole right to change the store. It is for one goroutine.
type Tx struct {
	*Store
	logs   map[string]*Log
	saved  bool  // objects or pins were added
	stale  bool  // the mirror has what the owner no longer does
	stored int64 // bytes put in content stores
}

// Read starts a transaction that takes no lock and writes nothing.
func (s *Store) Read(ctx context.Context) *Tx {
	within := *s
	within.Git, within.shared, within.Vault = s.Git.In(ctx), s.shared.In(ctx), vault.New(within.locateVault).In(ctx)
	if s.follows() {
		within.Objects = s.Known // with whatever the owner has gained since the last writer
	}
	if s.apart() {
		within.Owner = s.Owner.In(ctx)
	} else if s.Owner != nil {
		within.Owner = within.Git
	}
	return &Tx{Store: &within, logs: map[string]*Log{}}
}

// Write waits its turn among writers, and sweeps the git locks of the dead.
func (s *Store) Write(ctx context.Context) (tx *Tx, err error) {
	tx = s.Read(ctx)
	tx.borrowNothing(s)
	if err := s.Git.NeedSHA1("keep its checkpoints in", "they stay in the home; `sprawlctl store path` prints where"); err != nil {
		return nil, err
	}
	if _, err := checkFormat(tx.shared); err != nil {
		return nil, err
	}
	if tx.lock, err = Lock(ctx, tx.Git.Common); err != nil {
		return nil, err
	}
	if err := tx.Git.SweepLocks(); err != nil {
		tx.End()
		return nil, err
	}
	return tx, nil
}

// borrowNothing gives a writer the objects of s alone, since it mirrors the owner's.
func (tx *Tx) borrowNothing(s *Store) {
	tx.Objects = s.Objects
	if s.follows() {
		tx.Known = s.Objects
	}
}

// ChangeOwner lets a writer go on in s, which is the same store as opened for an owner
// that has gained, lost or replaced its repository.
func (tx *Tx) ChangeOwner(ctx context.Context, s *Store) {
	inUse, held := tx.Vault, tx.lock
	tx.Store = s.Read(ctx).Store
	tx.Vault, tx.lock = inUse, held
	tx.borrowNothing(s)
}

// Lock holds off the writers of the store in a git folder, whatever state it is in.
func Lock(ctx context.Context, git *fsguard.Store) (*fsguard.Lock, error) {
	return git.Sub(stateFolder).Lock(ctx, lockFile, lockWait)
}

// Writing reports whether this is the store of a transaction that holds the lock.
func (s *Store) Writing() bool { return s.lock != nil }

// End drops the records that were not synced. What was promised is durable by
// now, so there is nothing left to report.
func (tx *Tx) End() {
	tx.CloseLogs()
	if tx.lock != nil {
		_ = tx.lock.Unlock()
		tx.lock = nil
	}
}

// CloseLogs lets go of the ledgers' files. No [Log] may be used after it.
func (tx *Tx) CloseLogs() {
	for _, l := range tx.logs {
		l.close()
	}
	clear(tx.logs)
}

// DiskTime returns the filesystem's idea of now, in nanoseconds. File times are
// compared with it, since that clock may be coarse or another machine's.
func (tx *Tx) DiskTime() (int64, error) {
	if err := tx.shared.Touch(lockFile); err != nil {
		return 0, err
	}
	st, err := tx.shared.Info(lockFile)
	return st.Ctime, err
}
