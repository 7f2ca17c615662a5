package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// gitCacheFile, in a workspace's cache, has the stamps of git's files.
const gitCacheFile = "git"

// A stateVault is the vault as git state sees it. With no batch it only names.
type stateVault struct {
	*vault.Vault
	batch *vault.Batch
}

func (v stateVault) PutBytes(data []byte) (pack.ID, error) {
	if v.batch == nil {
		return v.Name(pack.Hash(plumbing.BlobObject, data)), v.Trouble()
	}
	return v.batch.PutBytes(data)
}

// lookAtGit completes a capture that only looks.
func (tx *Tx) lookAtGit(ctx context.Context) func(*stage.Result) error {
	return func(r *stage.Result) error {
		_, err := tx.recordGit(ctx, r, 0, nil)
		if err == nil {
			_, err = tx.copyRepositories(ctx, r, 0, nil)
		}
		return err
	}
}

// saveGit completes the draft's capture. No rescue is worth copying a history that
// the budget has no room for.
func (d *Draft) saveGit(ctx context.Context, r *stage.Result, now int64, budget *stage.Budget) (err error) {
	d.gitCache, err = d.tx.recordGit(ctx, r, now, d.private)
	if err == nil && budget == nil {
		budget, err = d.tx.budget(false, 0)
	}
	if err == nil {
		d.copied, err = d.tx.copyRepositories(ctx, r, now, budget)
	}
	if err != nil {
		return err
	}
	return d.keepTips(ctx, r)
}

// recordGit gives a capture the state of its repositories. It returns what the cache
// file should hold once the capture is saved, or nil if that is what it holds.
func (tx *Tx) recordGit(ctx context.Context, r *stage.Result, now int64, batch *vault.Batch) (cache []byte, err error) {
	previous, err := tx.Previous()
	if err != nil {
		return nil, err
	}
	nested, err := r.Nested()
	if err != nil {
		return nil, err
	}
	req := gitstate.Request{
		Root: tx.Owner.Root(), Nested: slices.Collect(maps.Keys(nested)), Scanner: tx.Scanner, Now: now,
		GitStore: tx.Store.Kind == store.Git,
		Previous: previous.Snapshot.Manifest.Git,
		Load:     func(string) ([]byte, error) { return previous.Snapshot.GitState() },
		Pooled: func(objects *fsguard.Store) *fsguard.Store {
			_, pool := tx.Copies().Pooled(ctx, previous.Snapshot.Manifest.Repositories, objects)
			return pool
		},
	}
	on, err := tx.UsesVault()
	if err != nil {
		return nil, err
	}
	if on {
		req.Vault, req.VaultID = stateVault{tx.Store.Vault, batch}, tx.Store.Vault.Identity()
	}
	req.Cache, _ = tx.Log.Cache().ReadFile(gitCacheFile) // only a cache
	state, err := gitstate.Capture(ctx, req)
	if state.Digest != req.Previous {
		r.SetGitState(state.Data)
	}
	return state.Cache, err
}

// keepTips has the draft keep the objects that the state of the workspace's own
// repository names.
func (d *Draft) keepTips(ctx context.Context, r *stage.Result) error {
	tx, previous := d.tx, d.previous.Snapshot.Manifest
	if tx.Store.Owner == nil || tx.Store.Owner.SHA256 {
		return nil
	}
	held := plumbing.NewHash(previous.Kept)
	if has, _ := tx.Store.Objects.Has(held); !has {
		held = pack.ID{} // it stayed behind when a bundle was made
	}
	if r.Manifest.Git == previous.Git && (previous.Kept == "" || !held.IsZero()) {
		r.Manifest.Kept = previous.Kept
		return nil
	}
	state, err := plan.GitState(r.Snapshot)
	if err != nil || state[""] == nil {
		return nil // nothing can be moved back by a state that cannot be read
	}
	// The checkpoint's parent needs no other keeper.
	tips := slices.DeleteFunc(plan.IDs(state[""].Tips()), func(id pack.ID) bool { return id == tx.Head.Commit })
	keeper, err := tx.Store.Keep(ctx, d.batch, tips, held)
	if !keeper.IsZero() {
		r.Manifest.Kept = keeper.String()
	}
	if keeper != held {
		d.keeper = keeper
	}
	return err
}
