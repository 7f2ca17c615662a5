package upkeep

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// A rewriter makes checkpoints anew without the paths in a scope. Whatever they
// share is rewritten once.
type rewriter struct {
	*store.Tx
	own   *store.Log
	scope stage.Scope
	batch *pack.Batch // nil in a preview
	owned pack.Set    // what the owner's refs reach

	pruned func(stage.RepositoryCopy) []pack.ID // see [rewriter.findPruned]

	found map[history.Version]bool
	pins  map[string]pack.ID

	trees     map[treeAt]*thinned
	indexes   map[indexAt]rewrittenIndex
	manifests map[manifestAt]amended
	tainted   map[pack.ID]bool
	forgetter *stage.Forgetter // of the catalog in hand
}

func newRewriter(tx *store.Tx, own *store.Log, scope stage.Scope) *rewriter {
	return &rewriter{
		Tx: tx, own: own, scope: scope, found: map[history.Version]bool{}, pins: map[string]pack.ID{},
		trees: map[treeAt]*thinned{}, indexes: map[indexAt]rewrittenIndex{}, manifests: map[manifestAt]amended{}, tainted: map[pack.ID]bool{},
	}
}

// A treeAt is a tree where it stands.
type treeAt struct {
	path fsguard.Address
	tree pack.ID
}

// A thinned tree is one without the scope.
type thinned struct {
	entries []pack.Entry
	id      pack.ID
	below   []*thinned
	gone    []stage.Exclusion
	emptied []fsguard.Address
	// foreign is set if some of what went is in none of the owner's commits.
	foreign bool
}

type manifestAt struct {
	digest, gone string
}

// An amended manifest has the digest "" if it needs no change.
type amended struct {
	digest   string
	self     bool // the checkpoint is the owner's first commit
	lessened bool // it now leaves out something that it vouched for
}

// rewrite returns what replaces c, if anything has to.
func (w *rewriter) rewrite(b *catalog, c *checkpoint) (r replacement, changed bool, err error) {
	commit, err := w.Objects.Commit(c.commit())
	if err != nil {
		return r, false, err
	}
	tree, err := w.thin(treeAt{"", commit.Tree})
	if err != nil {
		return r, false, err
	}
	r = replacement{old: c, tree: tree.id}
	if r.amended, err = w.amend(b, c, tree); err != nil {
		return r, false, err
	}
	changed = r.digest != ""
	if !changed {
		r.digest = c.Manifest
	} else if r.self {
		commit.Parents = []pack.ID{c.commit()}
	}
	if len(commit.Parents) > 0 {
		if tainted, err := w.taints(commit.Parents[0]); err != nil {
			return r, false, err
		} else if tainted {
			commit.Parents, changed = nil, true
		}
	}
	if !changed {
		return r, false, nil
	}
	// The last trailer keeps apart checkpoints that differed only in what went.
	commit.Message, _, _ = strings.Cut(commit.Message, manifestTrailer)
	commit.Tree, commit.Message = tree.id, commit.Message+manifestTrailer+r.digest+"\nSprawling-Replaces: "+c.ID+"\n"
	if r.id, err = w.add(plumbing.CommitObject, commit.Encode()); err != nil {
		return r, false, err
	}
	w.pins[history.Pin(c.Run, r.id.String())] = r.id
	return r, true, w.store(tree)
}

func (w *rewriter) add(kind plumbing.ObjectType, content []byte) (pack.ID, error) {
	id := pack.Hash(kind, content)
	if w.batch == nil {
		return id, nil
	}
	return id, w.batch.Add(kind, id, content)
}

// store adds the trees that thinning made, each once.
func (w *rewriter) store(t *thinned) error {
	if t.entries == nil {
		return nil
	}
	data, err := pack.EncodeTree(t.entries)
	t.entries = nil
	if err == nil {
		_, err = w.add(plumbing.TreeObject, data)
	}
	for _, below := range t.below {
		err = errors.Join(err, w.store(below))
	}
	return err
}

