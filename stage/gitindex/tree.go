package gitindex

import (
	"cmp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// Tree builds the tree of the entries, as git write-tree does, into trees. Unmerged and
// intent-to-add entries are left out.
func (x *Index) Tree(trees pack.Trees) (pack.ID, error) {
	return newTreeBuilder(trees).build(*x, "")
}

// SkippedTree is [Index.Tree] of a folder's skip-worktree entries, each as amend gives it.
func (x *Index) SkippedTree(trees pack.Trees, folder string, amend func(Entry) (_ Entry, keep bool)) (pack.ID, error) {
	under, skipped := x.Under(folder), *x
	skipped.slots = nil
	for _, s := range under.slots {
		if s.marks&skipMark != 0 {
			skipped.slots = append(skipped.slots, s)
		}
	}
	b := newTreeBuilder(trees)
	b.amend = amend
	return b.build(skipped, strings.TrimPrefix(folder+"/", "/"))
}

// TreeBeside is [Index.Tree], less each tree that held gives for its folder. It does
// not even build those that git has cached, so its cost follows what is staged.
func (x *Index) TreeBeside(trees pack.Trees, held func(folder fsguard.Address) (pack.ID, error)) (pack.ID, error) {
	b := newTreeBuilder(trees)
	b.held = held
	if x.frame == nil {
		return b.build(*x, "")
	}
	last := "/"
	for folder, id := range x.frame.cachedFolders {
		if strings.HasPrefix(folder, last) {
			continue
		}
		have, err := b.heldAt(folder)
		if err != nil || have == id && folder == "" {
			return id, err
		}
		if have == id {
			b.cached[folder], last = id, folder
		}
	}
	return b.build(*x, "")
}

// A treeBuilder names a folder by its prefix: "", or its path with a slash.
type treeBuilder struct {
	trees  pack.Trees
	held   func(fsguard.Address) (pack.ID, error)
	amend  func(Entry) (Entry, bool)
	cached map[string]pack.ID // by git, and held
}

func newTreeBuilder(trees pack.Trees) *treeBuilder {
	return &treeBuilder{
		trees: trees, cached: map[string]pack.ID{},
		held:  func(fsguard.Address) (pack.ID, error) { return pack.ID{}, nil },
		amend: func(e Entry) (Entry, bool) { return e, true },
	}
}

func (b *treeBuilder) heldAt(prefix string) (pack.ID, error) {
	return b.held(fsguard.Address(strings.TrimSuffix(prefix, "/")))
}

// build returns zero for a folder below the root that has nothing to put in a tree.
func (b *treeBuilder) build(rest Index, prefix string) (pack.ID, error) {
	if id, found := b.cached[prefix]; found {
		return id, nil
	}
	var tree []pack.Entry
	for rest.Len() > 0 {
		e, n := rest.entry(rest.slots[0]), 1
		name, _, nested := strings.Cut(e.Path[len(prefix):], "/")
		if nested {
			inner := e.Path[:len(prefix)+len(name)+1]
			below := rest
			below.slots = rest.slots[:rest.seek(inner[:len(inner)-1]+afterSlash)]
			id, err := b.build(below, inner)
			if err != nil {
				return id, err
			}
			n = below.Len()
			if !id.IsZero() {
				tree = append(tree, pack.Entry{Name: name, Mode: filemode.Dir, ID: id})
			}
		} else if e, keep := b.amend(e); keep && e.Stage == 0 && !e.IntentToAdd {
			tree = append(tree, pack.Entry{Name: name, Mode: e.Mode, ID: e.ID})
		}
		rest.slots = rest.slots[n:]
	}
	if len(tree) == 0 && prefix != "" {
		return pack.ID{}, nil
	}
	id, err := b.trees.Add(tree)
	have, heldErr := b.heldAt(prefix)
	if have == id {
		delete(b.trees, id)
	}
	return id, cmp.Or(err, heldErr)
}

// FromTree returns the index that stages a tree, with no stat data. Past limit
// entries it is [errs.Exhausted]: a tree that names the same subtrees over and
// over is tiny in a pack and endless as an index.
func FromTree(objects *pack.Store, tree pack.ID, limit int) (*Draft, error) {
	index := &Draft{sha256: objects.SHA256()}
	var add func(tree pack.ID, at fsguard.Address) error
	add = func(tree pack.ID, at fsguard.Address) error {
		entries, err := objects.Tree(tree)
		if err != nil {
			return err
		}
		tails, err := objects.Tails(tree)
		for i := 0; i < len(entries) && err == nil; i++ {
			switch e := entries[i]; {
			case e.Mode == filemode.Dir:
				err = add(e.ID, at.Join(e.Name))
			case len(index.Entries) == limit:
				err = errs.New(errs.Exhausted, "the tree has over %d paths", limit)
			default:
				index.Entries = append(index.Entries, Entry{Path: string(at.Join(e.Name)), Mode: e.Mode, ID: e.ID, Tail: tails[e.ID]})
			}
		}
		return err
	}
	return index, add(tree, "")
}
