package engine

import (
	"context"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/stage"
)

// Planner returns what plans a restore over live, a capture of the workspace.
func (tx *Tx) Planner(live *stage.Snapshot) (*plan.Planner, error) {
	moved, err := tx.Root.Moved()
	return &plan.Planner{
		Root: tx.Root, Folder: tx, Live: live, Store: tx.Store, Dir: tx.Owner.Dir(), Head: tx.Head, Now: tx.Now(), Vault: stateVault{Vault: tx.Store.Vault},
		Strict: tx.strict(), Swapped: moved || tx.swapped,
		MaxChanges: tx.Limits.PreviewChanges, MaxConflicts: tx.Limits.PreviewConflicts,
	}, err
}

// Path returns the workspace's folder, which may be gone.
func (tx *Tx) Path() string { return tx.Owner.Root() }

// Wrote spares the next checkpoint the reading of those files.
func (tx *Tx) Wrote(files map[fsguard.Address]stage.Written) { tx.written = files }

// RestoreFiles brings files back from a checkpoint, outside any step. What it
// replaces is saved first, in a checkpoint of the default run.
func (tx *Tx) RestoreFiles(ctx context.Context, id string, files plan.Files) (preview plan.Preview, err error) {
	target, err := tx.Load(id)
	if err != nil {
		return preview, err
	}
	present, err := tx.Draft(ctx, Request{Scope: files.Paths}, Purpose{Auto: true, Rescue: true})
	if err != nil {
		return preview, err
	}
	defer present.Close()
	planner, err := tx.Planner(present.Snapshot)
	if err != nil {
		return preview, err
	}
	p, err := planner.Files(ctx, target.Snapshot, files)
	if err != nil {
		return preview, err
	}
	if (files.Replace || p.Overwrites()) && p.Err() == nil {
		if _, err := present.Pin(ctx); err != nil {
			return p.Preview, err
		}
		if err := tx.Log.Sync(); err != nil {
			return p.Preview, err
		}
	}
	err = p.Apply(ctx) // which may change the preview
	return p.Preview, err
}
