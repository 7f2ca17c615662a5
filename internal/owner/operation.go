package owner

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// An Operation is what git is in the middle of. The zero value is none.
type Operation struct {
	Name string // "merge", "rebase", "cherry-pick", "revert", "am" or [Uncommitted]
	// State differs between two operations, and as one of them goes on.
	State string
}

// Uncommitted names a squash, or a cherry-pick or revert with --no-commit. All that
// git keeps of it is the message for the next commit.
const Uncommitted = "squash"

// String joins the name and the state with a space. It is "" for none.
func (o Operation) String() string {
	if o.Name == "" {
		return ""
	}
	return o.Name + " " + o.State
}

// Operation reads the files that git keeps while an operation waits for its user.
func (d *GitDir) Operation() (Operation, error) {
	for _, sign := range [...]struct{ name, file, progress string }{
		{"am", "rebase-apply/applying", "rebase-apply/info"},
		{"rebase", "rebase-apply", "rebase-apply/next"},
		{"rebase", "rebase-merge", "rebase-merge/done"},
		{"merge", "MERGE_HEAD", "MERGE_HEAD"},
		{"cherry-pick", "CHERRY_PICK_HEAD", "CHERRY_PICK_HEAD"},
		{"revert", "REVERT_HEAD", "REVERT_HEAD"},
		{"cherry-pick", "sequencer/todo", "sequencer/todo"}, // between two of several commits
		{Uncommitted, "SQUASH_MSG", "SQUASH_MSG"},
		{Uncommitted, "MERGE_MSG", "MERGE_MSG"},
	} {
		st, err := d.Git.Info(sign.file)
		if err != nil {
			return Operation{}, err
		}
		if st.Kind == fsguard.Missing {
			continue
		}
		progress, err := readLine(d.Git, sign.progress)
		if err != nil && !absent(err) {
			return Operation{}, err
		}
		if sign.file == "sequencer/todo" && strings.HasPrefix(progress, "revert ") {
			sign.name = "revert"
		}
		sum := sha256.Sum256([]byte(progress))
		return Operation{sign.name, fmt.Sprintf("%x", sum[:6])}, nil
	}
	return Operation{}, nil
}
