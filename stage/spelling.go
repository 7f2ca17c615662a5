package stage

import (
	"cmp"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage/gitindex"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

// Where a filesystem folds case or Unicode, one file answers to several names. A
// tree has it under the one that its folder lists, and no other.

// Spelled is [Scope.Clean] with each name as the disk has it.
func (s Scope) Spelled(root *fsguard.Root) (Scope, error) {
	clean, err := s.Clean()
	if err != nil {
		return nil, err
	}
	for i, typed := range clean {
		clean[i] = root.Spelling(typed)
	}
	return clean.Clean()
}

// SpelledIn is [Scope.Spelled] with each name as the snapshot has it. A path that
// stands on disk in another spelling is there in both.
func (s Scope) SpelledIn(root *fsguard.Root, snapshot *Snapshot) (Scope, error) {
	spelled, err := s.Spelled(root)
	for i, path := range spelled {
		spelled[i] = snapshot.spelling(root, path)
		if spelled[i] == path {
			continue
		}
		if st, _ := root.Lstat(path); st.Kind != fsguard.Missing {
			spelled = append(spelled, path)
		}
	}
	if err != nil {
		return nil, err
	}
	return spelled.Clean()
}

// withFormer adds the spellings that the previous capture had, so that they are not
// carried. A folder whose spelling has changed is covered whole.
func (s Scope) withFormer(root *fsguard.Root, previous *Snapshot) Scope {
	for _, now := range s {
		was := previous.spelling(root, now)
		for was.Dir() != now.Dir() {
			was, now = was.Dir(), now.Dir()
		}
		if was != now {
			s = append(s, was, now)
		}
	}
	return s
}

// Respelled returns s, the scope of a capture, with what a later capture of the same
// scope added for a name whose spelling had changed.
func (s Scope) Respelled(root *fsguard.Root, later Scope) Scope {
	if len(s) == 0 || slices.Equal(s, later) {
		return s
	}
	both, all := slices.Concat(s, later), slices.Clone(s)
	for _, path := range later {
		if slices.ContainsFunc(both, func(other fsguard.Address) bool { return root.Confuses(path, other) }) {
			all = append(all, path)
		}
	}
	all, _ = all.Clean() // both were
	return all
}

// spelling returns a with each name as the snapshot has it, as far as it does.
func (s *Snapshot) spelling(root *fsguard.Root, a fsguard.Address) fsguard.Address {
	if a == "" || root.Unambiguous(a) {
		return a
	}
	folder := s.spelling(root, a.Dir())
	a = folder.Join(a.Base())
	if n, err := s.Node(a); err != nil || n.Kind != Absent {
		return a
	}
	entries, _ := s.folder(folder) // Node has read both
	notes, _ := s.notes()
	for _, e := range entries {
		if root.Confuses(folder.Join(e.Name), a) {
			return folder.Join(e.Name)
		}
	}
	for _, n := range notes.under(folder) {
		if root.Confuses(n.Path, a) {
			return n.Path
		}
	}
	return a
}

// findAliases keeps a walk of part of a folder from finding one file under two names.
// It lists the folder only if a name that is new to r gives cause.
func (at *visit) findAliases(r *record) {
	var keys map[string]bool
	doubt := false
	for name := range at.focus.below {
		if _, known := r.find(name); known || at.dir == nil {
			continue
		}
		if keys == nil {
			keys = make(map[string]bool, len(r.entries))
			for i := range r.entries {
				keys[fsguard.Fold(r.entries[i].name)] = true
			}
		}
		key := fsguard.Fold(name)
		doubt = doubt || keys[key] || utf8.RuneCountInString(name) < len(name)
		keys[key] = true
	}
	if !doubt {
		return
	}
	names, err := at.dir.Names()
	if err != nil {
		return
	}
	slices.Sort(names)
	listed := map[string]string{}
	for _, name := range names {
		listed[fsguard.Fold(name)] = name
	}
	at.aliases, at.focus.below = map[string]bool{}, maps.Clone(at.focus.below)
	for _, name := range slices.Collect(maps.Keys(at.focus.below)) {
		real := listed[fsguard.Fold(name)]
		if _, itself := slices.BinarySearch(names, name); itself || real == "" || !at.onDisk(name) {
			continue
		}
		at.aliases[name] = true
		if !at.focus.confined {
			at.focus.below[real] = &focus{whole: true, reread: true}
		}
	}
}

// indexed returns the index's entry for a name in the folder at, and whether there is
// one. Under core.ignoreCase git finds it in any case.
func (at *visit) indexed(name string) (gitindex.Entry, bool) {
	return at.repo.index().Find(at.repo.indexedPath(at.repo.path(at, name)))
}

// indexedPath returns a file's or folder's path as the index spells it.
func (g *repository) indexedPath(path string) string {
	if !g.IgnoreCase {
		return path
	}
	index := g.index()
	if _, found := index.Find(path); found || index.Under(path).Len() > 0 {
		return path
	}
	spellings, _ := g.spellings.get(func() (map[string]string, error) {
		all := make(map[string]string, index.Len())
		for e := range index.All() {
			for a := fsguard.Address(e.Path); a != "" && all[gitrules.Lower(string(a))] == ""; a = a.Dir() {
				all[gitrules.Lower(string(a))] = string(a)
			}
		}
		return all, nil
	})
	return cmp.Or(spellings[gitrules.Lower(path)], path)
}
