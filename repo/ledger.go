package repo

import (
	"errors"
	"iter"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/stage"
)

// checkpointData is the data of a checkpoint's record.
type checkpointData struct {
	Tree        string         `json:"tree"`
	ID          string         `json:"id"`
	Manifest    string         `json:"manifest"`
	Title       string         `json:"title,omitempty"`
	Auto        bool           `json:"auto,omitempty"`
	Model       string         `json:"model,omitempty"`
	Effort      string         `json:"effort,omitempty"`
	Predecessor string         `json:"predecessor,omitempty"`
	Head        string         `json:"head,omitempty"`
	Branch      string         `json:"branch,omitempty"`
	Scope       stage.Scope    `json:"scope,omitempty"`
	Reasons     []stage.Reason `json:"reasons,omitempty"`
	Previous    string         `json:"previous,omitempty"`
	Changed     int            `json:"changed"`
	Count       int64          `json:"count"` // of checkpoints in the workspace

	Replaces *record.Replaced `json:"replaces,omitempty"`
}

// record queues the checkpoint's record, which moves its run's cursor to it.
func (d *Draft) record(c *Checkpoint) error {
	data := checkpointData{
		c.Tree, c.ID, c.Manifest, c.Title, c.Auto, c.Model, c.Effort, c.Predecessor,
		c.Head, c.Branch, c.Scope, c.Reasons, c.Previous, c.Changed, d.count, nil,
	}
	keys := []string{record.Latest, record.Count, record.Cursor(c.Run)}
	// Equal state at an equal time is one checkpoint, listed once.
	if listed, err := d.tx.listed(c.ID); err != nil {
		return err
	} else if !listed {
		keys = append(keys, record.Checkpoint(c.ID), record.Checkpoints(c.Run))
		data.Count++
	}
	if !c.Auto {
		keys = append(keys, record.Asked(c.Run))
	}
	r, err := d.tx.s.Add(ledger.Entry{Run: c.Run, Who: c.Actor, Kind: record.KindCheckpoint, Data: data, Keys: keys})
	if err != nil {
		return err
	}
	c.Time, c.Seq = r.Time, r.Seq
	d.Snapshot.Manifest.Head = c.Head
	d.tx.previous = &Saved{c.Summary, d.Snapshot}
	return nil
}

func summaryOf(r ledger.Record) (Summary, error) {
	var d checkpointData
	err := r.Decode(&d)
	s := Summary{
		ID: d.ID, Tree: d.Tree, Provenance: Provenance{r.Run, r.Who, d.Model, d.Effort, d.Predecessor},
		Title: d.Title, Time: r.Time, Seq: r.Seq, Auto: d.Auto, Head: d.Head, Branch: d.Branch,
		Scope: append(stage.Scope{}, d.Scope...), Previous: d.Previous, Changed: d.Changed, Manifest: d.Manifest,
	}
	if d.Replaces != nil {
		s.Seq, s.Time = d.Replaces.Seq, d.Replaces.Time
	}
	s.Grade, s.Reasons = GradeOf(nil, d.Reasons...)
	return s, err
}

// Count returns how many checkpoints the workspace has.
func (tx *Tx) Count() (int64, error) {
	var data struct {
		Count int64 `json:"count"`
	}
	_, err := tx.s.Lookup(record.Count, &data)
	return data.Count, err
}

// Find returns the checkpoint whose id is, or alone starts with, prefix. An id
// from before a rewrite leads to the checkpoint as it is now.
func (tx *Tx) Find(prefix string) (Summary, error) {
	r, err := record.ByPrefix(tx.s.Ledger, "checkpoint", record.Checkpoint, prefix)
	if err != nil {
		return Summary{}, err
	}
	if r.Kind == record.KindPruned {
		return Summary{}, pruned(prefix, r)
	}
	return tx.summary(r)
}

// summary reads a checkpoint's record, and grades it by what is left of it.
func (tx *Tx) summary(r ledger.Record) (Summary, error) {
	s, err := summaryOf(r)
	if err != nil {
		return s, err
	}
	commit, err := tx.s.Objects.Has(plumbing.NewHash(s.ID))
	manifest, casErr := tx.hasManifest(s)
	if !commit || !manifest {
		s.Grade = Unavailable
	}
	return s, errors.Join(err, casErr)
}

