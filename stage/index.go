package stage

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/ledger"
	records "github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
)

// readIndex returns an empty index along with any error.
func readIndex(git *gitdir.Dir) (gitdir.RawIndex, *gitdir.Index, error) {
	raw, err := git.ReadIndex()
	if err == nil {
		var index *gitdir.Index
		if index, err = raw.Decode(); err == nil {
			return raw, index, nil
		}
	}
	return raw, &gitdir.Index{}, err
}

// An indexState is the git index as this capture finds it.
type indexState struct {
	Index
	changed bool // it has to be saved
	raw     gitdir.RawIndex
}

// openTop sets up the workspace's own repository. It decodes the index only if
// the file has changed, or later if the walk has a question for it.
func (w *walker) openTop(previous Manifest) (state indexState, err error) {
	if w.top, err = w.newRepository(w.s.Git, ""); err != nil {
		return state, err
	}
	st, err := w.s.Git.IndexStat()
	if err != nil {
		return state, err
	}
	stamp := fingerprint(w.top.rules, fmt.Appendf(nil, "%v %v", stampOf(st), w.s.Head.Commit))
	state.Index = previous.Index
	if stamp == w.cache.Index && (!w.Strict || state.Withheld == "") {
		w.top.index = sync.OnceValue(func() *gitdir.Index {
			_, index, err := readIndex(w.s.Git)
			if err != nil && state.Withheld != Unreadable {
				w.fail(err)
			}
			return index
		})
	} else {
		raw, index, err := readIndex(w.s.Git)
		digest := index.Digest()
		entries := hex.EncodeToString(digest[:])
		switch {
		case errors.Is(err, errs.Corrupt), errors.Is(err, errs.Unsupported):
			// The files still deserve their checkpoint.
			state.Index = Index{Withheld: Unreadable}
		case err != nil:
			return state, err
		case entries != state.Entries || previous.Head != headText(w.s.Head) || state.Withheld != "":
			state = indexState{Index: Index{Entries: entries}, changed: true, raw: raw}
		}
		w.top.index = func() *gitdir.Index { return index }
		w.cache.Sparse = slices.ContainsFunc(index.Entries, func(e gitdir.IndexEntry) bool { return e.SkipWorktree })
		if w.cache.Index = 0; w.settled(st) {
			w.cache.Index = stamp
		}
	}
	// With no sparse checkout, skip-worktree only hides an ordinary file from git.
	sparse, err := w.s.Git.Config.Bool("core.sparseCheckout", false)
	w.top.sparse = sparse && w.cache.Sparse
	w.top.key = fingerprint(w.top.rules, []byte(state.Entries), w.s.Head.Commit[:], strconv.AppendBool(nil, sparse))
	return state, err
}

func headText(head gitdir.Head) string {
	if head.Commit.IsZero() {
		return ""
	}
	return head.Commit.String()
}

// saveIndex scans the staged blobs, gives them a commit to be pinned by, and
// returns the bytes to store. An index that stages a new secret is withheld.
func (w *walker) saveIndex(state *indexState, captured *Snapshot) (blobs [][]byte, err error) {
	staged, findings, err := w.stagedBlobs(captured)
	if err != nil {
		return nil, err
	}
	if len(findings) > 0 {
		state.Withheld = Sensitive
		for _, f := range findings {
			if captured.Manifest.Scope.Contains(f.Path) {
				w.findings = append(w.findings, f)
			}
		}
		return nil, nil
	}
	if len(staged) > 0 && w.Into != nil {
		if state.Staged, err = w.holdStaged(staged); err != nil {
			return nil, err
		}
	}
	if state.raw.Data != nil {
		state.Raw, blobs = string(ledger.Sum(state.raw.Data)), append(blobs, state.raw.Data)
	}
	if state.raw.Shared != nil {
		state.SharedName = state.raw.SharedName
		state.Shared, blobs = string(ledger.Sum(state.raw.Shared)), append(blobs, state.raw.Shared)
	}
	return blobs, nil
}

