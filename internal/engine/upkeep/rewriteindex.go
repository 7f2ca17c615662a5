package upkeep

import (
	"errors"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// An indexAt is a saved index on top of a commit.
type indexAt struct {
	stage.Index
	head string
}

type rewrittenIndex struct {
	stage.Index
	raw []byte // the new file, if there is one
}

// A staging is a saved index with the commit that holds its staged blobs.
type staging struct {
	index  *gitindex.Index
	commit pack.Commit
	blobs  []pack.Entry // each named by its id in the index
}

func readStaging(objects *pack.Store, s *stage.Snapshot) (st staging, err error) {
	if st.commit, err = objects.Commit(plumbing.NewHash(s.Manifest.Index.Staged)); err != nil {
		return st, err
	}
	if st.blobs, err = objects.Tree(st.commit.Tree); err != nil {
		return st, err
	}
	raw, err := s.IndexFile()
	if err != nil {
		return st, err
	}
	st.index, err = raw.Decode()
	return st, err
}

// blob returns the stored blob for an id in the index, or zero.
func (st staging) blob(id pack.ID) pack.ID {
	e, _ := pack.FindEntry(st.blobs, id.String())
	return e.ID
}

// rewriteIndex unstages what a snapshot's index has staged in the scope.
func (w *rewriter) rewriteIndex(s *stage.Snapshot) (next rewrittenIndex, err error) {
	key := indexAt{s.Manifest.Index, s.Manifest.Head}
	if next, done := w.indexes[key]; done {
		return next, nil
	}
	next.Index = key.Index
	if key.Private != "" {
		next.Index, err = w.rewritePrivateIndex(key.Index)
		w.indexes[key] = next
		return next, err
	}
	if key.Staged == "" || key.Raw == "" {
		return next, nil
	}
	st, err := readStaging(w.Objects, s)
	if err != nil {
		return next, err
	}
	kept, changed, err := w.unstage(st, plumbing.NewHash(key.head))
	if err != nil {
		return next, err
	}
	if changed {
		next, err = w.saveStaging(st, kept, key.Entries)
	}
	if err != nil {
		return next, err
	}
	w.indexes[key] = next
	return next, nil
}

// rewritePrivateIndex gives up an index in the vault that names anything in the scope.
func (w *rewriter) rewritePrivateIndex(saved stage.Index) (stage.Index, error) {
	raw, err := saved.PrivateFile(w.Vault.Read)
	if failedToLook(err) {
		return saved, err
	} else if err != nil {
		return saved, nil // it is under another key, or was left behind
	}
	index, err := raw.Decode()
	if err != nil {
		return saved, err
	}
	names := saved.PrivateNames()
	for e := range index.All() {
		path := fsguard.Address(e.Path)
		if !w.scope.Contains(path) {
			continue
		}
		saved = stage.Index{Entries: saved.Entries, Withheld: stage.Forgotten}
		if name := w.Vault.Name(e.ID); slices.Contains(names, name) {
			w.found[history.Version{Path: path, Blob: name.String(), Private: true}] = true
		}
	}
	return saved, nil
}

// unstage returns the entries, with those in the scope as they are in head.
func (w *rewriter) unstage(st staging, head pack.ID) (kept []gitindex.Entry, changed bool, err error) {
	base, err := stage.OfCommit(w.Known, head)
	if errors.Is(err, errs.NotFound) {
		err = nil // it was abandoned and has been purged; base is empty
	}
	for e := range st.index.All() {
		if path := fsguard.Address(e.Path); err == nil && !st.blob(e.ID).IsZero() && w.scope.Contains(path) {
			var committed stage.Node
			committed, err = base.Node(path)
			if err == nil && committed.ID != e.ID {
				e.Tail, err = base.Tail(path)
				changed, w.found[history.Version{Path: path, Blob: st.blob(e.ID).String()}] = true, true
				e.ID, e.Stat, e.IntentToAdd = committed.ID, (fsguard.Stat{}), false
				if !committed.Stored() {
					continue
				}
			}
		}
		kept = append(kept, e)
	}
	return kept, changed, err
}

// saveStaging gives an index other entries. One that cannot be rewritten, such as one with a
// conflict, is withheld under the digest that it had.
func (w *rewriter) saveStaging(st staging, entries []gitindex.Entry, digest string) (next rewrittenIndex, err error) {
	draft, unfit := st.index.Edit()
	if unfit != nil {
		return rewrittenIndex{Index: stage.Index{Entries: digest, Withheld: stage.Forgotten}}, nil
	}
	draft.Entries = entries
	raw, err := draft.Encode()
	if err != nil {
		return next, err
	}
	index, err := raw.Decode()
	if err != nil {
		return next, err
	}
	next = rewrittenIndex{stage.Index{Entries: index.Digest(), Raw: string(ledger.Sum(raw.Data)), SHA256: raw.SHA256}, raw.Data}
	named := map[pack.ID]bool{}
	for _, e := range entries {
		named[e.ID] = true
	}
	blobs := slices.DeleteFunc(st.blobs, func(e pack.Entry) bool { return !named[plumbing.NewHash(e.Name)] })
	if len(blobs) == 0 {
		return next, nil
	}
	tree, err := pack.EncodeTree(blobs)
	if err == nil {
		st.commit.Tree, err = w.add(plumbing.TreeObject, tree)
	}
	if err != nil {
		return next, err
	}
	id, err := w.add(plumbing.CommitObject, st.commit.Encode())
	next.Staged, w.pins[history.StagedPin(id.String())] = id.String(), id
	return next, err
}
