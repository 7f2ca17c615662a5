package history

import (
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/stage"
)

// A Checkpoint is a commit of the workspace's files, pinned and listed.
type Checkpoint struct {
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
	// Outside is set, from [IndexedKey] on, if it found edits outside any step.
	Outside *Outside `json:"outside,omitempty"`
	// Replaces is set on one that was rewritten. Its record takes over every key
	// of the old one, so the old id leads to it.
	Replaces *Replaced `json:"replaces,omitempty"`

	// These come from the rest of the record. A rewritten checkpoint stands where
	// the first of its line did.
	Run, Actor string    `json:"-"`
	Time       time.Time `json:"-"`
	Seq        uint64    `json:"-"`
	// Pruned is set if its key led to a [Pruned], of which this has the ID and Time.
	Pruned bool `json:"-"`
}

// Replaced is a checkpoint before it was rewritten.
type Replaced struct {
	ID   string    `json:"id"`
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}

const checkpointKind = "checkpoint_pinned"

func (*Checkpoint) entry() ledger.Entry { return ledger.Entry{Kind: checkpointKind} }

func (c *Checkpoint) complete(r ledger.Record) {
	c.Run, c.Actor, c.Time, c.Seq, c.Pruned = r.Run, r.Who, r.Time, r.Seq, r.Kind != checkpointKind
	if c.Replaces != nil {
		c.Seq, c.Time = c.Replaces.Seq, c.Replaces.Time
	}
}

// The keys of checkpoints, of the whole workspace.
const (
	LatestKey    = "latest"
	CountKey     = "count"     // the record whose Count is right
	RewrittenKey = "rewritten" // set once any checkpoint has changed its id
)

// CheckpointKey is that of the record that made a checkpoint.
func CheckpointKey(id string) string { return "checkpoint/" + id }

// CheckpointsKey is the series of a run's checkpoints.
func CheckpointsKey(run string) string { return "checkpoints/" + run + "/" }

// CursorKey is that of a run's last checkpoint.
func CursorKey(run string) string { return "cursor/" + run }

// AskedKey is that of a run's last checkpoint that was not automatic.
func AskedKey(run string) string { return "asked/" + run }

// Listing is its key among the checkpoints of its run.
func (c *Checkpoint) Listing() string { return ledger.SeriesKey(CheckpointsKey(c.Run), c.Seq) }

// A Grade says how much of its scope a checkpoint can give back.
type Grade string

// The grades.
const (
	Complete    Grade = "complete"
	Partial     Grade = "partial"     // see the reasons
	Unavailable Grade = "unavailable" // its objects or manifest are gone
)

// GradeOf grades a capture by what it left out and by any further reasons.
func GradeOf(excluded []stage.Exclusion, more ...stage.Reason) (Grade, []stage.Reason) {
	reasons := []stage.Reason{}
	add := func(why stage.Reason) {
		if why != "" && why.LowersGrade() && !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
		}
	}
	for _, x := range excluded {
		if !x.Private {
			add(x.Reason)
		}
	}
	for _, why := range more {
		add(why)
	}
	if len(reasons) == 0 {
		return Complete, reasons
	}
	slices.Sort(reasons)
	return Partial, reasons
}
