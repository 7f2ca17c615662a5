package engine

import (
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// A Summary is what the ledger says about a checkpoint.
type Summary struct {
	ID   string `json:"id"`
	Tree string `json:"tree"`
	Provenance
	Title string    `json:"title"`
	Time  time.Time `json:"time"`
	// Seq is its place in the ledger.
	Seq uint64 `json:"seq"`
	// Auto is set on one that was made around a step, and not asked for.
	Auto    bool           `json:"auto"`
	Head    string         `json:"head"`   // HEAD's commit at the time; "" if unborn
	Branch  string         `json:"branch"` // a full ref name; "" if detached
	Scope   stage.Scope    `json:"scope"`  // empty for the whole workspace
	Grade   history.Grade  `json:"grade"`
	Reasons []stage.Reason `json:"reasons"`
	// Previous is the checkpoint that Changed counts from, or "" for Head.
	Previous string `json:"previous"`
	Changed  int    `json:"changed"`
	Manifest string `json:"manifest"` // its digest
	// Names are those that it has been given. Only a log, and a call about this one checkpoint, has them.
	Names []string `json:"names,omitempty"`
}

// SummaryOf gives the zero summary for nil.
func SummaryOf(c *history.Checkpoint) Summary {
	if c == nil {
		return Summary{}
	}
	s := Summary{
		ID: c.ID, Tree: c.Tree, Provenance: Provenance{c.Run, c.Actor, c.Model, c.Effort, c.Predecessor},
		Title: c.Title, Time: c.Time, Seq: c.Seq, Auto: c.Auto, Head: c.Head, Branch: c.Branch,
		Scope: append(stage.Scope{}, c.Scope...), Previous: c.Previous, Changed: c.Changed, Manifest: c.Manifest,
	}
	s.Grade, s.Reasons = history.GradeOf(nil, c.Reasons...)
	return s
}

// A Checkpoint is a summary with the paths concerned.
type Checkpoint struct {
	Summary
	// Files changed since the previous checkpoint, else since HEAD, in byte order.
	Files    []fsguard.Address `json:"files"`
	Excluded []stage.Exclusion `json:"excluded"`
}

// Saved is a checkpoint opened for reading.
type Saved struct {
	Summary  Summary
	Snapshot *stage.Snapshot
}

// describe fills in what follows from comparing a snapshot with the one before.
func (c *Checkpoint) describe(previous, s *stage.Snapshot) (err error) {
	if c.Files, err = stage.ChangedFiles(previous, s); err != nil {
		return err
	}
	if c.Excluded, err = s.Excluded(); err != nil {
		return err
	}
	c.Changed = len(c.Files)
	c.Grade, c.Reasons = history.GradeOf(c.Excluded, s.Manifest.Index.Unsaved())
	return nil
}
