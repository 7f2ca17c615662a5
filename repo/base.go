package repo

import (
	"cmp"
	"context"
	"encoding/hex"

	"github.com/sprawlctl/sprawl/stage"
)

// EnsureBase makes the first commit if HEAD is unborn, and otherwise nothing.
// It returns HEAD's commit.
func (r *Repo) EnsureBase(ctx context.Context, req Request) (head string, err error) {
	err = r.Update(ctx, func(tx *Tx) (err error) {
		if tx.s.Head.Commit.IsZero() {
			_, err = tx.Base(ctx, req)
		}
		head = tx.s.Head.Commit.String()
		return err
	})
	if err != nil {
		return "", err
	}
	return head, nil
}

// BaseCheckpoint adopts a workspace: it makes the first commit if HEAD is
// unborn, and otherwise an ordinary checkpoint.
//
// The first commit is the owner's, so it is made as [Repo.Land] would, except
// that anything already staged goes in as it is and what a capture leaves out
// stays out. If its tree is not the files' raw bytes, a checkpoint of those is
// pinned on top of it and returned.
func (r *Repo) BaseCheckpoint(ctx context.Context, req Request) (c *Checkpoint, err error) {
	err = r.Update(ctx, func(tx *Tx) (err error) {
		c, err = tx.Base(ctx, req)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Base is [Repo.BaseCheckpoint] within a transaction.
func (tx *Tx) Base(ctx context.Context, req Request) (*Checkpoint, error) {
	if !tx.s.Head.Commit.IsZero() {
		return tx.Capture(ctx, req, Purpose{})
	}
	d, err := tx.Draft(ctx, req, Purpose{})
	if err != nil {
		return nil, err
	}
	defer d.Close()
	items, err := d.result.Items()
	if err != nil {
		return nil, err
	}
	l := &landing{tx: tx, batch: d.batch, scope: d.Snapshot.Manifest.Scope, first: true}
	if err := l.prepare(ctx, items); err != nil {
		return nil, err
	}
	entries, message := l.index.Digest(), cmp.Or(d.summary.Title, "First commit")
	landed := func(head string) error { return d.result.Landed(head, l.raw.Data, hex.EncodeToString(entries[:])) }

	var c *Checkpoint
	if l.tree == d.Snapshot.Tree {
		if err := landed(stage.Self); err != nil {
			return nil, err
		}
		if err := l.sign(d.summary.Provenance, message, d.Snapshot.Digest); err != nil {
			return nil, err
		}
		c, err = d.name(l.commit)
	} else {
		if err := l.sign(d.summary.Provenance, message, ""); err != nil {
			return nil, err
		}
		if err := landed(l.id.String()); err != nil {
			return nil, err
		}
		c, err = d.commit(l.id)
	}
	if err != nil {
		return nil, err
	}
	if err := d.write(c, func() error { return l.install(ctx, d.summary.Provenance) }); err != nil {
		return nil, err
	}
	return c, d.record(c)
}
