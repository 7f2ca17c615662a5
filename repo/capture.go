package repo

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// A Request asks for a checkpoint.
type Request struct {
	Provenance
	Title    string
	Scope    stage.Scope
	Strict   bool // apply the strict policy even if the repository is lenient
	Progress func(stage.Progress)
}

// A Purpose is what a checkpoint is for.
type Purpose struct {
	// Auto marks one made around a step. If the run's last checkpoint is the
	// same in all but time, that one serves.
	Auto bool
	// Rescue marks one made around a restore, which no quota or policy refuses.
	Rescue bool
	// Restored is the checkpoint whose content was just put back.
	Restored []*stage.Snapshot
	// Only spares the walk; see [stage.Request].
	Only stage.Scope
}

// A Draft is a capture whose objects are in memory or in a temporary file.
// Nothing is written until [Draft.Pin]. It must be closed.
type Draft struct {
	Snapshot *stage.Snapshot

	tx       *Tx
	previous *Saved
	result   *stage.Result
	batch    *pack.Batch
	summary  Summary
	count    int64 // of checkpoints before this one
}

// Capture makes a checkpoint. It is durable once the transaction is.
func (tx *Tx) Capture(ctx context.Context, req Request, purpose Purpose) (*Checkpoint, error) {
	d, err := tx.Draft(ctx, req, purpose)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.Pin()
}

// Draft is the first half of [Tx.Capture], for a caller that may yet decide
// against it.
func (tx *Tx) Draft(ctx context.Context, req Request, purpose Purpose) (_ *Draft, err error) {
	d := &Draft{tx: tx, batch: tx.s.Objects.NewBatch(), summary: Summary{Title: tx.Label(req.Title), Auto: purpose.Auto}}
	defer func() {
		if err != nil {
			d.Close()
		}
	}()
	if d.summary.Provenance, err = req.clean(tx.s.Scanner); err != nil {
		return nil, err
	}
	// Around a step, a link in place of a folder is just what the step left.
	if !purpose.Auto {
		if err := req.Scope.Direct(tx.s.Root); err != nil {
			return nil, err
		}
	}
	if d.previous, err = tx.Previous(); err != nil {
		return nil, err
	}
	if d.count, err = tx.Count(); err != nil {
		return nil, err
	}
	capture := stage.Request{Scope: req.Scope, Previous: d.previous.Snapshot, Only: purpose.Only, Into: d.batch, Progress: req.Progress}
	capture.SkipTemporary = tx.strict || req.Strict
	for _, s := range purpose.Restored {
		capture.Held = append(capture.Held, s.Tree)
	}
	if !purpose.Rescue {
		capture.Strict = tx.strict || req.Strict
		if capture.Budget, err = tx.budget(d.count); err != nil {
			return nil, err
		}
	}
	if d.result, err = stage.Capture(ctx, tx, capture); err != nil {
		return nil, err
	}
	if capture.Strict {
		if err := d.result.Refusal(); err != nil {
			return nil, err
		}
	}
	d.Snapshot = d.result.Snapshot
	return d, ctx.Err()
}

// budget returns the bytes that are left of the quota.
func (tx *Tx) budget(checkpoints int64) (*int64, error) {
	if checkpoints >= tx.s.Limits.Checkpoints {
		return nil, workspace.Exhausted("there are too many checkpoints (`sprawlctl prune` drops old ones)", "sprawl.maxCheckpoints", tx.s.Limits.Checkpoints)
	}
	used, err := tx.s.Used()
	if err == nil && used >= tx.s.Limits.Bytes {
		err = workspace.OverQuota(tx.s.Limits.Bytes)
	}
	return new(tx.s.Limits.Bytes - used), err
}

// Close discards whatever was not pinned.
func (d *Draft) Close() {
	if d.result != nil {
		d.result.Close()
	}
	_ = d.batch.Close() // a .keep left behind is swept later
}

// Pin writes the checkpoint and queues its record.
func (d *Draft) Pin() (*Checkpoint, error) {
	last, s := d.previous.Summary, d.Snapshot
	if d.summary.Auto && last.Provenance == d.summary.Provenance && last.Tree == s.Tree.String() && last.Manifest == s.Digest {
		_ = d.result.Remember() // only a cache
		c := &Checkpoint{Summary: last}
		return c, c.describe(s, s)
	}
	c, err := d.commit(d.tx.s.Head.Commit)
	if err != nil {
		return nil, err
	}
	if err := d.write(c, nil); err != nil {
		return nil, err
	}
	return c, d.record(c)
}

// commit adds the checkpoint's commit to the batch.
func (d *Draft) commit(parent pack.ID) (*Checkpoint, error) {
	now := d.tx.s.Now()
	return d.name(d.summary.commit(d.Snapshot.Tree, parent, now, cmp.Or(d.summary.Title, "Checkpoint"), d.Snapshot.Digest))
}

// name makes commit the checkpoint.
func (d *Draft) name(commit pack.Commit) (*Checkpoint, error) {
	id, err := addCommit(d.batch, commit)
	c, m := &Checkpoint{Summary: d.summary}, d.Snapshot.Manifest
	c.ID, c.Tree, c.Manifest, c.Previous = id.String(), commit.Tree.String(), d.Snapshot.Digest, d.previous.Summary.ID
	c.Head, c.Branch, c.Scope = m.Head, m.Branch, append(stage.Scope{}, m.Scope...)
	if c.Head == stage.Self {
		c.Head = c.ID
	}
	return c, err
}

func addCommit(batch *pack.Batch, commit pack.Commit) (pack.ID, error) {
	data := commit.Encode()
	id := pack.Hash(plumbing.CommitObject, data)
	return id, batch.Add(plumbing.CommitObject, id, data)
}

// write makes the objects and the manifest durable, all at once, and only then
// the refs that name them. A first commit lands in between.
func (d *Draft) write(c *Checkpoint, land func() error) error {
	s := d.tx.s
	names := map[string]string{Pin(c.Run, c.ID): c.ID}
	if staged := d.Snapshot.Manifest.Index.Staged; staged != d.previous.Snapshot.Manifest.Index.Staged && staged != "" {
		names[workspace.StagedPin(staged)] = staged
	}
	var g errgroup.Group
	g.Go(d.batch.Flush)
	pins := make(chan *gitdir.Pin, len(names))
	for name, id := range names {
		g.Go(func() error {
			pin, err := s.Git.PreparePin(name, plumbing.NewHash(id))
			if err == nil {
				pins <- pin
			}
			return err
		})
	}
	for _, blob := range d.result.Blobs {
		if d.Snapshot.Digest != d.previous.Snapshot.Digest {
			d.tx.stored += int64(len(blob))
		}
		g.Go(func() error {
			_, err := s.CAS.Put(blob)
			return err
		})
	}
	err := c.describe(d.previous.Snapshot, d.Snapshot)
	_ = d.result.Remember() // only a cache
	if err = errors.Join(err, g.Wait()); err == nil && land != nil {
		err = land()
	}
	close(pins)
	for pin := range pins {
		if err == nil {
			err = pin.Commit()
		}
		pin.Abort()
	}
	d.tx.pinned = true
	return err
}
