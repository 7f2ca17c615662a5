package engine

import (
	"cmp"
	"context"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// A Request asks for a checkpoint.
type Request struct {
	Provenance
	Title string
	Scope stage.Scope
	// Named are files to save wherever they lie, as those in the scope are.
	Named    []fsguard.Address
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
	Restored *stage.Snapshot
	// Only spares the walk; see [stage.Request].
	Only stage.Scope

	// Intend, if set, is told the checkpoint's id just before that is recorded.
	Intend func(id string) error

	first bool // its files are about to be committed
}

// A Draft is a capture whose objects are in memory or in a temporary file.
// Nothing is written until [Draft.Pin]. It must be closed.
type Draft struct {
	Snapshot *stage.Snapshot

	tx       *Tx
	previous *Saved
	result   *stage.Result
	batch    *pack.Batch
	private  *vault.Batch
	keeper   pack.ID // if it is new
	intend   func(id string) error
	copied   int64  // bytes, by [Tx.copyRepositories]
	gitCache []byte // see [Tx.recordGit]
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
	return d.Pin(ctx)
}

// Draft is the first half of [Tx.Capture], for a caller that may yet decide
// against it.
func (tx *Tx) Draft(ctx context.Context, req Request, purpose Purpose) (_ *Draft, err error) {
	// So that checkpoints of nothing neither pile up nor become what a rewind goes to.
	purpose.Auto = purpose.Auto || tx.Owner.Gone()
	d := &Draft{tx: tx, intend: purpose.Intend, batch: tx.Store.Objects.NewBatch(), private: tx.Store.Vault.NewBatch(), summary: Summary{Title: tx.Label(req.Title), Auto: purpose.Auto}}
	defer func() {
		if err != nil {
			d.Close()
		}
	}()
	if d.summary.Provenance, err = req.clean(tx.Scanner); err != nil {
		return nil, err
	}
	// Around a step, a link in place of a folder is just what the step left.
	if !purpose.Auto {
		if err := req.Scope.Direct(tx.Root); err != nil {
			return nil, err
		}
	}
	if d.count, err = tx.Count(); err != nil {
		return nil, err
	}
	capture := stage.Request{Scope: req.Scope, Only: purpose.Only, Into: d.batch, Progress: req.Progress}
	capture.Written, tx.written = tx.written, nil
	capture.SkipTemporary = tx.strict() || req.Strict
	if purpose.Restored != nil {
		capture.Held = append(capture.Held, purpose.Restored.Tree)
	}
	if !purpose.Rescue {
		capture.Strict = tx.strict() || req.Strict
		if capture.Budget, err = tx.budget(capture.Strict, d.count); err != nil {
			return nil, err
		}
	}
	if !req.Strict {
		capture.Privacy, err = tx.privacyOf(req, purpose, d.private)
		if err != nil {
			return nil, err
		}
	}
	if capture.Now, err = tx.Store.DiskTime(); err != nil {
		return nil, err
	}
	capture.Complete = func(r *stage.Result) error {
		d.previous = tx.previous
		return d.saveGit(ctx, r, capture.Now, capture.Budget)
	}
	if d.result, err = tx.capture(ctx, capture); err != nil {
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

// budget returns the bytes that are left of the quota. Only the strict policy
// refuses a capture for that, or for the number of checkpoints.
func (tx *Tx) budget(strict bool, checkpoints int64) (*stage.Budget, error) {
	used, err := tx.Store.Used()
	if !strict {
		return &stage.Budget{Bytes: tx.Limits.Bytes - used, Lenient: true}, err
	}
	if checkpoints >= tx.Limits.Checkpoints {
		return nil, errs.OverLimit("there are too many checkpoints (`sprawlctl prune` drops old ones)", "sprawl.maxCheckpoints", tx.Limits.Checkpoints)
	}
	budget := &stage.Budget{
		Bytes: tx.Limits.Bytes - used,
		Refusal: errs.New(errs.Exhausted, "checkpoints would add more than %d bytes to the repository", tx.Limits.Bytes).
			WithHint("ignore what should not be kept, drop old checkpoints with `sprawlctl prune`, or raise the limit with `git config sprawl.maxBytes 8g`"),
	}
	if err == nil && budget.Bytes <= 0 {
		err = budget.Refusal
	}
	return budget, err
}

// Foresee is [Tx.Look] at the whole workspace, less the files that a lenient
// checkpoint would have no room for.
func (tx *Tx) Foresee(ctx context.Context) (*stage.Snapshot, error) {
	if tx.strict() {
		return tx.Look(ctx, nil)
	}
	budget, err := tx.budget(false, 0)
	if err != nil {
		return nil, err
	}
	privacy, err := tx.privacyOf(Request{}, Purpose{}, nil)
	if err != nil {
		return nil, err
	}
	result, err := tx.capture(ctx, stage.Request{Budget: budget, Privacy: privacy, Complete: tx.lookAtGit(ctx)})
	if err != nil {
		return nil, err
	}
	result.Close()
	return result.Snapshot, nil
}

// remember saves the caches, which count only while the draft is the last checkpoint.
func (d *Draft) remember() {
	_ = d.result.Remember()
	if d.gitCache != nil {
		_ = d.tx.Log.Cache().WriteCache(gitCacheFile, d.gitCache)
	}
}

// Close discards whatever was not pinned.
func (d *Draft) Close() {
	if d.result != nil {
		d.result.Close()
	}
	d.private.Close()
	_ = d.batch.Close() // a .keep left behind is swept later
}

// Pin writes the checkpoint and queues its record.
func (d *Draft) Pin(ctx context.Context) (*Checkpoint, error) {
	last, s := d.previous.Summary, d.Snapshot
	// The same files may have been put again, in a vault that had lost them.
	if last.Manifest == s.Digest {
		if err := d.private.Flush(); err != nil {
			return nil, err
		}
	}
	if d.summary.Auto && last.Provenance == d.summary.Provenance && last.Tree == s.Tree.String() && last.Manifest == s.Digest && d.keeper.IsZero() {
		d.remember()
		c := &Checkpoint{Summary: last}
		return c, c.describe(s, s)
	}
	parent := d.tx.Head.Commit
	if d.tx.Owner.Dir().SHA256 {
		parent = pack.ID{} // a SHA-1 commit cannot name it
	}
	c, err := d.commit(parent)
	if err != nil {
		return nil, err
	}
	err = d.save(ctx, c, nil)
	if err == nil {
		d.sayUnignored()
	}
	return c, err
}

// commit adds the checkpoint's commit to the batch.
func (d *Draft) commit(parent pack.ID) (*Checkpoint, error) {
	now := d.tx.Now()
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

// save stores the checkpoint and queues its record. A first commit lands before
// the pins.
func (d *Draft) save(ctx context.Context, c *Checkpoint, land func() error) error {
	previous := d.previous.Snapshot
	save := store.Save{
		Batch: d.batch, Private: d.private, Other: d.copied, BeforePins: land, Record: func() error { return d.record(c) },
		Pins: history.Needs(&history.Checkpoint{Run: c.Run, ID: c.ID}, d.Snapshot.Manifest).Pins,
		Meanwhile: func() error {
			d.remember() // first, since that frees its memory
			return c.describe(previous, d.Snapshot)
		},
	}
	if !d.keeper.IsZero() {
		save.Pins[history.KeptPins+d.keeper.String()] = d.keeper
	}
	delete(save.Pins, history.StagedPin(previous.Manifest.Index.Staged))
	if d.Snapshot.Digest != previous.Digest {
		save.Content = d.result.Blobs
	}
	return d.tx.Log.Save(ctx, save)
}

// record queues the checkpoint's record, which moves its run's cursor to it.
func (d *Draft) record(c *Checkpoint) error {
	if d.intend != nil {
		if err := d.intend(c.ID); err != nil {
			return err
		}
	}
	data := &history.Checkpoint{
		Tree: c.Tree, ID: c.ID, Manifest: c.Manifest, Title: c.Title, Auto: c.Auto,
		Model: c.Model, Effort: c.Effort, Predecessor: c.Predecessor, Head: c.Head, Branch: c.Branch,
		Scope: c.Scope, Reasons: c.Reasons, Previous: c.Previous, Changed: c.Changed, Count: d.count,
	}
	keys := []string{history.LatestKey, history.CountKey, history.CursorKey(c.Run)}
	// Equal state at an equal time is one checkpoint, listed once.
	twin, err := history.Get[history.Checkpoint](d.tx.Log.View, history.CheckpointKey(c.ID))
	if err != nil {
		return err
	}
	if twin == nil || twin.Pruned || twin.ID != c.ID {
		keys = append(keys, history.CheckpointKey(c.ID), history.CheckpointsKey(c.Run))
		data.Count++
	}
	data.Run = c.Run
	more, err := d.tx.index(data, d.previous.Snapshot, d.Snapshot)
	if err != nil {
		return err
	}
	r, err := d.tx.Log.Add(c.Run, c.Actor, data, append(keys, more...)...)
	if err != nil {
		return err
	}
	c.Time, c.Seq = r.Time, r.Seq
	d.Snapshot.Manifest.Head = c.Head
	d.tx.previous = &Saved{c.Summary, d.Snapshot}
	return nil
}
