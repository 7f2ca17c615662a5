package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/repocopy"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/stage"
)

// Copies returns the workspace's repository copies.
func (tx *Tx) Copies() repocopy.Copies {
	return repocopy.Copies{
		Root: tx.Owner.Root(), Vault: tx.Store.Vault, Cache: tx.Log.Cache(), Private: tx.Store.Private, Objects: tx.Store.Objects,
		Mirror: tx.Store.Mirrored(),
	}
}

// MainCopies returns the copies of .git in the main worktree's latest checkpoints, those of
// one run newest first. It looks back only so far that the cost does not grow with history.
func (tx *Tx) MainCopies(ctx context.Context) (copies []stage.RepositoryCopy) {
	const most = 50
	log, err := tx.Store.Log(ctx, "")
	if err != nil {
		return nil
	}
	seen := 0
	_, _ = lastWith(log, func(s *stage.Snapshot) bool { // what cannot be read has no copy to give
		seen++
		r := s.Manifest.Repository("")
		if r.Copy != "" && !slices.Contains(copies, r) {
			copies = append(copies, r)
		}
		return seen >= most
	})
	return copies
}

// copyRepositories gives a capture the record of each .git, and returns the bytes that
// this added. Without a budget it only looks.
func (tx *Tx) copyRepositories(ctx context.Context, r *stage.Result, now int64, budget *stage.Budget) (int64, error) {
	previous, previousErr := tx.Previous()
	nested, nestedErr := r.Nested()
	on, err := tx.UsesVault()
	if err := errors.Join(previousErr, nestedErr, err); err != nil {
		return 0, err
	}
	copies := tx.Copies()
	if !on {
		copies.Vault = nil
	}
	req := repocopy.Request{
		Nested: slices.Collect(maps.Keys(nested)), Previous: previous.Snapshot.Manifest.Repositories,
		Now: now, GitStore: tx.Store.Kind == store.Git, ReadOnly: budget == nil,
	}
	if budget != nil {
		req.Room, req.Settle = budget.Bytes, tx.Log.SyncFound
	}
	result := copies.Capture(fsguard.AlwaysOrdered(ctx), req)
	r.Manifest.Repositories = result.Records
	if result.Trouble != nil && ctx.Err() == nil && !slices.Equal(result.Records, req.Previous) {
		tx.workspace.placing.say(fmt.Sprintf("a .git is not saved, because %v", result.Trouble))
	}
	return result.Added, ctx.Err()
}

// ChangeRepository calls change, which makes or removes the workspace's own .git, and
// goes on with the owner as it is then. It returns the new Root.
func (tx *Tx) ChangeRepository(ctx context.Context, change func() error) (*fsguard.Root, error) {
	root, failed := tx.changeFolder(ctx, change)
	ctx = context.WithoutCancel(ctx) // the step has yet to be closed
	s, err := tx.workspace.open(ctx, tx.Owner, tx.place.entry)
	if err == nil {
		tx.Store.ChangeOwner(ctx, s)
		err = tx.ReadHead()
	}
	if err == nil {
		err = tx.follow(ctx)
	}
	return root, errors.Join(failed, err)
}
