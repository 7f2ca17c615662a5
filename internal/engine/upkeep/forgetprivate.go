package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// goneWithPrivate notes a snapshot's private versions in the scope, and adds to what
// goes from its tree the paths that have no others.
func (w *rewriter) goneWithPrivate(s *stage.Snapshot, fromTree []stage.Exclusion) ([]stage.Exclusion, error) {
	files, err := s.Private()
	gone := slices.Clone(fromTree)
	for _, f := range files {
		i := slices.IndexFunc(w.scope, func(top fsguard.Address) bool { return top.Contains(f.Path) })
		if i < 0 {
			continue
		}
		w.found[history.Version{Path: f.Path, Blob: f.To.ID.String(), Private: true}] = true
		if !slices.ContainsFunc(gone, func(x stage.Exclusion) bool { return x.Path.Contains(f.Path) }) {
			gone = append(gone, stage.Exclusion{Path: w.scope[i], Reason: stage.Forgotten, Folder: w.scope[i] != f.Path})
		}
	}
	return gone, err
}

// vaultNames returns what the vault calls, or would call, each purged content. An
// empty file has none.
func (w *rewriter) vaultNames() map[vault.Name]fsguard.Address {
	names := w.purged(func(v history.Version) pack.ID {
		if v.Private {
			return plumbing.NewHash(v.Blob)
		}
		return w.Vault.Name(plumbing.NewHash(v.Blob))
	})
	delete(names, w.Vault.Name(pack.Hash(plumbing.BlobObject, nil)))
	return names
}

// findInGit adds the blobs that have the bytes of a private version, as one that was
// staged does. Their ids would confirm a guess, so they are never recorded.
func (w *rewriter) findInGit(ctx context.Context) error {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(w.found)), func(v history.Version) bool { return v.Private }) {
		return nil
	}
	roots, err := w.Roots()
	if err != nil {
		return err
	}
	loose, err := w.Objects.Loose()
	if err != nil {
		return err
	}
	objects, err := w.Reach(ctx, slices.Concat(roots.Staged, roots.Logged, loose, owner.Tips(roots.Refs)), nil)
	names := w.vaultNames()
	for id := range objects {
		if path := names[w.Vault.Name(id)]; path != "" {
			w.found[history.Version{Path: path, Blob: id.String()}] = true
		}
	}
	return err
}

// remainsInVault says what keeps each purged version that the vault still has.
func (w *rewriter) remainsInVault(r *reclaimer) (left []Remnant, _ error) {
	if r.unswept != nil {
		for v := range w.found {
			if v.Private {
				left = append(left, Remnant{v.Path, r.unswept.Error(), cmp.Or(errs.HintOf(r.unswept), "run `sprawlctl verify`")})
			}
		}
		return ordered(left), nil
	}
	for name, path := range w.vaultNames() {
		folder, err := w.Vault.Holder(name)
		switch {
		case err != nil:
			return nil, err
		case folder == "":
		case !w.Vault.Has(name):
			left = append(left, Remnant{path, "the vault has a version of it under another key", "name that key in SPRAWL_KEY_FILE, or remove all that it wrote with `rm -r " + Quote(folder) + "`"})
		default:
			left = append(left, copied(path, r.inVault[name]))
		}
	}
	return ordered(left), nil
}

// HoldsPrivate reports whether a checkpoint of the store has a private file at or
// below path.
func HoldsPrivate(ctx context.Context, s *store.Store, path fsguard.Address) (bool, error) {
	r := &reclaimer{Tx: s.Read(ctx)}
	defer r.End()
	own, err := r.Log(ctx, "")
	if err == nil {
		r.all, err = readCatalogs(ctx, r.Tx, own)
	}
	if err != nil {
		return false, err
	}
	held := false
	err = r.eachInVault(ctx, func(v Vaulted) { held = held || path.Contains(v.Path) })
	return held, err
}

// copied is the remnant of a path whose bytes checkpoints have under another name.
func copied(path, other fsguard.Address) Remnant {
	return Remnant{path, fmt.Sprintf("checkpoints have the same bytes as %q", other), "run `sprawlctl forget -- " + Quote(other) + "`"}
}