// hasManifest reports whether both parts of a checkpoint's manifest are there.
// One that is there and damaged is for whoever opens it to report.
func (tx *Tx) hasManifest(c Summary) (bool, error) {
	s, err := stage.Load(tx, plumbing.NewHash(c.Tree), c.Manifest)
	if err != nil {
		return tx.s.CAS.Has(ledger.Digest(c.Manifest))
	}
	if s.Manifest.Notes == "" {
		return true, nil
	}
	return tx.s.CAS.Has(ledger.Digest(s.Manifest.Notes))
}

// latest returns the checkpoint of the last record with key; its ID is "" if
// there is none.
func (tx *Tx) latest(key string) (Summary, error) {
	r, found, err := tx.s.Ledger.Get(key)
	if !found || err != nil {
		return Summary{}, err
	}
	return summaryOf(r)
}

// Cursor returns the checkpoint at which a run stands, which is its latest. The
// ID is "" if it has none.
func (tx *Tx) Cursor(run string) (Summary, error) { return tx.latest(record.Cursor(run)) }

// LastAsked is [Tx.Cursor] among the checkpoints that are not automatic.
func (tx *Tx) LastAsked(run string) (Summary, error) { return tx.latest(record.Asked(run)) }

// Checkpoints yields a run's checkpoints, newest first. Unless before is 0 it
// starts with the last one whose Seq is less.
func (tx *Tx) Checkpoints(run string, before uint64) iter.Seq2[Summary, error] {
	return record.Series(tx.s.Ledger, record.Checkpoints(run), before, tx.summary)
}

// Cursors yields the cursor of every run.
func (tx *Tx) Cursors() iter.Seq2[Summary, error] {
	return record.Series(tx.s.Ledger, record.Cursor(""), 0, summaryOf)
}

// Load opens the checkpoint that [Tx.Find] finds. An unavailable one is
// errs.Precondition.
func (tx *Tx) Load(prefix string) (*Saved, error) {
	summary, err := tx.Find(prefix)
	if err != nil {
		return nil, err
	}
	return tx.load(summary)
}

func (tx *Tx) load(summary Summary) (*Saved, error) {
	s, err := stage.Load(tx, plumbing.NewHash(summary.Tree), summary.Manifest)
	if summary.Grade == Unavailable || errors.Is(err, errs.NotFound) {
		return nil, errs.New(errs.Precondition, "checkpoint %s is unavailable: its objects or its manifest are gone", Short(summary.ID)).
			WithHint("choose another from `sprawlctl log`; `sprawlctl verify` names the damage")
	} else if err != nil {
		return nil, err
	}
	s.Manifest.Head = summary.Head
	return &Saved{summary, s}, nil
}

// Previous returns the workspace's last checkpoint, of any run. If there is
// none, or it is no longer pinned and whole, it returns HEAD's files with an
// empty summary.
func (tx *Tx) Previous() (*Saved, error) {
	if tx.previous != nil {
		return tx.previous, nil
	}
	last, err := tx.latest(record.Latest)
	if err != nil {
		return nil, err
	}
	if tx.previous = tx.whole(last); tx.previous != nil {
		return tx.previous, nil
	}
	head, err := stage.OfCommit(tx, tx.s.Head.Commit)
	if err != nil {
		return nil, errs.New(errs.Corrupt, "cannot read the commit at HEAD: %w", err).WithHint("run `git fsck`")
	}
	tx.previous = &Saved{Snapshot: head}
	return tx.previous, nil
}

// whole opens a checkpoint that the next one can safely build on, or returns
// nil. Whatever is wrong with it must not cost the present files their own.
func (tx *Tx) whole(c Summary) *Saved {
	if c.ID == "" {
		return nil
	}
	_, pinned, _ := tx.s.Git.Ref(Pin(c.Run, c.ID))
	present, _ := tx.s.Objects.Has(plumbing.NewHash(c.ID))
	saved, err := tx.load(c)
	if !pinned || !present || err != nil {
		return nil
	}
	for _, digest := range saved.Snapshot.Manifest.Stored() {
		if has, _ := tx.s.CAS.Has(ledger.Digest(digest)); !has {
			return nil
		}
	}
	if notes := saved.Snapshot.Manifest.Notes; notes != "" {
		// Their digest proves them whole; most captures never need to decode them.
		if _, err := tx.s.CAS.Get(ledger.Digest(notes)); err != nil {
			return nil
		}
	}
	return saved
}

// ActiveRun returns the run that was last active in the workspace.
func (tx *Tx) ActiveRun() (string, error) {
	r, found, err := tx.s.Ledger.Get(record.Latest)
	if !found {
		return DefaultRun, err
	}
	return r.Run, err
}

// Short abbreviates an id for people.
func Short(id string) string { return id[:min(len(id), 12)] }
