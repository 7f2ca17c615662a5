package sealed

import (
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
)

// A State is how far a change has come.
type State = history.GuardState

// The states of a change.
const (
	Preparing   State = "preparing"    // the backup is being made; the change has not run
	Running     State = "running"      // the change may have begun, and has no receipt
	Applied     State = "applied"      // it ended, well or not, and can be rolled back
	RollingBack State = "rolling_back" // the file is being overwritten
	RolledBack  State = "rolled_back"  // the file was put back
	Completed   State = "completed"    // the right to roll back was given up
	Abandoned   State = "abandoned"    // it never ran, and its name is free again
)

// An Outcome is how a change ended.
type Outcome = history.GuardOutcome

// The outcomes.
const (
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted" // nobody saw it end
)

// Content identifies the bytes of a file. The zero Content is no file at all.
type Content = history.Content

// A Change is a guarded change as it stands.
type Change struct {
	Name    string          `json:"name"`
	Target  fsguard.Address `json:"target"`
	Command []string        `json:"command"` // with secrets masked
	Began   time.Time       `json:"began"`
	State   State           `json:"state"`
	Before  Content         `json:"before,omitzero"`
	After   Content         `json:"after,omitzero"`
	Outcome Outcome         `json:"outcome,omitempty"`
	// Failure is the change's error, with secrets masked. ExitCode is what that
	// error's ExitCode method returned, if it has one.
	Failure  string `json:"failure,omitempty"`
	ExitCode int    `json:"exit_code,omitempty"`

	// Sealed says that the last call on the change ran to its end. If it is
	// false, and neither Active nor Elsewhere is set, that call should be repeated.
	Sealed bool `json:"sealed"`
	// Active says that a call is working on the change now.
	Active bool `json:"active"`
	// Torn says that the target may be part old and part new, and must not be
	// used until a rollback has finished.
	Torn bool `json:"torn"`
	// Elsewhere says that the change was made in another copy of the workspace.
	// Its record came in a bundle, and its evidence stayed behind.
	Elsewhere bool `json:"elsewhere"`
	// Saved, from the [Rollback] of an interrupted change, is the checkpoint that has what
	// it overwrote. It is "" for a file that checkpoints leave out.
	Saved string `json:"saved,omitempty"`
	// BackupBytes is the size of the backup that is on disk now.
	BackupBytes int64 `json:"backup_bytes"`
}
