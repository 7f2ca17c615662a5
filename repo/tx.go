package repo

import (
	"context"

	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/stage"
)

// A Tx is a transaction: one consistent view of the ledger and, in
// [Repo.Update], the sole right to add to it. It is for one goroutine.
type Tx struct {
	session
	s      *workspace.Session
	strict bool

	previous *Saved // the workspace's last checkpoint, once looked up
	pinned   bool
	stored   int64 // bytes put in the content store
}

type session = workspace.Handle[workspace.Session]

// View calls f with a transaction that only reads. It waits for no writer.
func (r *Repo) View(ctx context.Context, f func(*Tx) error) error {
	s, err := workspace.Of(r).Read(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	return f(&Tx{session: workspace.Hold(s), s: s, strict: !r.lenient})
}

// Update calls f while no other sprawl writer runs in the repository. If f
// succeeds, what it recorded is durable before Update returns.
func (r *Repo) Update(ctx context.Context, f func(*Tx) error) error {
	s, err := workspace.Of(r).Write(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	tx := &Tx{session: workspace.Hold(s), s: s, strict: !r.lenient}
	if err := f(tx); err != nil {
		return err
	}
	if err := s.Sync(); err != nil {
		return err
	}
	if tx.pinned {
		// The work is acknowledged whatever comes of this; the next writer retries.
		_ = s.Tidy(ctx, tx.stored)
	}
	return nil
}

// Strict reports whether the strict policy applies.
func (tx *Tx) Strict() bool { return tx.strict }

// Look captures the scope as it is now without storing or refusing anything.
// The content of a file that changed is only on disk.
func (tx *Tx) Look(ctx context.Context, scope stage.Scope) (*stage.Snapshot, error) {
	result, err := tx.look(ctx, stage.Request{Scope: scope})
	if err != nil {
		return nil, err
	}
	return result.Snapshot, nil
}

func (tx *Tx) look(ctx context.Context, req stage.Request) (*stage.Result, error) {
	previous, err := tx.Previous()
	if err != nil {
		return nil, err
	}
	req.Previous, req.SkipTemporary = previous.Snapshot, tx.strict || req.Strict
	result, err := stage.Capture(ctx, tx, req)
	if err == nil {
		result.Close()
	}
	return result, err
}
