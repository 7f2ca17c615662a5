package workspace

import (
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/pack"
)

// Trees holds tree objects that may be in no repository yet.
type Trees map[pack.ID][]pack.Entry

// FromIndex builds the tree of a folder from the index entries under it, as
// git write-tree does, and adds it and its subtrees to t. prefix is "" or the
// folder's path with a slash. Unmerged and intent-to-add entries are left out.
func (t Trees) FromIndex(entries []gitdir.IndexEntry, prefix string) (pack.ID, error) {
	var tree []pack.Entry
	for len(entries) > 0 {
		first := entries[0]
		name, _, nested := strings.Cut(first.Path[len(prefix):], "/")
		if !nested {
			if first.Stage == 0 && !first.IntentToAdd {
				tree = append(tree, pack.Entry{Name: name, Mode: first.Mode, ID: first.ID})
			}
			entries = entries[1:]
			continue
		}
		inner := first.Path[:len(prefix)+len(name)+1]
		n := 1
		for n < len(entries) && strings.HasPrefix(entries[n].Path, inner) {
			n++
		}
		id, err := t.FromIndex(entries[:n], inner)
		if err != nil {
			return pack.ID{}, err
		}
		if len(t[id]) > 0 {
			tree = append(tree, pack.Entry{Name: name, Mode: filemode.Dir, ID: id})
		}
		entries = entries[n:]
	}
	data, err := pack.EncodeTree(tree)
	id := pack.Hash(plumbing.TreeObject, data)
	t[id] = tree
	return id, err
}

// Store adds to batch the tree id and those below it, except where base, a
// tree that a live ref holds, has the same one at the same path.
func (t Trees) Store(batch *pack.Batch, objects *pack.Store, id, base pack.ID) error {
	entries, ours := t[id]
	if !ours || id == base {
		return nil
	}
	held, err := objects.Tree(base)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.Mode != filemode.Dir {
			continue
		}
		if err := t.Store(batch, objects, e.ID, Subtree(held, e.Name)); err != nil {
			return err
		}
	}
	data, err := pack.EncodeTree(entries)
	if err != nil {
		return err
	}
	return batch.Add(plumbing.TreeObject, id, data)
}
