package pack

import (
	"cmp"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A TreeDelta is a path at which two trees differ. The zero entry is absent.
type TreeDelta struct {
	Path     fsguard.Address
	From, To Entry
}

// Folders returns a tree's entries in one of its folders, or none.
type Folders func(fsguard.Address) ([]Entry, error)

// DiffTrees visits each path below folder whose entries differ, or every path.
// It goes into a folder only if visit returned true for it.
func DiffTrees(from, to Folders, folder fsguard.Address, everything bool, visit func(TreeDelta) bool) error {
	old, err := from(folder)
	if err != nil {
		return err
	}
	now, err := to(folder)
	if err != nil {
		return err
	}
	compare := func(name string, a, b Entry) error {
		if a == b && !everything {
			return nil
		}
		path := folder.Join(name)
		if visit(TreeDelta{path, a, b}) && (a.Mode == filemode.Dir || b.Mode == filemode.Dir) {
			return DiffTrees(from, to, path, everything, visit)
		}
		return nil
	}
	matched := 0
	for i, b := range now {
		var a Entry
		found := i < len(old) && old[i].Name == b.Name
		if found {
			a = old[i]
		} else {
			a, found = FindEntry(old, b.Name)
		}
		if found {
			matched++
		}
		if err := compare(b.Name, a, b); err != nil {
			return err
		}
	}
	for i := 0; matched < len(old) && i < len(old); i++ {
		if _, kept := FindEntry(now, old[i].Name); !kept {
			if err := compare(old[i].Name, old[i], Entry{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Compare returns, in byte order, the files, links and gitlinks that differ
// between two trees, either of which may be in t. A folder counts as absent.
func (t Trees) Compare(objects *Store, from, to ID) ([]TreeDelta, error) {
	// DiffTrees reads a folder right after visiting it, so one pair is enough.
	at := TreeDelta{From: Entry{Mode: filemode.Dir, ID: from}, To: Entry{Mode: filemode.Dir, ID: to}}
	side := func(e *Entry) Folders {
		return func(fsguard.Address) ([]Entry, error) {
			if entries, built := t[e.ID]; built || e.Mode != filemode.Dir {
				return entries, nil
			}
			return objects.Tree(e.ID)
		}
	}
	var changes []TreeDelta
	err := DiffTrees(side(&at.From), side(&at.To), "", false, func(c TreeDelta) bool {
		at = c
		for _, e := range []*Entry{&c.From, &c.To} {
			if e.Mode == filemode.Dir {
				*e = Entry{}
			}
		}
		if c.From != c.To {
			changes = append(changes, c)
		}
		return true
	})
	slices.SortFunc(changes, func(a, b TreeDelta) int { return cmp.Compare(a.Path, b.Path) })
	return changes, err
}
