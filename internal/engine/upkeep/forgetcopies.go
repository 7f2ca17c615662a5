package upkeep

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/repocopy"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// copiesIn returns the repository copies of all the store's workspaces.
func copiesIn(tx *store.Tx) repocopy.Copies {
	return repocopy.Copies{Vault: tx.Vault, Private: tx.Private}
}

// pathOfObject returns a function that gives the path of which a git object is a purged
// version, or "".
func (w *rewriter) pathOfObject() func(pack.ID) fsguard.Address {
	names, empty := w.vaultNames(), pack.Hash(plumbing.BlobObject, nil).String()
	keys := w.purged(func(v history.Version) pack.ID {
		if v.Blob == empty {
			return pack.ID{}
		}
		return plumbing.NewHash(v.Key)
	})
	return func(id pack.ID) fsguard.Address { return cmp.Or(names[w.Vault.Name(id)], keys[id]) }
}

// findPruned has [rewriter.withoutCopies] look at the copies of the owner's repository.
// Those of any other may be all that is left of it, so only a prune drops them.
func (w *rewriter) findPruned(ctx context.Context) {
	w.pruned = func(repocopy.Record) []pack.ID { return nil }
	if w.Owner != nil {
		pruned := copiesIn(w.Tx).Pruned(w.Owner.Common, w.Owned)
		w.pruned = func(r repocopy.Record) []pack.ID { return pruned(ctx, r) }
	}
}

// withoutCopies returns the records without each copy that has a purged version which git
// has pruned, or nil if none has.
func (w *rewriter) withoutCopies(records []repocopy.Record) (left []repocopy.Record) {
	for i, r := range records {
		ids := w.pruned(r)
		if len(ids) == 0 {
			continue
		}
		pathOf := w.pathOfObject()
		if slices.ContainsFunc(ids, func(id pack.ID) bool { return pathOf(id) != "" }) {
			left = slices.Clone(records) // only one record is of that repository
			left[i].Copy, left[i].Reason = "", stage.Forgotten
		}
	}
	return left
}

// remainsInCopies finds the purged versions among the objects of the repository copies.
// It says nothing of a path that has other remnants, which have to go first.
func (w *rewriter) remainsInCopies(ctx context.Context, others []Remnant) (left []Remnant, _ error) {
	pathOf := w.pathOfObject()
	err := copiesIn(w.Tx).EachObject(ctx, func(id pack.ID) {
		path := pathOf(id)
		if path != "" && !slices.ContainsFunc(others, func(r Remnant) bool { return r.Path == path }) {
			left = append(left, Remnant{path, "the saved copy of a .git has a version of it",
				"forget again; if it stays, rid that repository of it, then run `sprawlctl checkpoint`, and `sprawlctl prune` to drop the checkpoints before"})
		}
	})
	if err == nil && len(left) > 0 {
		err = repocopy.DropCache(w.own.Cache())
	}
	return ordered(left), err
}
