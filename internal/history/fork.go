package history

import (
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/stage"
)

// A Fork is a new workspace made from a checkpoint.
type Fork struct {
	Dir    string `json:"dir"`
	Branch string `json:"branch"`
	Run    string `json:"run"`
	Base   string `json:"base"`   // the commit that the branch starts at
	Source string `json:"source"` // the checkpoint forked
	// Checkpoint is the new run's first, by which the files were verified.
	Checkpoint string `json:"checkpoint"`
	// Scoped is set if the source covered only some paths, so that the other
	// files are as they were last captured.
	Scoped bool `json:"scoped"`
	// Left are the paths that the source left out.
	Left []Left `json:"left"`
}

// Left is a path that a restore does not touch because one side of it was
// never saved, or because it is ignored and would have been a conflict.
type Left struct {
	Path   fsguard.Address `json:"path"`
	Reason stage.Reason    `json:"reason"`
	// Lost is set if it is the target's side: that content cannot come back.
	Lost bool `json:"lost"`
	// Detail, if set, is why a file that was saved stays as it is.
	Detail string `json:"detail,omitempty"`
	// Was is the unsaved path that this seems to be, under a new name.
	Was fsguard.Address `json:"was,omitempty"`
	// Rebuilt is set on output that a build makes again.
	Rebuilt bool `json:"rebuilt,omitempty"`
}

// ForkKey is that of a fork that is being made.
const ForkKey = "fork"

// ForkBegun is the intent to make a fork. Whoever finishes it answers its key.
type ForkBegun struct {
	Fork
	Key     string `json:"key,omitempty"`
	Request string `json:"request,omitempty"`
}

func (ForkBegun) entry() ledger.Entry {
	return ledger.Entry{Kind: "fork_begun", Keys: []string{ForkKey}}
}

// ForkEnded is a fork that was made, removed or given up.
type ForkEnded struct {
	Fork
	Answered
}

func (ForkEnded) entry() ledger.Entry {
	return ledger.Entry{Kind: "fork_ended", Drops: []string{ForkKey}}
}
