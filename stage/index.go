package stage

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// readIndex returns an empty index along with any error.
func readIndex(read func() (gitindex.File, error)) (gitindex.File, *gitindex.Index, error) {
	raw, err := read()
	if err == nil {
		var index *gitindex.Index
		raw.Mtime = 0 // keep all stat data: mayAskIndex has a finer test of what is too recent
		index, err = raw.Decode()
		if err == nil {
			return raw, index, nil
		}
	}
	return raw, &gitindex.Index{}, err
}

// An indexState is the git index as this capture finds it.
type indexState struct {
	Index
	changed bool // it has to be saved
	raw     gitindex.File
	// own and shared are its files, once chaining is done.
	own, shared chained
	chaining    sync.WaitGroup
}

// chain works out how the index's files are stored, beside the walk.
func (s *indexState) chain(previous *Snapshot, storing bool) {
	was := previous.Manifest.Index
	most := cmp.Or(was.Shared, was.Raw) // most entries are in the shared file, if there is one
	s.chaining.Go(func() {
		switch {
		case s.raw.Shared != nil:
			s.own, s.shared = previous.chainOn(was.Raw, s.raw.Data, storing), previous.chainOn(most, s.raw.Shared, storing)
		case s.raw.Data != nil:
			s.own = previous.chainOn(most, s.raw.Data, storing)
		}
	})
}

// openIndex sets up the workspace's own repository. It decodes the index only if
// the file has changed, or later if the walk has a question for it.
func (w *walker) openIndex() error {
	top, previous := w.newRepository(w.Repository, ""), w.Previous.Manifest
	w.top, w.index.Index = top, previous.Index
	stamp := fingerprint(top.rules, fmt.Appendf(nil, "%v %v", stampOf(top.IndexStat), top.Head))
	// What the vault needs of a withheld index depends on the files too.
	if stamp == w.cache.Index && previous.Index.Withheld == "" {
		top.index = sync.OnceValue(func() *gitindex.Index {
			_, index, err := readIndex(top.ReadIndex)
			w.check(err)
			return index
		})
	} else {
		raw, index, err := readIndex(top.ReadIndex)
		switch entries := index.Digest(); {
		case errors.Is(err, errs.Corrupt), errors.Is(err, errs.Unsupported):
			// The files still deserve their checkpoint.
			w.index.Index = Index{Withheld: Unreadable}
		case err != nil:
			return err
		case entries != previous.Index.Entries || previous.Head != top.headText() || previous.Index.Withheld != "":
			w.index.Index, w.index.changed, w.index.raw = Index{Entries: entries}, true, raw
		}
		top.index = func() *gitindex.Index { return index }
		w.cache.Index, w.cache.Sparse = 0, false
		for e := range index.Flagged() {
			w.cache.Sparse = w.cache.Sparse || e.SkipWorktree
		}
		if w.settled(top.IndexStat) {
			w.cache.Index = stamp
		}
	}
	// With no sparse checkout, skip-worktree only hides an ordinary file from git.
	top.Sparse = top.Sparse && w.cache.Sparse
	top.key = fingerprint(top.rules, []byte(w.index.Entries), top.Head[:], strconv.AppendBool(nil, top.Sparse))
	return nil
}

// saveIndex scans the staged blobs, gives them a commit to be pinned by, and
// adds its files to r. An index that stages a new secret is withheld from the store.
func (w *walker) saveIndex(r *Result) error {
	state := &w.index
	staged, findings, err := w.stagedBlobs(r.Snapshot)
	if err != nil {
		return err
	}
	if len(findings) > 0 {
		state.Withheld = Sensitive
		for _, f := range findings {
			if r.Manifest.Scope.Contains(f.Path) {
				w.findings = append(w.findings, f)
			}
		}
		return w.keepIndexPrivate(staged, r.Snapshot)
	}
	if len(staged) > 0 && w.Into != nil {
		state.Staged, err = w.holdStaged(staged)
	}
	state.chaining.Wait()
	state.SHA256, state.SharedName = state.raw.SHA256, state.raw.SharedName
	state.Raw, state.Shared = r.add(state.own), r.add(state.shared)
	return err
}

// A stagedBlob has id in the index, and stored in the store. They differ only under SHA-256.
type stagedBlob struct {
	path       fsguard.Address
	id, stored pack.ID
}

