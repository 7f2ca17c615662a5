package upkeep

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// Forgotten is a forget, previewed or done.
type Forgotten struct {
	// Rewritten maps the old id of each checkpoint to its new one.
	Rewritten map[string]string `json:"rewritten"`
	// Versions counts the contents that the paths have had.
	Versions int       `json:"versions"`
	Space    Space     `json:"space,omitzero"`
	Remnants []Remnant `json:"remnants"`
}

// Forget rewrites every checkpoint that holds something in scope, frees what it
// can, and looks for what is left. In a transaction that reads, it only says
// what it would rewrite.
func Forget(ctx context.Context, tx *store.Tx, own *store.Log, scope stage.Scope, run, who string) (f *Forgotten, err error) {
	f, w := &Forgotten{Remnants: []Remnant{}}, newRewriter(tx, own, scope)
	f.Rewritten, err = w.rewriteAll(ctx, run, who)
	f.Versions = w.versions()
	if err != nil || !tx.Writing() {
		return f, err
	}
	r := &reclaimer{Tx: tx}
	f.Space, err = r.reclaim(ctx, own)
	if err == nil {
		err = w.findInGit(ctx)
	}
	if err != nil {
		return f, err
	}
	remnants, err := w.remains(ctx)
	inOwner, ownerErr := w.remainsByKey()
	inVault, vaultErr := w.remainsInVault(r)
	f.Remnants = append(f.Remnants, slices.Concat(remnants, inOwner, inVault)...)
	inCopies, copiesErr := w.remainsInCopies(ctx, f.Remnants)
	f.Remnants = append(f.Remnants, inCopies...)
	return f, cmp.Or(err, ownerErr, vaultErr, copiesErr)
}

// versions counts once a content that was private only for a time.
func (w *rewriter) versions() (n int) {
	for v := range w.found {
		if !w.found[history.Version{Path: v.Path, Blob: w.Vault.Name(plumbing.NewHash(v.Blob)).String(), Private: true}] {
			n++
		}
	}
	return n
}

// A replacement is a checkpoint as it will be.
type replacement struct {
	old      *checkpoint
	id, tree pack.ID
	amended
}

func (w *rewriter) rewriteAll(ctx context.Context, run, who string) (map[string]string, error) {
	all, err := readCatalogs(ctx, w.Tx, w.own)
	if err != nil {
		return nil, err
	}
	if w.Writing() {
		w.batch = w.Objects.NewBatch()
		defer w.batch.Close()
	}
	if err := w.readOwned(ctx); err != nil {
		return nil, err
	}
	if err := w.recall(all); err != nil {
		return nil, err
	}
	recalled := maps.Clone(w.found)
	w.findPruned(ctx)
	ids, replaced := map[string]string{}, map[*catalog][]replacement{}
	for _, b := range all {
		if replaced[b], err = w.rewriteCatalog(ctx, b); err != nil {
			return nil, err
		}
		for _, r := range replaced[b] {
			ids[r.old.ID] = r.id.String()
		}
	}
	if err := w.noteKeys(); err != nil {
		return nil, err
	}
	fresh := slices.SortedFunc(maps.Keys(w.found), func(a, b history.Version) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Blob, b.Blob))
	})
	fresh = slices.DeleteFunc(fresh, func(v history.Version) bool { return recalled[v] })
	if err := w.checkKnown(); err != nil || !w.Writing() || len(ids) == 0 {
		return ids, err
	}

	// What is purged goes on record before any rewrite does.
	return ids, w.own.Save(ctx, store.Save{Batch: w.batch, Pins: w.pins, Record: func() error {
		for chunk := range slices.Chunk(fresh, perRecord) {
			if _, err := w.own.Add(run, who, history.Forgotten{Versions: chunk}); err != nil {
				return err
			}
		}
		err := w.own.Sync()
		for i := 0; i < len(all) && err == nil; i++ {
			err = all[i].replace(replaced[all[i]])
		}
		return err
	}})
}

// readOwned finds what the owner's refs reach.
func (w *rewriter) readOwned(ctx context.Context) error {
	roots, err := w.Roots()
	if err := cmp.Or(err, w.Mirror(ctx)); err != nil {
		return err
	}
	_, owners := splitRefs(roots.Refs)
	w.owned, err = w.Reach(ctx, owner.Tips(owners), nil)
	return err
}