// thin takes the scope out of a tree, and notes the versions in it.
func (w *rewriter) thin(at treeAt) (*thinned, error) {
	if t := w.trees[at]; t != nil {
		return t, nil
	}
	entries, err := w.Objects.Tree(at.tree)
	if err != nil {
		return nil, err
	}
	t, kept := &thinned{id: at.tree}, []pack.Entry{}
	for _, e := range entries {
		path, folder := at.path.Join(e.Name), e.Mode == filemode.Dir
		below := &thinned{id: e.ID}
		if folder && w.scope.Touches(path) {
			if below, err = w.thin(treeAt{path, e.ID}); err != nil {
				return nil, err
			}
			t.foreign = t.foreign || below.foreign
		}
		if w.scope.Contains(path) && e.Mode != filemode.Submodule {
			if !folder {
				w.found[history.Version{Path: path, Blob: e.ID.String()}], t.foreign = true, t.foreign || !w.owned.Has(e.ID)
			}
			t.gone = append(t.gone, stage.Exclusion{Path: path, Reason: stage.Forgotten, Folder: folder})
			continue
		}
		t.gone, t.emptied = append(t.gone, below.gone...), append(t.emptied, below.emptied...)
		if len(below.gone) > 0 && below.id == pack.Hash(plumbing.TreeObject, nil) {
			t.emptied = append(t.emptied, path)
			continue
		}
		e.ID = below.id
		if len(below.gone) > 0 {
			t.below = append(t.below, below)
		}
		kept = append(kept, e)
	}
	w.trees[at] = t
	if len(t.gone) == 0 || w.scope.Contains(at.path) {
		return t, nil
	}
	data, err := pack.EncodeTree(kept)
	t.entries, t.id = kept, pack.Hash(plumbing.TreeObject, data)
	return t, err
}

// taints reports whether a commit that the owner has abandoned, or an ancestor,
// has content in the scope which only checkpoints on top of it keep alive.
func (w *rewriter) taints(id pack.ID) (bool, error) {
	if tainted, known := w.tainted[id]; known || w.owned.Has(id) {
		return tainted, nil
	}
	commit, err := w.Objects.Commit(id)
	if errors.Is(err, errs.NotFound) {
		return false, nil // as beyond the boundary of a shallow clone
	} else if err != nil {
		return false, err
	}
	tree, err := w.thin(treeAt{"", commit.Tree})
	if err != nil {
		return false, err
	}
	tainted := tree.foreign
	for _, parent := range commit.Parents {
		above, err := w.taints(parent)
		if err != nil {
			return false, err
		}
		tainted = tainted || above
	}
	w.tainted[id] = tainted
	return tainted, nil
}

// amend stores the manifest that goes with a thinned tree.
func (w *rewriter) amend(b *catalog, c *checkpoint, tree *thinned) (a amended, err error) {
	key := manifestAt{c.Manifest, fmt.Sprintf("%#v %#v", tree.gone, tree.emptied)}
	if a, done := w.manifests[key]; done {
		return a, nil
	}
	s, err := b.Snapshot(c.Checkpoint)
	if err != nil {
		return a, err
	}
	m := s.Manifest
	index, err := w.rewriteIndex(s)
	if err != nil {
		return a, err
	}
	gone, err := w.goneWithPrivate(s, tree.gone)
	if err != nil {
		return a, err
	}
	change := stage.Amendment{Gone: gone, Emptied: tree.emptied, Index: index.Index, IndexFile: index.raw, Head: m.Head}
	if m.Head == stage.Self {
		change.Head = c.ID
	}
	// Commits that the owner has dropped are not kept for undo at this price.
	tainted, err := w.taints(plumbing.NewHash(m.Kept))
	if err != nil {
		return a, err
	} else if !tainted {
		change.Kept = m.Kept
	}
	change.Repositories = w.withoutCopies(m.Repositories)
	var blobs [][]byte
	a.digest, blobs, err = w.forgetter.Amend(s, change)
	if a.digest != "" {
		a.lessened = index.Withheld == stage.Forgotten || slices.ContainsFunc(gone, func(x stage.Exclusion) bool { return m.Scope.Touches(x.Path) })
		a.self = m.Head == stage.Self
	}
	for i := 0; i < len(blobs) && err == nil && w.Writing(); i++ {
		_, err = b.Content.Put(blobs[i])
	}
	if !a.self { // or it names this checkpoint alone
		w.manifests[key] = a
	}
	return a, err
}
