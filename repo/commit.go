package repo

import (
	"context"

	"github.com/sprawlctl/sprawl/internal/engine"
)

type (
	// A LandRequest asks for a commit on the owner's branch.
	LandRequest = engine.LandRequest
	// Landed is a commit on the owner's branch.
	Landed = engine.Landed
)

// Land commits the scope to the current branch as `git add -A <scope> && git
// commit` would, but runs no hook and no filter. It refuses a secret, a changed
// path under a filter, an index that it cannot rewrite without loss, a merge or
// rebase in progress, and a commit that would change nothing.
func (r *Repo) Land(ctx context.Context, req LandRequest) (*Landed, error) {
	return engine.In(ctx, r.workspace().Update, func(tx *engine.Tx) (*Landed, error) { return tx.Land(ctx, req) })
}

// BaseCheckpoint adopts a workspace: it makes the first commit if HEAD is
// unborn, and otherwise an ordinary checkpoint.
//
// The first commit is the owner's, so it is made as [Repo.Land] would, except
// that anything already staged goes in as it is and what a capture leaves out
// stays out. If its tree is not the files' raw bytes, a checkpoint of those is
// pinned on top of it and returned.
func (r *Repo) BaseCheckpoint(ctx context.Context, req Request) (*Checkpoint, error) {
	return engine.In(ctx, r.workspace().Update, func(tx *engine.Tx) (*Checkpoint, error) { return tx.Base(ctx, req) })
}

// EnsureBase makes the first commit if HEAD is unborn, and otherwise nothing.
// It returns HEAD's commit.
func (r *Repo) EnsureBase(ctx context.Context, req Request) (head string, err error) {
	return engine.In(ctx, r.workspace().Update, func(tx *engine.Tx) (_ string, err error) {
		if tx.Head.Commit.IsZero() {
			if err := tx.CanCommit(); err != nil {
				return "", err
			}
			_, err = tx.Base(ctx, req)
		}
		return tx.Head.Tail.Text(tx.Head.Commit), err
	})
}
