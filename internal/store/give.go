package store

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// give copies objects to the owner, and shields them from git gc until publish has
// written what names them.
func (tx *Tx) give(ctx context.Context, objects pack.Set, publish func() error) error {
	if len(objects) == 0 {
		return publish()
	}
	if err := tx.Objects.CopyTo(ctx, tx.Owned, objects, publish); err != nil {
		return err
	}
	_ = tx.Owned.Tidy(ctx) // the next gift tries again
	return nil
}

// GiveIndex calls publish once the owner has what an index names, as far as the
// store does: git gc may have pruned what was staged long ago. saved is the
// checkpoint that the index is for.
func (tx *Tx) GiveIndex(ctx context.Context, index gitindex.File, saved *stage.Snapshot, publish func() error) error {
	if tx.Owned.SHA256() {
		if err := tx.giveStaged(saved); err != nil {
			return err
		}
	}
	if !tx.follows() {
		return publish()
	}
	ids, err := index.Objects()
	if err != nil {
		return err
	}
	lacking, _ := tx.Owned.Lacking(ids) // in doubt, give it
	ids = slices.DeleteFunc(ids, func(id pack.ID) bool { return !lacking[id] || tx.lacks(id) })
	objects, err := tx.Reach(ctx, ids, nil)
	if err != nil {
		return err
	}
	return tx.give(ctx, objects, publish)
}

// giveStaged writes back the staged blobs that a SHA-256 repository has pruned.
func (tx *Tx) giveStaged(saved *stage.Snapshot) error {
	staged, err := saved.Staged()
	for _, e := range staged {
		if has, _ := tx.Owned.Has(plumbing.NewHash(e.Name)); has { // in doubt, give it
			continue
		}
		blob, size, err := tx.Objects.OpenBlob(e.ID)
		if err == nil {
			err = errors.Join(tx.Owned.WriteLoose(size, blob), blob.Close())
		}
		if err != nil {
			return err
		}
	}
	return err
}

// GiveCommit calls publish once the owner has a commit and its history, down to a
// parent that it is known to have, if there is one.
func (tx *Tx) GiveCommit(ctx context.Context, id, parent pack.ID, publish func() error) error {
	if !tx.apart() {
		return publish()
	}
	if has, err := tx.Owned.Has(id); err != nil {
		return err
	} else if has {
		return publish()
	}
	if !tx.follows() {
		return errs.New(errs.Precondition, "git no longer has the commit %s, and the store keeps no SHA-256 history", history.Short(id.String())).
			WithHint("fetch it, or bring back the files alone by a rewind with TravelOptions.FilesOnly")
	}
	objects, err := tx.whole(ctx, []pack.ID{id}, parent)
	if err != nil {
		return err
	}
	if parent.IsZero() {
		err = tx.omitOwned(ctx, objects)
	} else {
		err = tx.omitReached(ctx, objects, []pack.ID{parent}, []pack.ID{parent})
	}
	if err != nil {
		return err
	}
	return tx.give(ctx, objects, publish)
}

// whole returns what the owner's repository needs to hold the tips soundly.
func (tx *Tx) whole(ctx context.Context, tips []pack.ID, boundary ...pack.ID) (pack.Set, error) {
	shallow, err := tx.Owner.Shallow()
	if err != nil {
		return nil, err
	}
	walk := pack.Walk{Tips: tips, Shallow: append(shallow, boundary...)}
	if partial, err := tx.Owner.Partial(); err != nil {
		return nil, err
	} else if partial {
		walk.Missing = func(pack.ID, plumbing.ObjectType) {}
	}
	objects, err := tx.Objects.Reachable(ctx, walk)
	if errors.Is(err, errs.Corrupt) {
		return nil, errs.New(errs.Precondition, "neither the store nor the repository has the whole history of these commits: %w", err).
			WithHint("fetch it, as with `git fetch --unshallow`; `sprawlctl verify` names any damage")
	}
	return objects, err
}

// omitOwned removes from objects those that the owner's refs keep. Any other that
// the owner has may be pruned before a ref names it.
func (tx *Tx) omitOwned(ctx context.Context, objects pack.Set) error {
	refs, err := tx.Owner.Refs("refs/")
	if err != nil {
		return err
	}
	return tx.omitReached(ctx, objects, owner.Tips(refs), nil)
}

func (tx *Tx) omitReached(ctx context.Context, objects pack.Set, tips, boundary []pack.ID) error {
	reached, err := tx.Reach(ctx, tips, boundary)
	maps.DeleteFunc(objects, func(id pack.ID, _ plumbing.ObjectType) (has bool) {
		if reached.Has(id) {
			has, _ = tx.Owned.Has(id) // in doubt, it is copied
		}
		return has
	})
	return err
}
