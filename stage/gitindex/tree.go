package gitindex

import (
	"iter"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// Tree builds the tree of a folder from the entries under it, as git write-tree
// does, into trees. prefix is "" or the folder's path with a slash. Unmerged and
// intent-to-add entries are left out.
func Tree(trees pack.Trees, entries iter.Seq[Entry], prefix string) (pack.ID, error) {
	var files []pack.Entry
	for e := range entries {
		if e.Stage == 0 && !e.IntentToAdd {
			files = append(files, pack.Entry{Name: e.Path, Mode: e.Mode, ID: e.ID})
		}
	}
	return trees.Build(files, prefix)
}

// TreeBeside is [Tree] of all of x. It builds no folder that git has cached as the tree
// that held gives for it, so its cost follows what is staged.
func (x *Index) TreeBeside(trees pack.Trees, held func(folder fsguard.Address) (pack.ID, error)) (pack.ID, error) {
	if x.frame == nil || len(x.frame.trees) == 0 {
		return Tree(trees, x.All(), "")
	}
	whole, last := map[string]pack.ID{}, "/"
	for folder, id := range x.frame.cachedFolders {
		if strings.HasPrefix(folder, last) {
			continue
		}
		have, err := held(fsguard.Address(strings.TrimSuffix(folder, "/")))
		if err != nil || have == id && folder == "" {
			return id, err
		}
		if have == id {
			whole[folder], last = id, folder
		}
	}
	var entries []Entry
	for i := 0; i < x.Len(); {
		e, n := x.entry(x.slots[i]), 1
		for end := range len(e.Path) {
			if e.Path[end] != '/' {
				continue
			}
			if id, found := whole[e.Path[:end+1]]; found {
				e = Entry{Path: e.Path[:end], Mode: filemode.Dir, ID: id}
				n = x.Under(e.Path).Len()
				break
			}
		}
		entries, i = append(entries, e), i+n
	}
	return Tree(trees, slices.Values(entries), "")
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
