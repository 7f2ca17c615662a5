package repo

import (
	"context"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// Show returns the checkpoint whose id is, or alone starts with, id. An
// unavailable one lists no paths.
func (r *Repo) Show(ctx context.Context, id string) (c *Checkpoint, err error) {
	err = r.View(ctx, func(tx *Tx) (err error) {
		c, err = tx.Show(id)
		return err
	})
	return c, err
}

// Show is [Repo.Show] within a transaction.
func (tx *Tx) Show(id string) (*Checkpoint, error) {
	summary, err := tx.Find(id)
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{Summary: summary, Files: []fsguard.Address{}, Excluded: []stage.Exclusion{}}
	if summary.Grade == Unavailable {
		return c, nil
	}
	saved, err := tx.load(summary)
	if err != nil {
		return nil, err
	}
	previous, err := tx.before(summary)
	if err != nil {
		return nil, err
	}
	return c, c.describe(previous, saved.Snapshot)
}

// before returns the state that a checkpoint's files are counted from: the one
// before it or, if there is none left, its parent commit.
func (tx *Tx) before(c Summary) (*stage.Snapshot, error) {
	if c.Previous != "" {
		if saved, err := tx.Load(c.Previous); err == nil {
			return saved.Snapshot, nil
		}
	}
	commit, err := tx.s.Objects.Commit(plumbing.NewHash(c.ID))
	if err != nil {
		return nil, err
	}
	return stage.OfCommit(tx, append(commit.Parents, plumbing.ZeroHash)[0])
}
