package history

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/stage"
)

// A StepKind says what a step is.
type StepKind string

// An Outcome is how a step ended. An open step has none.
type Outcome string

// A Step is one change, between two checkpoints.
type Step struct {
	ID    string   `json:"step"`
	Run   string   `json:"run"`
	Kind  StepKind `json:"kind"`
	Actor string   `json:"actor"`
	Model string   `json:"model,omitempty"`
	// Subagent names the helper that made the call for the run's own agent.
	Subagent string `json:"subagent,omitempty"`
	Title    string `json:"title,omitempty"`
	// Command is the command line, with secrets masked.
	Command    []string    `json:"command,omitempty"`
	Receipt    string      `json:"receipt,omitempty"`
	Attempt    int         `json:"attempt,omitempty"`
	Generation int64       `json:"generation,omitempty"`
	Scope      stage.Scope `json:"scope,omitempty"`
	// Target is the checkpoint or step that a travel was aimed at.
	Target  string    `json:"target,omitempty"`
	Before  string    `json:"before"`
	After   string    `json:"after,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Expires is when an open step's lease ends, unless a process holds it.
	Expires time.Time `json:"expires,omitzero"`
	Outcome Outcome   `json:"outcome,omitempty"`
	// Exit is the ExitCode of the error that the step's function returned.
	Exit    int            `json:"exit,omitempty"`
	Grade   Grade          `json:"grade"`
	Reasons []stage.Reason `json:"reasons"`
	// Overlaps are the steps that were open meanwhile.
	Overlaps []string `json:"overlaps,omitempty"`
	// Git says in a line what it did to refs, the stash or an operation under way.
	Git string `json:"git,omitempty"`
	// Changed counts the paths that it changed, saved or not, and git as one more.
	Changed int `json:"changed"`
	// Touched names the first few of its files. A page of the log fills it in where a
	// record has none.
	Touched Brief `json:"touched,omitzero"`
	// Prompt is the one that it followed. Only a page of the log has it.
	Prompt string `json:"prompt,omitempty"`
	// Seq is its latest record's place in the ledger.
	Seq uint64 `json:"seq"`
}

// A StepState is the data of a step's records, each of which has all of it.
type StepState struct {
	Step
	Begun uint64 `json:"begun"` // the Seq of its first record
	// Turn is the place just after the prompt that began a subagent, which may outlast later ones.
	Turn uint64 `json:"turn,omitempty"`
	// Slot tells it from its run's other open steps, in its key and its lease.
	Slot int `json:"slot,omitempty"`
	// Calls has the digest of an open step's call id.
	Calls []string `json:"calls,omitempty"`
	// Reserved is set if its scope is its own even if nobody ends it. A call's is
	// not, since the call may never run.
	Reserved bool `json:"reserved,omitempty"`
	// Widened are later checkpoints, each the "before" of the closed paths that a
	// travel opened or, in older ledgers, of what a call added to the scope.
	Widened []string `json:"widened,omitempty"`
	// Cleans is set if it deleted rebuilt output.
	Cleans bool `json:"cleans,omitempty"`
	// Named are the files that its checkpoints saved only because they were named.
	Named []fsguard.Address `json:"named,omitempty"`
	// Request is a travel's digest. Only the same request may resume it.
	Request string `json:"request,omitempty"`
	// Selection is set on a travel that was for more or less than one whole step.
	Selection *Selection `json:"selection,omitempty"`
	// Intent is set while a travel that moves refs is open, so that anyone can finish it.
	Intent *TravelIntent `json:"intent,omitempty"`
	Stacks Stacks        `json:"stacks,omitzero"`
	Answered
}

// A TravelIntent is the part of a travel's request that its step does not tell.
type TravelIntent struct {
	Key     string            `json:"key,omitempty"` // the digest of its operation key
	Discard []fsguard.Address `json:"discard,omitempty"`
	Keep    []fsguard.Address `json:"keep,omitempty"`
	Paths   []fsguard.Address `json:"paths,omitempty"`
	Turn    bool              `json:"turn,omitempty"`
}

// A Selection is the steps of a turn, or one of which some paths were left out.
type Selection struct {
	Steps []string `json:"steps"` // newest first
	// Stays is set if the step stays on the undo stack, for the rest of its paths.
	Stays bool `json:"stays,omitempty"`
}

// Stacks are a run's undo and redo stacks as they stand after a step. Each is
// a list linked through the steps that pushed onto it, so that a record holds
// two names however deep they are.
type Stacks struct {
	Undo string `json:"undo,omitempty"` // the step that pushed the top
	Redo string `json:"redo,omitempty"`
	// If this step pushed: the step to undo or redo, and the entry beneath.
	Subject string `json:"subject,omitempty"`
	Below   string `json:"below,omitempty"`
	// Over are the later steps that it went beneath, oldest first. The entry of the
	// nth has this step's id, a slash and n.
	Over []string `json:"over,omitempty"`
	// Under is the entry beneath an undo's Over, which are steps of another turn.
	Under string `json:"under,omitempty"`
}

func (s *StepState) entry() ledger.Entry {
	if s.Outcome == "" {
		return ledger.Entry{Kind: "step_begun", Keys: []string{s.openKey(), StepKey(s.ID)}}
	}
	e := ledger.Entry{Kind: "step_ended", Keys: []string{StepsKey(s.Run), EndedKey, StepKey(s.ID)}, Drops: []string{s.openKey()}}
	if s.Changed > 0 {
		e.Keys = append(e.Keys, ChangedKey)
	}
	if s.Turn > 0 {
		e.Keys = append(e.Keys, TurnKey(s.Turn))
	}
	if s.Stacks.Undo != "" || s.Stacks.Redo != "" || s.Stacks.Subject != "" {
		e.Keys = append(e.Keys, StacksKey(s.Run))
	}
	return e
}

// InTurn returns a place in the ledger that lies in the step's turn.
func (s *StepState) InTurn() uint64 { return cmp.Or(s.Turn, s.Begun) }

// Checkpoints returns the ids of all that the step has.
func (s *StepState) Checkpoints() []string {
	return slices.DeleteFunc(append([]string{s.Before, s.After}, s.Widened...), func(id string) bool { return id == "" })
}

// EndedKey is the series of all closed steps, by which overlaps are found.
const EndedKey = "ended/"

// ChangedKey is that of the last step, of any run, that changed something.
const ChangedKey = "changed"

// StepKey is that of a step's latest record.
func StepKey(id string) string { return "step/" + id }

// StepsKey is the series of a run's closed steps.
func StepsKey(run string) string { return "steps/" + run + "/" }

// TurnKey is that of the last step to end of those with that Turn.
func TurnKey(turn uint64) string { return "turn/" + strconv.FormatUint(turn, 10) }

// OpenKey starts the key of every open step.
const OpenKey = "open/"

func (s *StepState) openKey() string { return OpenKey + s.Seat() }

// Seat is a name that no other open step has. It is used again, so that neither keys
// nor lease files pile up.
func (s *StepState) Seat() string {
	if s.Slot == 0 {
		return s.Run
	}
	return s.Run + "+" + strconv.Itoa(s.Slot)
}

// StacksKey is that of the step whose record has a run's undo and redo stacks.
func StacksKey(run string) string { return "stacks/" + run }
