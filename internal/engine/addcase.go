package engine

import (
	"slices"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

// key is the same for all paths that git takes for one.
func (a *adder) key(path fsguard.Address) fsguard.Address {
	if a.rules.IgnoreCase {
		return fsguard.Address(gitrules.Lower(string(path)))
	}
	return path
}

// spellings are the names that the index has for files, and for folders, by key.
type spellings struct {
	files, folders map[fsguard.Address][]fsguard.Address
}

func (a *adder) indexSpellings() spellings {
	s := spellings{map[fsguard.Address][]fsguard.Address{}, map[fsguard.Address][]fsguard.Address{}}
	for e := range a.oldIndex.All() {
		path := fsguard.Address(e.Path)
		s.files[a.key(path)] = append(s.files[a.key(path)], path)
		for dir := path.Dir(); dir != "" && !slices.Contains(s.folders[a.key(dir)], dir); dir = dir.Dir() {
			s.folders[a.key(dir)] = append(s.folders[a.key(dir)], dir)
		}
	}
	return s
}

// respell gives items the names that git would. Under core.ignoreCase a change of case
// is no change: a file keeps the index's name, and a new one joins the index's folder.
func (a *adder) respell(items []stage.Item) error {
	if !a.rules.IgnoreCase {
		return nil
	}
	indexed := a.indexSpellings()
	taken := map[fsguard.Address]fsguard.Address{} // by key
	for i, item := range items {
		if item.Kind == stage.LeftOut || item.Kind == stage.Sparse {
			continue
		}
		key := a.key(item.Path)
		name := taken[key.Dir()].Join(item.Path.Base())
		known, folders := indexed.files[key], indexed.folders[key]
		if item.Kind == stage.Folder && !slices.ContainsFunc(known, a.isGitlink) {
			known = nil
			// Git deletes first, and forgets a folder with its last file.
			if len(folders) > 0 && (folders[0] == name || slices.ContainsFunc(folders, a.keepsAFile)) {
				known = folders[:1]
			}
		}
		if len(known) > 0 {
			name = known[0]
		}
		other, twice := taken[key]
		switch {
		case twice:
			return twoSpellings(other, item.Path)
		case len(known) > 1:
			return twoSpellings(known[0], known[1])
		case name != item.Path && !a.tx.Root.FoldsCase():
			return twoSpellings(name, item.Path)
		}
		taken[key], items[i].Path = name, name
	}
	return nil
}

func (a *adder) keepsAFile(folder fsguard.Address) bool {
	for e := range a.oldIndex.Under(string(folder)).All() {
		if a.outOfReach(e) || a.onDisk(e) {
			return true
		}
	}
	return false
}

// onDisk asks as git does, by the index's name. A filesystem that folds case or Unicode
// may find what no listing has shown.
func (a *adder) onDisk(e gitindex.Entry) bool {
	st, err := a.tx.Root.Lstat(fsguard.Address(e.Path))
	return err == nil && st.Kind != fsguard.Missing && (st.Kind != fsguard.Folder || e.Mode == filemode.Submodule)
}

func twoSpellings(one, other fsguard.Address) error {
	return errs.New(errs.Unsupported, "%q and %q are one name under core.ignoreCase, and two in the index or on disk", one, other).
		WithHint("rename with `git mv`, or " + owner.UseGit)
}