// stagedBlobs returns the objects that the index names and HEAD does not hold
// at the same path, and the new secrets in them.
func (w *walker) stagedBlobs(captured *Snapshot) (staged []pack.Entry, findings []scan.Finding, err error) {
	index, trees := w.top.index(), workspace.Trees{}
	root, err := trees.FromIndex(index.Entries, "")
	if err != nil {
		return nil, nil, err
	}
	head := newSnapshot(w.s.Workspace, w.held.bases[0], nil)
	changes, err := trees.Compare(w.s.Objects, head.Tree, root)
	if err != nil {
		return nil, nil, err
	}
	var entries []gitdir.IndexEntry
	for _, c := range changes {
		entries = append(entries, gitdir.IndexEntry{Path: string(c.Path), Mode: c.To.Mode, ID: c.To.ID})
	}
	for _, e := range index.Entries {
		if e.Stage != 0 || e.IntentToAdd {
			entries = append(entries, e)
		}
	}
	seen := map[pack.ID]bool{}
	for _, e := range entries {
		found, err := w.scanStagedName(e, head)
		if err != nil {
			return nil, nil, err
		}
		findings = append(findings, found...)
		if !e.Mode.IsFile() || e.IntentToAdd || len(found) > 0 {
			continue
		}
		if has, err := w.s.Objects.Has(e.ID); err != nil {
			return nil, nil, err
		} else if !has {
			continue // a blobless clone's, which git fetches on demand
		}
		if !seen[e.ID] {
			staged = append(staged, pack.Entry{Name: e.ID.String(), Mode: filemode.Regular, ID: e.ID})
		}
		seen[e.ID] = true
		if found, err = w.scanStaged(e, head, captured); err != nil {
			return nil, nil, err
		}
		findings = append(findings, found...)
	}
	return staged, findings, nil
}

// scanStagedName finds a token in a path that the index has and head does not.
func (w *walker) scanStagedName(staged gitdir.IndexEntry, head *Snapshot) ([]scan.Finding, error) {
	path := fsguard.Address(staged.Path)
	if w.s.Scanner.MaskPath(path) == path {
		return nil, nil
	}
	if e, err := head.entry(path); e.Name != "" || err != nil {
		return nil, err
	}
	return w.s.Scanner.Bytes(path, nil), nil
}

func (w *walker) scanStaged(staged gitdir.IndexEntry, known ...*Snapshot) ([]scan.Finding, error) {
	path, id := fsguard.Address(staged.Path), staged.ID
	var versions []pack.ID
	for _, s := range known {
		e, err := s.entry(path)
		if err != nil || e.ID == id {
			return nil, err
		}
		if e.Mode.IsFile() {
			versions = append(versions, e.ID)
		}
	}
	findings, err := w.s.ScanBlob(path, id)
	if staged.Mode == filemode.Symlink {
		findings = w.s.WithoutName(path, findings)
	}
	if err != nil || len(findings) == 0 {
		return nil, err
	}
	if held, err := w.held.elsewhere(id, 0, true); held || err != nil {
		return nil, err
	}
	return w.s.NewFindings(path, findings, versions)
}

// holdStaged makes a commit that depends on nothing but the objects it holds.
func (w *walker) holdStaged(staged []pack.Entry) (string, error) {
	tree, err := pack.EncodeTree(staged)
	if err != nil {
		return "", err
	}
	who := pack.Signature{Name: records.DefaultActor, Email: records.Email, When: time.Unix(1, 0).UTC()}
	commit := pack.Commit{Tree: pack.Hash(plumbing.TreeObject, tree), Author: who, Committer: who, Message: "Staged content\n"}
	data := commit.Encode()
	id := pack.Hash(plumbing.CommitObject, data)
	return id.String(), errors.Join(w.Into.Add(plumbing.TreeObject, commit.Tree, tree), w.Into.Add(plumbing.CommitObject, id, data))
}
