// Package store keeps checkpoints: their objects and pins in a git folder, and
// beside those each workspace's ledger and content store. It needs no work tree.
//
// All writers of a store take turns under one lock, so any temporary or git lock
// of ours that a writer finds belongs to the dead. Readers take none.
package store

import (
	"context"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

const (
	stateFolder     = "sprawling"
	worktreesFolder = "worktrees"
	lockFile        = "lock"
	// lockWait outlasts another writer's first checkpoint of a large tree.
	lockWait = 2 * time.Minute
)

// A Store is safe for concurrent use.
type Store struct {
	Git     *owner.GitDir
	Objects *pack.Store
	shared  *fsguard.Store
	now     func() time.Time
}

// Open returns the store in a git folder. now is the time of its records.
func Open(git *owner.GitDir, now func() time.Time) *Store {
	shared := git.Common.Sub(stateFolder)
	return &Store{git.Main(), pack.Open(git.Objects, shared), shared, now}
}

// Close releases the objects.
func (s *Store) Close() error { return s.Objects.Close() }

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
	lock   *fsguard.Lock
	logs   map[string]*Log
	saved  bool  // objects or pins were added
	stored int64 // bytes put in content stores
}

// Read starts a transaction that takes no lock and writes nothing.
func (s *Store) Read(ctx context.Context) *Tx {
	return &Tx{Store: &Store{s.Git.In(ctx), s.Objects, s.shared.In(ctx), s.now}, logs: map[string]*Log{}}
}

// Write waits its turn among writers, and sweeps the git locks of the dead.
func (s *Store) Write(ctx context.Context) (tx *Tx, err error) {
	tx = s.Read(ctx)
	if _, err := checkFormat(tx.shared); err != nil {
		return nil, err
	}
	if tx.lock, err = tx.shared.Lock(ctx, lockFile, lockWait); err != nil {
		return nil, err
	}
	if err := tx.Git.SweepLocks(); err != nil {
		tx.End()
		return nil, err
	}
	return tx, nil
}

// Writing reports whether the transaction holds the lock.
func (tx *Tx) Writing() bool { return tx.lock != nil }

// End drops the records that were not synced. What was promised is durable by
// now, so there is nothing left to report.
func (tx *Tx) End() {
	for _, l := range tx.logs {
		l.close()
	}
	if tx.lock != nil {
		_ = tx.lock.Unlock()
	}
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
