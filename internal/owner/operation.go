package owner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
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

// Operation reads the files and refs that git keeps while an operation waits
// for its user.
func (d *GitDir) Operation() (Operation, error) {
	for _, sign := range [...]struct{ name, mark, progress string }{
		{"am", "rebase-apply/applying", "rebase-apply/info"},
		{"rebase", "rebase-apply", "rebase-apply/next"},
		{"rebase", "rebase-merge", "rebase-merge/done"},
		{"merge", "MERGE_HEAD", "MERGE_HEAD"},
		{"cherry-pick", "CHERRY_PICK_HEAD", ""},
		{"revert", "REVERT_HEAD", ""},
		{"cherry-pick", "sequencer/todo", "sequencer/todo"}, // between two of several commits
		{Uncommitted, "SQUASH_MSG", "SQUASH_MSG"},
		{Uncommitted, "MERGE_MSG", "MERGE_MSG"},
	} {
		progress, found, err := d.progress(sign.mark, sign.progress)
		if err != nil {
			return Operation{}, err
		}
		if !found {
			continue
		}
		if sign.mark == "sequencer/todo" && strings.HasPrefix(progress, "revert ") {
			sign.name = "revert"
		}
		sum := sha256.Sum256([]byte(progress))
		return Operation{sign.name, fmt.Sprintf("%x", sum[:6])}, nil
	}
	return Operation{}, nil
}

// CheckOperation refuses a commit in the middle of anything but [Uncommitted], and
// reports whether that is under way.
func (d *GitDir) CheckOperation() (uncommitted bool, err error) {
	busy, err := d.Operation()
	if err != nil || busy.Name == "" {
		return false, err
	}
	autostash, err := d.value("MERGE_AUTOSTASH") // which git's commit applies
	if err == nil && (busy.Name != Uncommitted || autostash != "") {
		err = errs.New(errs.Precondition, "a git %s is in progress", busy.Name).
			WithHint("finish it with git (`git commit`, or its --continue) or abort it; `sprawlctl checkpoint` works meanwhile")
	}
	return err == nil, err
}

// EndUncommitted does what git does after a commit, or it would offer the message for the next one.
func (d *GitDir) EndUncommitted(ctx context.Context) error {
	t, err := d.Prepare(ctx, Edit{Operation: func(files OperationFiles) (OperationFiles, error) {
		left := maps.Clone(files) // a bisection goes on
		for _, name := range [...]string{"SQUASH_MSG", "MERGE_MSG", "MERGE_MODE", "AUTO_MERGE"} {
			delete(left, name)
		}
		return left, nil
	}})
	if err != nil {
		return err
	}
	return t.Commit()
}

// progress returns the text of file, if mark exists. With no file, mark is a
// ref and the text is its id.
func (d *GitDir) progress(mark, file string) (text string, found bool, err error) {
	if file == "" {
		ref, err := d.refs().read(mark)
		if errors.Is(err, errs.Corrupt) { // git passes over it too
			err = nil
		}
		return ref.ID.String(), ref.Name != "", err
	}
	st, err := d.Git.Info(mark)
	if st.Kind == fsguard.Missing {
		return "", false, err
	}
	text, err = readLine(d.Git, file)
	if absent(err) {
		err = nil
	}
	return text, true, err
}
