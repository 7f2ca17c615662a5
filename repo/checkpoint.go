package repo

import (
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// A Grade says how much of its scope a checkpoint can give back.
type Grade string

// The grades.
const (
	Complete    Grade = "complete"
	Partial     Grade = "partial"     // see the reasons
	Unavailable Grade = "unavailable" // its objects or manifest are gone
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
	Grade   Grade          `json:"grade"`
	Reasons []stage.Reason `json:"reasons"`
	// Previous is the checkpoint that Changed counts from, or "" for Head.
	Previous string `json:"previous"`
	Changed  int    `json:"changed"`
	Manifest string `json:"manifest"` // its digest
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
func (c *Checkpoint) describe(previous, s *stage.Snapshot) error {
	deltas, err := stage.Diff(previous, s)
	if err != nil {
		return err
	}
	c.Files = ChangedFiles(deltas)
	if c.Excluded, err = s.Excluded(); err != nil {
		return err
	}
	c.Changed = len(c.Files)
	c.Grade, c.Reasons = GradeOf(c.Excluded, s.Manifest.Index.Withheld)
	return nil
}

// ChangedFiles returns the paths of the deltas that change a file or link.
func ChangedFiles(deltas []stage.Delta) []fsguard.Address {
	files := []fsguard.Address{}
	for _, d := range deltas {
		if d.FileChanged() {
			files = append(files, d.Path)
		}
	}
	return files
}

// GradeOf grades a capture by what it left out and by any further reasons.
func GradeOf(excluded []stage.Exclusion, more ...stage.Reason) (Grade, []stage.Reason) {
	reasons := []stage.Reason{}
	add := func(why stage.Reason) {
		if why != "" && why.LowersGrade() && !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
		}
	}
	for _, x := range excluded {
		add(x.Reason)
	}
	for _, why := range more {
		add(why)
	}
	if slices.Sort(reasons); len(reasons) > 0 {
		return Partial, reasons
	}
	return Complete, reasons
}
