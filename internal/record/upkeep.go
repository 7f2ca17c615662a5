package record

import "time"

// The kinds of record that upkeep writes.
const (
	KindPruned      = "checkpoint_pruned" // takes over the checkpoint's keys
	KindStepsPruned = "steps_pruned"
	KindClaimed     = "step_claimed"
	KindForgotten   = "content_forgotten"
)

// Forgotten is the series of records that list what was purged.
const Forgotten = "forgotten/"

// Rewritten is set once any checkpoint of the workspace has changed its id.
const Rewritten = "rewritten"

// Claims is the key of the paths that a pruned step changed, which steps that
// overlapped it still need.
func Claims(step string) string { return "claims/" + step }

// A Replaced is the member "replaces" of a checkpoint that was rewritten. Its
// record takes over every key of the old one, so the old id leads to it, and it
// stands where the first of its line did.
type Replaced struct {
	ID   string    `json:"id"`
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}
