package history

import (
	"encoding/json"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
)

// Created gives the workspace its id. That lives in the ledger, so it follows the
// history through a move or a bundle.
type Created struct {
	ID string `json:"id"`
}

// CreatedKey is that of the [Created].
const CreatedKey = "workspace"

func (Created) entry() ledger.Entry {
	return ledger.Entry{Kind: "workspace_created", Keys: []string{CreatedKey}}
}

// Landed is a commit on the owner's branch.
type Landed struct {
	Branch  string `json:"branch"`
	Changed int    `json:"changed"`
	ID      string `json:"id"`
}

func (Landed) entry() ledger.Entry { return ledger.Entry{Kind: "commit_landed"} }

// WaveClosed counts the files of a checkpoint that were found gone.
type WaveClosed struct {
	Gone int    `json:"gone"`
	ID   string `json:"id"`
}

func (WaveClosed) entry() ledger.Entry { return ledger.Entry{Kind: "wave_closed"} }

// Arrived marks the restore of a bundle. Whatever was under way belongs to another
// place: no lease taken before it holds, and no fork is resumed.
type Arrived struct{}

// ArrivedKey is that of the latest [Arrived].
const ArrivedKey = "arrived"

func (Arrived) entry() ledger.Entry {
	return ledger.Entry{Kind: "bundle_restored", Keys: []string{ArrivedKey}, Drops: []string{ForkKey}}
}

// Answered is the first result of a request with an operation key. A crash can
// keep the first lines of a batch and lose the rest, so what must not happen twice
// embeds its answer in its own record.
type Answered struct {
	Answer json.RawMessage `json:"answer,omitempty"`
}

// OperationKey is that of the record that answers a caller's operation key.
func OperationKey(digest string) string { return "operation/" + digest }

func (Answered) entry() ledger.Entry { return ledger.Entry{Kind: "key_answered"} }

// Pruned strikes a checkpoint, and takes over its keys.
type Pruned struct {
	Count   int    `json:"count"` // of those left
	ID      string `json:"id"`
	Listing string `json:"-"`
}

func (p Pruned) entry() ledger.Entry {
	return ledger.Entry{Kind: "checkpoint_pruned", Keys: []string{CountKey}, Drops: []string{p.Listing}}
}

// StepsPruned takes steps out of their runs' series.
type StepsPruned struct {
	Listings []string `json:"-"`
}

func (p StepsPruned) entry() ledger.Entry {
	return ledger.Entry{Kind: "steps_pruned", Drops: p.Listings}
}

// Claims are the paths that a pruned step changed, which steps that overlapped it
// still need.
type Claims struct {
	Step  string            `json:"-"`
	Paths []fsguard.Address `json:"paths"`
}

// ClaimsKey is that of a step's [Claims].
func ClaimsKey(step string) string { return "claims/" + step }

func (c Claims) entry() ledger.Entry {
	return ledger.Entry{Kind: "step_claimed", Keys: []string{ClaimsKey(c.Step)}}
}

// Forgotten is what was purged. Once no checkpoint names those versions, nothing
// else could tell a later call which bytes to look for.
type Forgotten struct {
	Versions []Version `json:"versions"`
}

// A Version is one content that a path has had.
type Version struct {
	Path fsguard.Address `json:"path"`
	Blob string          `json:"blob"`
	Key  string          `json:"key,omitempty"` // what a SHA-256 owner would call it
	// Private says that Blob is a name in the vault.
	Private bool `json:"private,omitempty"`
}

// ForgottenKey is the series of every [Forgotten].
const ForgottenKey = "forgotten/"

func (Forgotten) entry() ledger.Entry {
	return ledger.Entry{Kind: "content_forgotten", Keys: []string{ForgottenKey}}
}
