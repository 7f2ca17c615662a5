package owner

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// Roots are the objects from which git keeps others alive, in every worktree.
type Roots struct {
	Refs   []Ref           // with each HEAD
	Staged []plumbing.Hash // named by an index
	// Logged are named by a reflog, by ORIG_HEAD and its like, or by the notes
	// of a rebase or other operation under way. Some may be gone.
	Logged []plumbing.Hash
}

// Roots reads them in the order in which a commit hands objects on, from the
// index to a ref to its log, so that none slips through while git runs.
func (d *GitDir) Roots() (roots Roots, err error) {
	views, err := d.eachWorktree()
	if err != nil {
		return roots, err
	}
	for _, w := range views {
		ids, err := w.indexedObjects()
		if err != nil {
			return roots, fmt.Errorf("%s: %w", w.Git.Path(indexName), err) // it may be another worktree's
		}
		roots.Staged = append(roots.Staged, ids...)
	}
	for _, w := range views {
		refs, err := w.ownRefs()
		if err != nil {
			return roots, err
		}
		roots.Refs = append(roots.Refs, refs...)
	}
	for _, w := range views {
		ids, err := w.loggedObjects()
		if err != nil {
			return roots, err
		}
		roots.Logged = append(roots.Logged, ids...)
	}
	return roots, nil
}

// eachWorktree returns a view for reading each worktree's refs and index.
func (d *GitDir) eachWorktree() ([]*GitDir, error) {
	trees, err := d.Worktrees()
	views := make([]*GitDir, len(trees))
	for i, w := range trees {
		views[i] = d.seenFrom(w.Git)
	}
	return views, err
}

// ownRefs returns HEAD and the refs that lie in this worktree's git folder.
func (d *GitDir) ownRefs() ([]Ref, error) {
	alone := *d
	alone.Common, alone.linked = d.Git, false
	refs, err := alone.Refs("refs/")
	if err != nil {
		return nil, err
	}
	_, head, err := d.follow("HEAD")
	return append(refs, Ref{Name: "HEAD", ID: head.ID}), err
}

func (d *GitDir) indexedObjects() ([]plumbing.Hash, error) {
	raw, err := d.ReadIndex()
	if err != nil {
		return nil, err
	}
	return raw.Objects()
}

// isNote reports whether name is ORIG_HEAD or its like. With reftable most of
// them are refs, but FETCH_HEAD and MERGE_HEAD are always files.
func isNote(name string) bool {
	return !strings.Contains(name, "/") && strings.HasSuffix(name, "_HEAD") || name == "MERGE_AUTOSTASH" || name == "AUTO_MERGE"
}

func (d *GitDir) loggedObjects() ([]plumbing.Hash, error) {
	names, err := d.Git.Names("")
	if err != nil {
		return nil, err
	}
	noted, err := idsIn(d.Git, slices.DeleteFunc(names, func(name string) bool {
		return !isNote(name) && name != "rebase-merge" && name != "rebase-apply" && name != "sequencer"
	})...)
	if err != nil {
		return nil, err
	}
	logged, err := d.refs().logged()
	return append(noted, logged...), err
}

// idsIn takes for an id every word that could be one, in files and below folders.
func idsIn(git *fsguard.Store, names ...string) (ids []plumbing.Hash, err error) {
	read := func(name string, _ fsguard.Stat) error {
		data, err := git.ReadFile(name)
		if absent(err) {
			return nil
		}
		for word := range bytes.FieldsSeq(data) {
			if ref, ok := parseID(word); ok {
				ids = append(ids, ref.ID)
			}
		}
		return err
	}
	for _, name := range names {
		if isNote(name) {
			err = read(name, fsguard.Stat{})
		} else {
			err = walkFiles(git, name, read)
		}
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// Idle fails with [errs.Busy] if git holds the lock on an index of any
// worktree, since what it is staging there cannot be seen yet.
func (d *GitDir) Idle() error {
	views, err := d.eachWorktree()
	if err != nil {
		return err
	}
	for _, w := range views {
		names, err := w.Git.Names("")
		if err != nil {
			return err
		}
		for _, name := range names {
			if strings.Contains(name, indexName) && strings.HasSuffix(name, lockSuffix) {
				return errLocked(w.Git.Path(name))
			}
		}
	}
	return nil
}

func errLocked(path string) error {
	return errs.New(errs.Busy, "git holds the lock %q", path).
		WithHint("try again; if no git command is running, one crashed and that file can be removed")
}

// Tips returns what the refs name.
func Tips(refs []Ref) (ids []plumbing.Hash) {
	for _, ref := range refs {
		ids = append(ids, ref.ID)
	}
	return ids
}

// Needed returns the objects from which git gc keeps others alive: those that the refs,
// reflogs and indexes of every worktree name. Unlike [Roots], it has none that may be gone.
func (d *GitDir) Needed() (ids []plumbing.Hash, _ error) {
	views, err := d.eachWorktree()
	if err != nil {
		return nil, err
	}
	for _, w := range views {
		staged, _ := w.indexedObjects() // an index that cannot be read needs nothing
		refs, err := w.ownRefs()
		if err != nil {
			return nil, err
		}
		ids = append(append(ids, staged...), Tips(refs)...)
		for _, ref := range refs {
			log, err := w.Log(ref.Name)
			if err != nil {
				return nil, err
			}
			for _, entry := range log {
				ids = append(ids, plumbing.NewHash(entry.ID))
			}
		}
	}
	return slices.DeleteFunc(ids, plumbing.Hash.IsZero), nil
}
