package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

// followedFile, in a workspace's cache, has HEAD and the stamps of the index and
// the packs as of the last mirror.
const followedFile = "followed"

// apart reports whether the owner's objects lie in another repository.
func (s *Store) apart() bool { return s.Kind == Home && s.Owner != nil }

// follows reports whether the store mirrors them, as it can SHA-1 ones.
func (s *Store) follows() bool { return s.apart() && !s.Owner.SHA256 }

// Mirrored returns the folder that has the owner's objects under git's names, or nil.
func (s *Store) Mirrored() *fsguard.Store {
	if !s.follows() {
		return nil
	}
	return s.Git.Objects
}

// Follow makes sure that a writer's store holds all that a worktree's HEAD and
// index name. Both must have been read before.
func (l *Log) Follow(ctx context.Context, worktree *owner.GitDir, head pack.ID) error {
	if !l.tx.follows() || !l.tx.Writing() {
		return nil
	}
	index, err := worktree.IndexStat()
	if err != nil {
		return err
	}
	packs, err := worktree.Objects.Info("pack") // git gc changes nothing else
	if err != nil {
		return err
	}
	now := fmt.Appendln(nil, head, index.Inode, index.Size, index.Mtime, index.Ctime, packs.Mtime)
	last, _ := l.Cache().ReadFile(followedFile)
	// A git gc that is run in the store drops whatever no pin reaches.
	if bytes.Equal(last, now) && (head.IsZero() || !l.tx.lacks(head)) {
		return nil
	}
	// Where times are whole seconds, the next index may have this one's stamp.
	if index.Mtime%int64(time.Second) == 0 && !index.SettledAt(time.Now().UnixNano()) {
		now = nil
	}
	if err := l.tx.Mirror(ctx); err != nil {
		return err
	}
	return l.Cache().WriteCache(followedFile, now)
}

// Mirror gives a writer's home store every object that its owner has.
func (tx *Tx) Mirror(ctx context.Context) (err error) {
	if !tx.follows() || !tx.Writing() {
		return nil
	}
	if tx.stale, err = tx.Objects.Mirror(ctx, tx.Owned); err != nil {
		return err
	}
	partial, err := tx.Git.Partial()
	if partial {
		err = tx.Git.Promise()
	}
	return cmp.Or(err, tx.mirrorShallow())
}

// mirrorShallow cuts the store's history where the owner's is cut. An earlier cut
// stays until the parents have come.
func (tx *Tx) mirrorShallow() error {
	was, err := tx.Git.Shallow()
	if err != nil {
		return err
	}
	cuts, err := tx.Owner.Shallow()
	if err != nil {
		return err
	}
	for _, id := range was {
		if c, err := tx.Objects.Commit(id); err != nil || slices.ContainsFunc(c.Parents, tx.lacks) {
			cuts = append(cuts, id)
		}
	}
	plumbing.HashesSort(cuts)
	if cuts = slices.Compact(cuts); slices.Equal(cuts, was) {
		return nil
	}
	return tx.Git.SetShallow(cuts)
}

func (tx *Tx) lacks(id pack.ID) bool {
	has, _ := tx.Objects.Has(id) // in doubt, the cut stays
	return !has
}

// Release lets go of the mirrored objects that neither the owner nor a pin has.
func (tx *Tx) Release(ctx context.Context) error {
	if tx.Kind != Home {
		return nil
	}
	var mirrored *pack.Store
	if tx.follows() {
		mirrored = tx.Owned
	}
	return tx.Objects.Release(ctx, mirrored, func() (func(pack.ID) bool, error) {
		pins, err := tx.Git.Refs(history.Pins)
		if err != nil {
			return nil, err
		}
		pinned, err := tx.Reach(ctx, owner.Tips(pins), nil)
		return pinned.Has, err
	})
}

// Reach is [pack.Store.Reachable] for a repository that may lack objects, as a
// partial clone does and an old reflog entry may.
func (tx *Tx) Reach(ctx context.Context, tips, boundary []pack.ID) (pack.Set, error) {
	shallow, err := tx.Git.Shallow()
	if err != nil {
		return nil, err
	}
	return tx.Objects.Reachable(ctx, pack.Walk{
		Tips: slices.DeleteFunc(slices.Clone(tips), pack.ID.IsZero), Shallow: append(shallow, boundary...),
		Missing: func(pack.ID, plumbing.ObjectType) {},
	})
}

// Roots are those of the store's repository and of the owner's.
func (tx *Tx) Roots() (owner.Roots, error) {
	roots, err := tx.Git.Roots()
	if err != nil || !tx.follows() {
		return roots, err
	}
	owners, err := tx.Owner.Roots()
	owners.Refs = append(owners.Refs, roots.Refs...)
	return owners, err
}
