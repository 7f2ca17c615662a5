package gitdir

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// An Operation is what git is in the middle of. The zero value is none.
type Operation struct {
	Name string // "merge", "rebase", "cherry-pick", "revert" or "am"
	// State differs between two operations, and as one of them goes on.
	State string
}

// String joins the name and the state with a space. It is "" for none.
func (o Operation) String() string {
	if o.Name == "" {
		return ""
	}
	return o.Name + " " + o.State
}

// Operation reads the files that git keeps while an operation waits for its user.
func (d *Dir) Operation() (Operation, error) {
	for _, sign := range [...]struct{ name, file, progress string }{
		{"am", "rebase-apply/applying", "rebase-apply/info"},
		{"rebase", "rebase-apply", "rebase-apply/next"},
		{"rebase", "rebase-merge", "rebase-merge/done"},
		{"merge", "MERGE_HEAD", "MERGE_HEAD"},
		{"cherry-pick", "CHERRY_PICK_HEAD", "CHERRY_PICK_HEAD"},
		{"revert", "REVERT_HEAD", "REVERT_HEAD"},
		{"cherry-pick", "sequencer/todo", "sequencer/todo"}, // between two of several commits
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
		if strings.HasPrefix(progress, "revert ") {
			sign.name = "revert"
		}
		sum := sha256.Sum256([]byte(progress))
		return Operation{sign.name, fmt.Sprintf("%x", sum[:6])}, nil
	}
	return Operation{}, nil
}
