package engine

import (
	"cmp"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/stage"
)

// Count returns how many checkpoints the workspace has.
func (tx *Tx) Count() (int64, error) {
	last, err := history.Get[history.Checkpoint](tx.Log.View, history.CountKey)
	if last == nil {
		return 0, err
	}
	return last.Count, err
}

// Latest returns the checkpoint of the last record with key, such as a run's
// cursor. Its ID is "" if there is none.
func (tx *Tx) Latest(key string) (Summary, error) {
	c, err := history.Get[history.Checkpoint](tx.Log.View, key)
	return SummaryOf(c), err
}

// Graded returns a checkpoint's summary, graded by what is left of it.
func (tx *Tx) Graded(c *history.Checkpoint) (Summary, error) {
	saved, _, err := tx.open(c)
	return saved.Summary, err
}

// open grades a checkpoint by what is left of it. If its manifest is there and
// damaged, that is no error until someone needs it: there is no snapshot, and
// damage says why.
func (tx *Tx) open(c *history.Checkpoint) (saved Saved, damage, err error) {
	saved.Summary = SummaryOf(c)
	present, err := tx.Store.Objects.Has(plumbing.NewHash(c.ID))
	saved.Snapshot, damage = tx.Log.Snapshot(c)
	if damage == nil {
		saved.Snapshot.Manifest.Head = c.Head
		for _, piece := range saved.Snapshot.Manifest.Pieces(saved.Snapshot.Manifest.Notes) {
			if present && err == nil {
				present, err = tx.Log.Content.Has(ledger.Digest(piece))
			}
		}
	}
	if !present || errors.Is(damage, errs.NotFound) {
		saved.Summary.Grade = history.Unavailable
		damage = errs.New(errs.Precondition, "checkpoint %s is unavailable: its objects or its manifest are gone", history.Short(c.ID)).
			WithHint("choose another from `sprawlctl log`; `sprawlctl verify` names the damage")
	}
	return saved, damage, err
}

// Load opens the checkpoint that [history.FindCheckpoint] finds. An unavailable
// one is errs.Precondition.
func (tx *Tx) Load(prefix string) (*Saved, error) {
	c, err := history.FindCheckpoint(tx.Log.View, prefix)
	if err != nil {
		return nil, err
	}
	if tx.previous != nil && tx.previous.Summary.ID == c.ID {
		return &Saved{SummaryOf(c), tx.previous.Snapshot}, nil // which has read its notes already
	}
	saved, damage, err := tx.open(c)
	if err := cmp.Or(err, damage); err != nil {
		return nil, err
	}
	return &saved, nil
}

// Previous returns the workspace's last checkpoint, of any run. If there is
// none, or it is no longer pinned and whole, it returns HEAD's files with an
// empty summary.
func (tx *Tx) Previous() (*Saved, error) {
	if tx.previous != nil {
		return tx.previous, nil
	}
	last, err := history.Get[history.Checkpoint](tx.Log.View, history.LatestKey)
	if err != nil {
		return nil, err
	}
	if last != nil {
		tx.previous = tx.ifWhole(last)
	}
	if tx.previous == nil {
		err = tx.startFromHead()
	}
	return tx.previous, err
}

// startFromHead has the next capture build on no checkpoint.
func (tx *Tx) startFromHead() error {
	head, err := stage.OfCommit(tx.Store.Known, tx.Head.Commit)
	if err != nil {
		return errs.New(errs.Corrupt, "cannot read the commit at HEAD: %w", err).WithHint("run `git fsck`")
	}
	tx.previous = &Saved{Snapshot: head}
	return nil
}

// ifWhole opens a checkpoint that the next one can safely build on, or returns
// nil. Whatever is wrong with it must not cost the present files their own.
func (tx *Tx) ifWhole(c *history.Checkpoint) *Saved {
	_, pinned, _ := tx.Store.Git.Ref(history.Pin(c.Run, c.ID))
	saved, damage, err := tx.open(c)
	if !pinned || damage != nil || err != nil {
		return nil
	}
	m := saved.Snapshot.Manifest
	for _, file := range m.Files() {
		for i, piece := range m.Pieces(file) {
			// A digest proves a piece whole. A whole index is too much to read at each step.
			whole, _ := tx.Log.Content.Has(ledger.Digest(piece))
			if whole && (i > 0 || file == m.Notes) {
				_, err = tx.Log.Read(piece)
			}
			if !whole || err != nil {
				return nil
			}
		}
	}
	return &saved
}
