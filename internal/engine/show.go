package engine

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// Show returns the checkpoint that [history.FindCheckpoint] finds. An
// unavailable one lists no paths.
func (tx *Tx) Show(id string) (*Checkpoint, error) {
	found, err := history.FindCheckpoint(tx.Log.View, id)
	if err != nil {
		return nil, err
	}
	names, err := history.Names(tx.Log.View)
	if err != nil {
		return nil, err
	}
	saved, damage, err := tx.open(found)
	saved.Summary.Names = names[found.ID]
	c := &Checkpoint{Summary: saved.Summary, Files: []fsguard.Address{}, Excluded: []stage.Exclusion{}}
	if err != nil || c.Grade == history.Unavailable {
		return c, err
	} else if damage != nil {
		return nil, damage
	}
	previous, err := tx.before(c.Summary)
	if err != nil {
		return nil, err
	}
	return c, c.describe(previous, saved.Snapshot)
}

// before returns the state that a checkpoint's files are counted from: the one
// before it or, if there is none left, its parent commit.
func (tx *Tx) before(c Summary) (*stage.Snapshot, error) {
	if c.Previous != "" {
		if saved, err := tx.Load(c.Previous); err == nil {
			return saved.Snapshot, nil
		}
	}
	commit, err := tx.Store.Objects.Commit(plumbing.NewHash(c.ID))
	if err != nil {
		return nil, err
	}
	if len(commit.Parents) == 0 && tx.Store.Known.SHA256() {
		head, err := stage.OfCommit(tx.Store.Known, plumbing.NewHash(c.Head))
		if errors.Is(err, errs.NotFound) {
			err = nil // git has pruned it, so every file counts as new
		}
		return head, err
	}
	return stage.OfCommit(tx.Store.Objects, append(commit.Parents, plumbing.ZeroHash)[0])
}

// A Text is a file of a checkpoint, as far as it is safe to show.
type Text struct {
	// Text has each line with a secret masked. It is empty for a binary or private file.
	Text    string `json:"text"`
	Binary  bool   `json:"binary"` // or too large to show
	Private bool   `json:"private"`
}

// Text returns a file, or a link's target, that a checkpoint vouches for.
func (tx *Tx) Text(id string, path fsguard.Address) (*Text, error) {
	saved, err := tx.Load(id)
	if err != nil {
		return nil, err
	}
	if _, err := fsguard.ParseAddress(string(path)); err != nil {
		return nil, err
	}
	n, err := saved.Snapshot.Node(path)
	switch {
	case err != nil:
		return nil, err
	case !n.Stored() || !saved.Summary.Scope.Contains(path):
		return nil, errs.New(errs.NotFound, "checkpoint %s has saved no file %q", history.Short(saved.Summary.ID), path).
			WithHint("the log of that path lists the checkpoints around each change")
	case n.Private != "":
		return &Text{Private: true}, nil
	}
	content, isText, err := patcher{Tx: tx}.text(path, n, tx.openBlob)
	if err != nil {
		return nil, err
	}
	if !isText || n.LFS || !utf8.Valid(content) {
		return &Text{Binary: true}, nil
	}
	lines := strings.SplitAfter(string(content), "\n")
	for _, number := range tx.Scanner.Lines(path, content) {
		lines[number-1] = maskedLine + "\n"
	}
	return &Text{Text: strings.Join(lines, "")}, nil
}
