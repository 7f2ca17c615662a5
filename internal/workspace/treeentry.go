package workspace

import (
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/pack"
)

// FindEntry looks a name up among a tree's entries, which are in git's order:
// a folder sorts as if its name ended in a slash.
func FindEntry(entries []pack.Entry, name string) (pack.Entry, bool) {
	for _, key := range [...]string{name, name + "/"} {
		i, found := slices.BinarySearchFunc(entries, key, func(e pack.Entry, key string) int {
			if e.Mode == filemode.Dir {
				return strings.Compare(e.Name+"/", key)
			}
			return strings.Compare(e.Name, key)
		})
		if found {
			return entries[i], true
		}
	}
	return pack.Entry{}, false
}

// Subtree returns the id of the folder called name, or zero if there is none.
func Subtree(entries []pack.Entry, name string) pack.ID {
	if e, _ := FindEntry(entries, name); e.Mode == filemode.Dir {
		return e.ID
	}
	return pack.ID{}
}
