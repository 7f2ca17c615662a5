// Package record names the kinds of ledger record that sprawl writes, and the
// keys by which they are found again without replaying the ledger.
package record

import (
	"fmt"
	"iter"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/ledger"
)

// What stands in a record or a commit for which no caller named anyone.
const (
	DefaultRun   = "main"
	DefaultActor = "sprawl"
	Email        = "sprawl@sprawl.invalid" // of any actor
)

// The kinds of record. [ledger.KindCut] is the ledger's own.
const (
	KindCreated     = "workspace_created"
	KindCheckpoint  = "checkpoint_pinned"
	KindLanded      = "commit_landed"
	KindWaveClosed  = "wave_closed"
	KindStepBegun   = "step_begun"
	KindStepEnded   = "step_ended"
	KindForkBegun   = "fork_begun"
	KindForkEnded   = "fork_ended"
	KindKeyAnswered = "key_answered"
	KindGuard       = "guard_advanced"
	KindArrived     = "bundle_restored"
)

// Keys of the whole workspace.
const (
	Workspace = "workspace" // its id
	Latest    = "latest"    // its last checkpoint
	Count     = "count"     // a record whose "count" is the number of checkpoints
	Fork      = "fork"      // a fork that is being made
)

// Arrived is the key of the record with which a bundle was restored here. No
// lease taken before it holds.
const Arrived = "arrived"

// Checkpoint is the key of the record that made a checkpoint.
func Checkpoint(id string) string { return "checkpoint/" + id }

// Checkpoints is the series of a run's checkpoints.
func Checkpoints(run string) string { return "checkpoints/" + run + "/" }

// Cursor is the key of a run's last checkpoint.
func Cursor(run string) string { return "cursor/" + run }

// Asked is the key of a run's last checkpoint that was not automatic.
func Asked(run string) string { return "asked/" + run }

// Step is the key of a step's latest record.
func Step(id string) string { return "step/" + id }

// Steps is the series of a run's closed steps.
func Steps(run string) string { return "steps/" + run + "/" }

// Open is the key of a run's open step. Closing the step drops it.
func Open(run string) string { return "open/" + run }

// Stacks is the key of the step whose record has a run's undo and redo stacks.
func Stacks(run string) string { return "stacks/" + run }

// Ended is the series of all closed steps, by which overlaps are found.
const Ended = "ended/"

// Operation is the key of the record that answers a caller's operation key.
func Operation(digest string) string { return "operation/" + digest }

// Guard is the key of a guarded change's latest record.
func Guard(name string) string { return "guard/" + name }

// ByPrefix returns the one record whose key is that of an id starting with
// prefix. what names such a thing in errors.
func ByPrefix(view *ledger.View, what string, key func(id string) string, prefix string) (ledger.Record, error) {
	const hint = "`sprawlctl log` lists the ids"
	id := strings.ToLower(strings.TrimSpace(prefix))
	if id == "" || strings.Trim(id, "0123456789abcdef") != "" {
		return ledger.Record{}, errs.New(errs.Invalid, "%q is not the id of a %s", prefix, what).WithHint(hint)
	}
	var found []ledger.Item
	for item, err := range view.Range(key(id), "") {
		if err != nil {
			return ledger.Record{}, err
		}
		if found = append(found, item); len(found) > 1 {
			return ledger.Record{}, errs.New(errs.Invalid, "more than one %s starts with %s", what, id).WithHint("give more of the id")
		}
	}
	if len(found) == 0 {
		return ledger.Record{}, errs.New(errs.NotFound, "there is no %s %s", what, id).WithHint(hint)
	}
	return found[0].Record, nil
}

// Series yields the records whose keys start with prefix, last key first, as
// read makes them. Unless before is 0, a series starts below that seq.
func Series[T any](view *ledger.View, prefix string, before uint64, read func(ledger.Record) (T, error)) iter.Seq2[T, error] {
	below := ""
	if before > 0 {
		below = fmt.Sprintf("%s%020d", prefix, before)
	}
	return func(yield func(T, error) bool) {
		for item, err := range view.Range(prefix, below) {
			var v T
			if err == nil {
				v, err = read(item.Record)
			}
			if !yield(v, err) || err != nil {
				return
			}
		}
	}
}
