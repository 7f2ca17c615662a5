package history

import (
	"path"
	"strings"
	"time"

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
	// Doubts are those of the other files that had changed, outside any step, by the
	// time that they were next looked at. DoubtCount is exact where the list is cut.
	Doubts     []Doubt `json:"doubts,omitempty"`
	DoubtCount int     `json:"doubt_count,omitempty"`
}

// A Doubt is a file that changed either before a scoped checkpoint or after it.
type Doubt struct {
	Path fsguard.Address  `json:"path"`
	Kind stage.ChangeKind `json:"kind"`
	// SeenIn is the first checkpoint that has the change, or "" if only the folder has.
	SeenIn string `json:"seen_in,omitempty"`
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

// Forked says, in a fork's own ledger, where it came from.
type Forked struct {
	Fork
	// Edited is set if its first checkpoint has edits made after a crash, so that only
	// its source has what it began with.
	Edited bool      `json:"edited,omitempty"`
	Time   time.Time `json:"-"`
}

// ForkedKey is that of the [Forked].
const ForkedKey = "forked"

func (Forked) entry() ledger.Entry { return ledger.Entry{Kind: "forked", Keys: []string{ForkedKey}} }

func (f *Forked) complete(r ledger.Record) { f.Time = r.Time }

// ForkOf returns where a ledger's workspace was forked from, or nil. For a fork from
// before there was a [Forked], its first checkpoint tells all but its folder.
func ForkOf(view *ledger.View) (*Forked, error) {
	f, err := Get[Forked](view, ForkedKey)
	if f != nil || err != nil {
		return f, err
	}
	for r, err := range view.All() {
		if err != nil {
			return nil, err
		}
		if r.Kind != checkpointKind {
			continue
		}
		c, err := Decode[Checkpoint](r)
		if err != nil || c.Title != ForkTitle(c.Predecessor) {
			return nil, err
		}
		branch := strings.TrimPrefix(c.Branch, "refs/heads/")
		return &Forked{Fork: Fork{Branch: branch, Run: c.Run, Base: c.Head, Source: c.Predecessor, Checkpoint: c.ID, Left: []Left{}}, Time: c.Time}, nil
	}
	return nil, nil
}

// ForkTitle is that of a fork's first checkpoint.
func ForkTitle(source string) string { return "Fork of " + Short(source) }

// ForkApplied has paths that a step is to bring up to a fork's checkpoint. It comes
// before the step's first record, and a long list takes several.
type ForkApplied struct {
	Fork   string            `json:"fork"` // the id of its state
	Step   string            `json:"step"`
	Tip    string            `json:"tip"`
	TipSeq uint64            `json:"tip_seq"`
	Paths  []fsguard.Address `json:"paths"`
	Seq    uint64            `json:"-"`
}

// AppliedKey is the series of a fork's [ForkApplied]. With "" it starts that of every fork.
func AppliedKey(fork string) string { return path.Join("applied", fork) + "/" }

func (a ForkApplied) entry() ledger.Entry {
	return ledger.Entry{Kind: "fork_applied", Keys: []string{AppliedKey(a.Fork)}}
}

func (a *ForkApplied) complete(r ledger.Record) { a.Seq = r.Seq }
