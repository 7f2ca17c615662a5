package repo

import (
	"context"
	"io/fs"

	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
)

type (
	// A Summary is what the ledger says about a checkpoint.
	Summary = engine.Summary
	// A Checkpoint is a summary with the paths concerned.
	Checkpoint = engine.Checkpoint
	// A Grade says how much of its scope a checkpoint can give back.
	Grade = history.Grade
	// A Comparison names two states of the workspace.
	Comparison = engine.Comparison
	// A Change is what happened to one file or link.
	Change = engine.Change
	// A Patch is a change with its unified diff.
	Patch = engine.Patch
	// Refusals is what the strict policy would refuse a capture for.
	Refusals = engine.Refusals
)

// The grades.
const (
	Complete    = history.Complete
	Partial     = history.Partial     // see the reasons
	Unavailable = history.Unavailable // its objects or manifest are gone
)

// ErrPruned is in the chain of the [errs.Precondition] with which a lookup of a
// pruned checkpoint fails.
const ErrPruned = history.ErrPruned

// Show returns the checkpoint whose id is, or alone starts with, id. An
// unavailable one lists no paths.
func (r *Repo) Show(ctx context.Context, id string) (*Checkpoint, error) {
	return engine.Read(ctx, r.workspace(), id, (*engine.Tx).Show)
}

// Changes lists the files that differ, in byte order. A file that the later
// state leaves out is not called deleted, and a rename keeps the content.
func (r *Repo) Changes(ctx context.Context, c Comparison) ([]Change, error) {
	return engine.In(ctx, r.workspace().View, func(tx *engine.Tx) ([]Change, error) { return tx.Changes(ctx, c) })
}

// Diff calls each with the patch of every file that [Repo.Changes] would list.
func (r *Repo) Diff(ctx context.Context, c Comparison, each func(Patch) error) error {
	return r.workspace().View(ctx, func(tx *engine.Tx) error { return tx.Diff(ctx, c, false, each) })
}

// DiffBinary is [Repo.Diff] with the content of binary and very large files in
// git's binary format, for `git apply`.
func (r *Repo) DiffBinary(ctx context.Context, c Comparison, each func(Patch) error) error {
	return r.workspace().View(ctx, func(tx *engine.Tx) error { return tx.Diff(ctx, c, true, each) })
}

// FS returns the files, folders and links that a checkpoint holds, until r is
// closed. It is an [fs.ReadLinkFS], and follows links that stay inside it.
func (r *Repo) FS(ctx context.Context, id string) (fs.FS, error) {
	return engine.Read(ctx, r.workspace(), id, (*engine.Tx).FS)
}

// Storer gives go-git the objects and refs of the store, to read until r is closed.
// A checkpoint's id is that of its commit.
func (r *Repo) Storer(ctx context.Context) (storer.Storer, error) {
	return engine.In(ctx, r.workspace().View, func(tx *engine.Tx) (storer.Storer, error) { return tx.Store.Storer(), nil })
}

// ScanStaged reports what a strict capture of the scope would refuse. It
// writes nothing.
func (r *Repo) ScanStaged(ctx context.Context, scope stage.Scope) (Refusals, error) {
	return engine.In(ctx, r.workspace().View, func(tx *engine.Tx) (Refusals, error) { return tx.Refusals(ctx, scope) })
}

// Scan returns every secret in the files that a capture of the scope would
// read, committed or not, and then those that only the staged version of a file
// holds. Like git, it heeds GIT_INDEX_FILE. A file that cannot be read is an
// error, since it cannot be called clean.
func (r *Repo) Scan(ctx context.Context, scope stage.Scope) ([]scan.Finding, error) {
	return engine.In(ctx, r.workspace().View, func(tx *engine.Tx) ([]scan.Finding, error) { return tx.Scan(ctx, scope) })
}
