package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// A Preview says what a restore would do. The lists are in byte order and stop
// at a limit; the counts are exact.
type Preview struct {
	Changes       []Change   `json:"changes"`
	ChangeCount   int        `json:"change_count"`
	Conflicts     []Conflict `json:"conflicts"`
	ConflictCount int        `json:"conflict_count"`
	// Left are paths that differ from the target and stay as they are.
	Left      []history.Left `json:"left"`
	LeftCount int            `json:"left_count"`
	// Index is set if the git index is restored too.
	Index bool `json:"index"`
	// Git is what else happens to git.
	Git []GitMove `json:"git,omitempty"`
	// Digest is the same for two previews that write the same over the same.
	Digest string `json:"digest"`
}

// A Change is one thing that a restore does.
type Change struct {
	Path fsguard.Address `json:"path"` // "." for the root
	// Kind is in JSON a verb: create, modify, delete, rename or metadata.
	Kind   stage.ChangeKind `json:"kind"`
	From   fsguard.Address  `json:"from,omitempty"` // of a rename
	Folder bool             `json:"folder,omitempty"`
	// BreaksLink is set if the file is hard-linked. Its other names keep the
	// present content.
	BreaksLink bool `json:"breaks_link,omitempty"`
	// Private is set if what is written, or written over, is in the vault.
	Private bool `json:"private,omitempty"`
	// Merged is set if the file has changed since, and those lines are kept.
	Merged bool `json:"merged,omitempty"`
	// ByHand is set if a rewind takes back an edit made outside any step, and ByRun
	// names another run whose step it takes back.
	ByHand bool   `json:"by_hand,omitempty"`
	ByRun  string `json:"by_run,omitempty"`
}

var verbs = map[stage.ChangeKind]string{
	stage.Added: "create", stage.Modified: "modify", stage.Deleted: "delete", stage.Renamed: "rename", stage.ModeChanged: "metadata",
}

// Verb says what the restore does to the path.
func (c Change) Verb() string { return verbs[c.Kind] }

// plainChange is a Change without its JSON methods.
type plainChange Change

// MarshalJSON writes the kind as its verb.
func (c Change) MarshalJSON() ([]byte, error) {
	c.Kind = stage.ChangeKind(c.Verb())
	return json.Marshal(plainChange(c))
}

// UnmarshalJSON undoes [Change.MarshalJSON].
func (c *Change) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*plainChange)(c))
	for kind, verb := range verbs {
		if string(c.Kind) == verb {
			c.Kind = kind
		}
	}
	return err
}

// A ConflictKind is a reason for which a restore writes nothing.
type ConflictKind string

// The kinds of conflict. Only a path that the restore would write has one.
const (
	ExternalChange ConflictKind = "external_change"                 // someone else changed it
	Unrecoverable  ConflictKind = "unrecoverable"                   // what stands there cannot be saved
	RedirectedPath ConflictKind = "redirected_path"                 // a link is in the way
	InUse          ConflictKind = "in_use"                          // a program has it open for writing
	CaseCollision  ConflictKind = "case_collision"                  // this filesystem takes two names for one
	DirtyIndex     ConflictKind = "dirty_index"                     // something else was staged
	CommitDrift    ConflictKind = "commit_drift"                    // HEAD or a ref is at another commit
	Published      ConflictKind = ConflictKind(gitstate.Published)  // a pushed commit would leave its branch
	CheckedOut     ConflictKind = ConflictKind(gitstate.CheckedOut) // another worktree stands on the branch
	NameClash      ConflictKind = ConflictKind(gitstate.NameClash)  // as between the branches a and a/b
	GitNotSaved    ConflictKind = ConflictKind(gitstate.Unsaved)    // the vault lacks what git would get back
	GitUnreadable  ConflictKind = ConflictKind(gitstate.Unreadable) // the repository is gone or damaged
	BranchDrift    ConflictKind = "branch_drift"                    // another branch is checked out
	OperationDrift ConflictKind = "operation_drift"                 // a merge or its like has begun, gone on or ended
	RootDrift      ConflictKind = "root_drift"                      // this is another workspace
)

