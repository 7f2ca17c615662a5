package pack

import (
	"sort"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Trees holds tree objects that may be in no repository yet.
type Trees map[ID][]Entry

// Add hashes the tree of the entries, which it sorts and keeps.
func (t Trees) Add(tree []Entry) (ID, error) {
	data, err := EncodeTree(tree)
	id := Hash(plumbing.TreeObject, data)
	t[id] = tree
	return id, err
}

// Store adds to batch the tree id and those below it, except where base, a
// tree that a live ref holds, has the same one at the same path.
func (t Trees) Store(batch *Batch, id, base ID) error {
	entries, ours := t[id]
	if !ours || id == base {
		return nil
	}
	held, err := batch.store.Tree(base)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.Mode != filemode.Dir {
			continue
		}
		if err := t.Store(batch, e.ID, Subtree(held, e.Name)); err != nil {
			return err
		}
	}
	data, err := EncodeTree(entries)
	if err != nil {
		return err
	}
	return batch.Add(plumbing.TreeObject, id, data)
}

// FindEntry looks a name up among a tree's entries, which are in git's order:
// a folder sorts as if its name ended in a slash.
func FindEntry(entries []Entry, name string) (Entry, bool) {
	for _, mode := range [...]filemode.FileMode{filemode.Regular, filemode.Dir} {
		key := Entry{Name: name, Mode: mode}
		i, found := sort.Find(len(entries), func(i int) int { return key.compare(&entries[i]) })
		if found && entries[i].Name == name {
			return entries[i], true
		}
	}
	return Entry{}, false
}

// Subtree returns the id of the folder called name, or zero if there is none.
func Subtree(entries []Entry, name string) ID {
	if e, _ := FindEntry(entries, name); e.Mode == filemode.Dir {
		return e.ID
	}
	return ID{}
}
