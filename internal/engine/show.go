package engine

import (
	"errors"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// Show returns the checkpoint whose id is, or alone starts with, id. An
// unavailable one lists no paths.
func (tx *Tx) Show(id string) (*Checkpoint, error) {
	found, err := history.FindCheckpoint(tx.Log.View, id)
	if err != nil {
		return nil, err
	}
	saved, damage, err := tx.open(found)
	c := &Checkpoint{Summary: saved.Summary, Files: []fsguard.Address{}, Excluded: []stage.Exclusion{}}
	if err != nil || c.Grade == history.Unavailable {
		return c, err
	} else if damage != nil {
		return nil, damage
	}
	previous, err := tx.before(c.Summary)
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
	commit, err := tx.Store.Objects.Commit(plumbing.NewHash(c.ID))
	if err != nil {
		return nil, err
	}
	if len(commit.Parents) == 0 && tx.Store.Known.SHA256() {
		head, err := stage.OfCommit(tx.Store.Known, plumbing.NewHash(c.Head))
		if errors.Is(err, errs.NotFound) {
			err = nil // git has pruned it, so every file counts as new
		}
		return head, err
	}
	return stage.OfCommit(tx.Store.Objects, append(commit.Parents, plumbing.ZeroHash)[0])
}