// A Conflict stops a restore. Its Path is "" if it concerns the whole workspace.
type Conflict struct {
	Path   fsguard.Address `json:"path"`
	Kind   ConflictKind    `json:"kind"`
	Detail string          `json:"detail"`
	// Step is the one in the way, if it is known to be a step.
	Step string `json:"step,omitempty"`
}

func (c Conflict) String() string {
	if c.Path == "" {
		return fmt.Sprintf("%s (%s)", c.Detail, c.Kind)
	}
	return fmt.Sprintf("%q: %s (%s)", c.Path, c.Detail, c.Kind)
}

func (c Conflict) hint() string {
	switch c.Kind {
	case Unrecoverable:
		return "move it away first, leave it with TravelOptions.Keep, or give up a file's content with TravelOptions.Discard"
	case RedirectedPath:
		return "remove the link, replace it with a copy, or leave that path as it is with TravelOptions.Keep"
	case InUse:
		return "stop the program that is writing it and try again, or leave the file as it is with TravelOptions.Keep"
	case OperationDrift:
		return "abort or finish the operation with git, and try again; once it has ended, TravelOptions.FilesOnly restores the files alone"
	case CaseCollision:
		return "restore on a case-sensitive filesystem, or take back one of the names"
	case Published:
		return "`git revert` takes back a pushed commit; TravelOptions.FilesOnly restores the files and leaves git as it is"
	case CheckedOut:
		return "switch that worktree to another branch; TravelOptions.FilesOnly restores the files and leaves git as it is"
	case GitUnreadable:
		return "`sprawlctl recover DIR` brings back a folder's deleted .git; TravelOptions.FilesOnly restores the files alone"
	case DirtyIndex, CommitDrift, BranchDrift, NameClash, GitNotSaved:
		return "TravelOptions.FilesOnly restores the files and leaves HEAD and the index as they are"
	case RootDrift:
		return "run this in the workspace that the checkpoint was made in"
	default:
		return "TravelOptions.Keep leaves a path as it is and does the rest; `sprawlctl take-back ID PATH` saves what is there and then replaces it"
	}
}

// A ConflictError carries the preview of a restore that was refused.
type ConflictError struct{ Preview Preview }

func (e *ConflictError) Error() string {
	message := "nothing was written: " + e.Preview.Conflicts[0].String()
	if more := e.Preview.ConflictCount - 1; more > 0 {
		message += fmt.Sprintf(", and %d more", more)
	}
	return message
}

// Err returns nil if there is no conflict, and otherwise an errs.Conflict that
// wraps a [*ConflictError].
func (p Preview) Err() error { return p.refusal(errs.Conflict) }

func (p Preview) refusal(code errs.Code) error {
	if len(p.Conflicts) == 0 {
		return nil
	}
	return errs.New(code, "%w", &ConflictError{p}).WithHint("%s", p.Conflicts[0].hint())
}

// Refused returns the preview of a restore that has only this conflict.
func Refused(c Conflict) Preview {
	return Preview{Changes: []Change{}, Conflicts: []Conflict{c}, ConflictCount: 1, Left: []history.Left{}}
}

// describe lists writes, apart from the folders that other lines imply.
func (p *Plan) describe(writes []stage.Delta) []Change {
	above := map[fsguard.Address]bool{}
	for _, w := range writes {
		above[w.Path.Dir()] = true
	}
	changes := []Change{}
	for _, c := range stage.WithRenames(writes) {
		folder := !c.From.Stored() && !c.To.Stored() && c.From.Kind != stage.LeftOut
		if !folder || !above[c.Path] || c.Kind() == stage.ModeChanged || c.Path == "" {
			changes = append(changes, Change{
				Path: cmp.Or(c.Path, "."), Kind: c.Kind(), From: c.Origin, Folder: folder, BreaksLink: p.linked[c.Path] && c.To.Kind != stage.Absent,
				Private: c.From.Private != "" || c.To.Private != "", Merged: p.merged[c.Path] != nil,
			})
		}
	}
	return changes
}

func capped[T any](list []T, limit int64) ([]T, int) {
	return slices.Clip(append([]T{}, list[:min(int64(len(list)), limit)]...)), len(list)
}