// stagedBlobs returns the objects that the index names and HEAD does not hold
// at the same path, and the new secrets in them.
func (w *walker) stagedBlobs(captured *Snapshot) (staged []stagedBlob, findings []scan.Finding, err error) {
	index, trees := w.top.index(), pack.Trees{}
	if index.Len() == 0 {
		return nil, nil, nil
	}
	root, err := index.TreeBeside(trees, func(folder fsguard.Address) (pack.ID, error) {
		e, err := w.head.entry(folder)
		return e.ID, err
	})
	if err != nil {
		return nil, nil, err
	}
	changes, err := trees.Compare(w.Objects, w.head.Tree, root)
	if err != nil {
		return nil, nil, err
	}
	var entries []gitindex.Entry
	for _, c := range changes {
		if c.To.Mode != filemode.Empty {
			entries = append(entries, gitindex.Entry{Path: string(c.Path), Mode: c.To.Mode, ID: c.To.ID})
		}
	}
	for e := range index.Flagged() {
		if e.Stage != 0 || e.IntentToAdd {
			entries = append(entries, e)
		}
	}
	seen := map[pack.ID]bool{}
	for _, e := range entries {
		found, err := w.scanStagedName(e)
		if err != nil {
			return nil, nil, err
		}
		findings = append(findings, found...)
		if !e.Mode.IsFile() || e.IntentToAdd {
			continue
		}
		if has, err := w.held.has(e.ID); err != nil {
			return nil, nil, err
		} else if !has {
			continue // a blobless clone's, which git fetches on demand
		}
		id, err := w.stagedID(e.ID)
		if err != nil {
			return nil, nil, err
		}
		if !seen[e.ID] {
			staged = append(staged, stagedBlob{fsguard.Address(e.Path), e.ID, id})
		}
		seen[e.ID] = true
		if len(found) > 0 {
			continue
		}
		if found, err = w.scanStaged(e, id, w.head, captured); err != nil {
			return nil, nil, err
		}
		findings = append(findings, found...)
	}
	return staged, findings, nil
}

// scanStagedName finds a token in a path that the index has and HEAD does not.
func (w *walker) scanStagedName(staged gitindex.Entry) ([]scan.Finding, error) {
	path := fsguard.Address(staged.Path)
	if w.Scanner.MaskPath(path) == path {
		return nil, nil
	}
	if e, err := w.head.entry(path); e.Name != "" || err != nil {
		return nil, err
	}
	return w.Scanner.Bytes(path, nil), nil
}

func (w *walker) scanStaged(staged gitindex.Entry, stored pack.ID, known ...*Snapshot) ([]scan.Finding, error) {
	path, id := fsguard.Address(staged.Path), staged.ID
	var versions []pack.ID
	for _, s := range known {
		e, err := s.entry(path)
		if err != nil || e.ID == id || e.ID == stored {
			return nil, err
		}
		if e.Mode.IsFile() {
			versions = append(versions, e.ID)
		}
	}
	findings, err := w.blobs.Stored(path, staged.Mode, id, versions...)
	if err != nil || len(findings) == 0 {
		return nil, err
	}
	for _, id := range [...]pack.ID{id, stored} {
		if held, err := w.held.elsewhere(id, 0, true); held || err != nil {
			return nil, err
		}
	}
	return findings, nil
}

// Who makes a commit for which no caller named anyone. Any actor has that address.
const (
	Actor = "sprawl"
	Email = "sprawl@sprawl.invalid"
)

// holdStaged makes a commit that depends on nothing but the objects it holds.
func (w *walker) holdStaged(blobs []stagedBlob) (string, error) {
	staged := make([]pack.Entry, len(blobs))
	for i, b := range blobs {
		staged[i] = pack.Entry{Name: b.id.String(), Mode: filemode.Regular, ID: b.stored}
		if !w.Objects.SHA256() {
			continue
		}
		if err := w.copyBlob(b.id, b.stored); err != nil {
			return "", err
		}
	}
	tree, err := pack.EncodeTree(staged)
	if err != nil {
		return "", err
	}
	who := pack.Signature{Name: Actor, Email: Email, When: time.Unix(1, 0).UTC()}
	commit := pack.Commit{Tree: pack.Hash(plumbing.TreeObject, tree), Author: who, Committer: who, Message: "Staged content\n"}
	data := commit.Encode()
	id := pack.Hash(plumbing.CommitObject, data)
	return id.String(), errors.Join(w.Into.Add(plumbing.TreeObject, commit.Tree, tree), w.Into.Add(plumbing.CommitObject, id, data))
}
