package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/stage"
)

// Base adopts a workspace: it makes the first commit if HEAD is unborn and [Tx.CanCommit]
// allows, and otherwise an ordinary checkpoint. If that commit's tree is not the files' raw
// bytes, a checkpoint of those is pinned on top of it and returned. Where git has no identity
// the commit is the actor's, as every checkpoint is.
func (tx *Tx) Base(ctx context.Context, req Request, purpose Purpose) (*Checkpoint, error) {
	if !tx.Head.Commit.IsZero() {
		return tx.Capture(ctx, req, purpose)
	}
	l, err := tx.newLanding()
	if errors.Is(err, errs.Unsupported) || errors.Is(err, errs.Precondition) {
		tx.workspace.placing.say("this is an ordinary checkpoint: " + err.Error() + "; make the first commit with `git add -A && git commit`")
		return tx.Capture(ctx, req, purpose)
	}
	if err != nil {
		return nil, err
	}
	purpose.first = true
	d, err := tx.Draft(ctx, req, purpose)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	items, err := d.result.Items()
	if err != nil {
		return nil, err
	}
	l.batch, l.scope, l.first = d.batch, d.Snapshot.Manifest.Scope, true
	if err := l.prepare(ctx, items); err != nil {
		return nil, err
	}
	message := cmp.Or(d.summary.Title, "First commit")
	landed := func(head string) error { return d.result.Landed(head, l.raw.Data, l.index.Digest()) }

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
	return c, d.save(ctx, c, func() error { return l.install(ctx, d.summary.Provenance) })
}