func (w *rewriter) rewriteCatalog(ctx context.Context, b *catalog) (replaced []replacement, err error) {
	if _, forking, err := b.Get(history.ForkKey); err != nil {
		return nil, err
	} else if forking {
		return nil, errs.New(errs.Busy, "a fork is being made").WithHint("try again once it has ended; `sprawlctl checkpoint` in its source settles one that crashed")
	}
	clear(w.manifests) // each catalog has a content store of its own
	w.forgetter = stage.NewForgetter(w.scope, w.owned.Has)
	for _, c := range b.checkpoints {
		r, changed, err := w.rewrite(b, c)
		if errors.Is(err, errs.NotFound) || errors.Is(err, errs.Corrupt) {
			return nil, errs.New(errs.Corrupt, "cannot tell what checkpoint %s holds: %w", history.Short(c.ID), err).
				WithHint("PruneOptions.Damaged drops it; then forget again")
		} else if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if changed {
			replaced = append(replaced, r)
		}
	}
	return replaced, nil
}

// recall adds what earlier calls purged.
func (w *rewriter) recall(all catalogs) error {
	for _, b := range all {
		for earlier, err := range history.Series[history.Forgotten](b.View, history.ForgottenKey, 0) {
			if err != nil {
				return err
			}
			for _, v := range earlier.Versions {
				if w.scope.Contains(v.Path) {
					w.found[v] = true
				}
			}
		}
	}
	return nil
}

// checkKnown fails for a path of which nothing is known, lest a slip of the finger pass
// for success.
func (w *rewriter) checkKnown() error {
	known := slices.Collect(maps.Keys(w.found))
	for _, path := range w.scope {
		if !slices.ContainsFunc(known, func(v history.Version) bool { return path.Contains(v.Path) }) {
			return errs.New(errs.NotFound, "no checkpoint holds %q", path).WithHint("check the spelling; `sprawlctl show ID` lists what a checkpoint changed and left out")
		}
	}
	return nil
}

// replace durably records the new checkpoints under all keys of the old.
func (b *catalog) replace(replaced []replacement) error {
	if len(replaced) == 0 {
		return nil
	}
	for _, r := range replaced {
		if err := b.addReplacement(r); err != nil {
			return err
		}
	}
	if err := stage.DropCache(b.Cache()); err != nil {
		return err
	}
	return b.Sync()
}

func (b *catalog) addReplacement(r replacement) error {
	c, next := r.old, *r.old.Checkpoint
	next.ID, next.Tree, next.Manifest = r.id.String(), r.tree.String(), r.digest
	next.Replaces = &history.Replaced{ID: c.ID, Seq: c.Seq, Time: c.Time}
	if r.lessened {
		next.Reasons = append(next.Reasons, stage.Forgotten)
	}
	keys := append(c.keys(), history.CheckpointKey(next.ID), c.Listing(), history.RewrittenKey)
	for _, key := range []string{history.LatestKey, history.CursorKey(c.Run), history.AskedKey(c.Run)} {
		at, err := history.Get[history.Checkpoint](b.View, key)
		if err != nil {
			return err
		}
		if at != nil && b.byName[at.ID] == c {
			keys = append(keys, key)
		}
	}
	_, err := b.Add(c.Run, c.Actor, &next, keys...)
	return err
}

// purged gives a path for each purged content, by what idOf calls that.
func (w *rewriter) purged(idOf func(history.Version) pack.ID) map[pack.ID]fsguard.Address {
	paths := map[pack.ID]fsguard.Address{}
	for v := range w.found {
		id := idOf(v)
		paths[id] = min(cmp.Or(paths[id], v.Path), v.Path)
	}
	return paths
}

// blobs returns the content that was purged. An empty file has none.
func (w *rewriter) blobs() map[pack.ID]fsguard.Address {
	blobs := w.purged(func(v history.Version) pack.ID { return plumbing.NewHash(v.Blob) })
	delete(blobs, pack.Hash(plumbing.BlobObject, nil))
	return blobs
}
