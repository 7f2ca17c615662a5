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
// commit` would, but runs no hook and no filter. It refuses a secret, a commit
// that would change nothing, and whatever keeps it from giving git's result: no
// user.name or user.email, commit.gpgSign, a changed path under a filter, a merge
// or rebase in progress. Each refusal names its cause.
//
// Paths are literal, and the message gains Sprawling- trailers. The author and the
// committer come from GIT_AUTHOR_* and GIT_COMMITTER_*, dates included, then author.*
// and committer.*, user.* and EMAIL. It waits three seconds for index.lock.
func (r *Repo) Land(ctx context.Context, req LandRequest) (*Landed, error) {
	return engine.In(ctx, r.workspace().Update, func(tx *engine.Tx) (*Landed, error) { return tx.Land(ctx, req, func(*Landed) error { return nil }) })
}

// BaseCheckpoint adopts a workspace: it makes the first commit if HEAD is
// unborn, and otherwise an ordinary checkpoint. It makes the latter too under a
// setting, such as commit.gpgSign, that leaves every commit to git.
//
// The first commit is the owner's, so it is made as [Repo.Land] would, except
// that anything already staged goes in as it is and what a capture leaves out
// stays out. Where git has no identity, it is the actor's. If its tree is not
// the files' raw bytes, a checkpoint of those is pinned on top of it and returned.
func (r *Repo) BaseCheckpoint(ctx context.Context, req Request) (*Checkpoint, error) {
	return engine.In(ctx, r.workspace().Update, func(tx *engine.Tx) (*Checkpoint, error) { return tx.Base(ctx, req, engine.Purpose{}) })
}

// EnsureBase makes the first commit if HEAD is unborn, and otherwise nothing.
// It returns HEAD's commit, and fails if only git can make that.
func (r *Repo) EnsureBase(ctx context.Context, req Request) (head string, err error) {
	return engine.In(ctx, r.workspace().Update, func(tx *engine.Tx) (_ string, err error) {
		if tx.Head.Commit.IsZero() {
			if err := tx.CanCommit(); err != nil {
				return "", err
			}
			_, err = tx.Base(ctx, req, engine.Purpose{})
		}
		return tx.Head.Tail.Text(tx.Head.Commit), err
	})
}
