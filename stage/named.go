package stage

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// saveNamed puts in the vault each named file that the walk left out, or whose
// folder it did, as ignored or generated. No record has them: only a capture that
// names them again knows of them.
func (w *walker) saveNamed() (notes noteList, err error) {
	if w.Vault == nil || w.cache.root.notes == 0 {
		return nil, nil
	}
	records := map[fsguard.Address]*record{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.Scope, w.Named)))) {
		e, err := w.nearest(path, records)
		if err != nil {
			return nil, err
		}
		if why := e.why(); why != Ignored && why != Generated && why != Bulky || w.Scanner.MaskPath(path) != path {
			continue
		}
		for range rereads {
			var n note
			n, err = w.readNamed(path)
			if err == nil && n.Path != "" {
				notes = append(notes, n)
			}
			if !errors.Is(err, errUnread) {
				break
			}
		}
		if err != nil && !errors.Is(err, errUnread) && !errors.Is(err, errs.Exhausted) {
			return nil, err
		}
	}
	return notes, nil
}

// nearest returns the entry at path, or that of the folder above which has no record.
func (w *walker) nearest(path fsguard.Address, records map[fsguard.Address]*record) (entry, error) {
	if path == "" {
		return w.cache.root, nil
	}
	folder, err := w.nearest(path.Dir(), records)
	if err != nil || !folder.entered() {
		return folder, err
	}
	r := records[path.Dir()]
	if r == nil {
		r, err = w.cache.load(&folder)
		if err != nil {
			return entry{}, err
		}
		records[path.Dir()] = r
	}
	i, found := r.find(path.Base())
	if !found {
		return entry{}, nil
	}
	return r.entries[i], nil
}

// readNamed returns the note on a file or its absence, or else the zero note.
func (w *walker) readNamed(path fsguard.Address) (note, error) {
	st, err := w.Root.Lstat(path)
	switch {
	case err != nil, st.Kind != fsguard.File && st.Kind != fsguard.Missing, !w.mayKeep(path, st.Size):
		return note{}, nil
	case st.Kind == fsguard.Missing:
		return note{Path: path}, nil
	}
	f, err := w.Root.Open(path)
	if err != nil {
		return note{}, errUnread
	}
	defer f.Close()
	name, err := w.put(&content{st: st, file: f}, false)
	return note{Path: path, Private: Ignored, Name: name.String(), Size: st.Size, Perm: new(Perm(st.Perm))}, err
}

// NamedPaths returns the files that were looked at only because they were named.
func (m Manifest) NamedPaths() (paths []fsguard.Address) {
	for _, n := range m.Named {
		paths = append(paths, n.Path)
	}
	return paths
}

// withNamed returns the notes with those on named files in their places.
func (s *Snapshot) withNamed() (noteList, error) {
	notes, err := s.notes()
	named := s.Manifest.Named
	if len(named) == 0 || err != nil {
		return notes, err
	}
	all := slices.Concat(named, notes)
	slices.SortStableFunc(all, func(a, b note) int { return cmp.Compare(a.Path, b.Path) })
	return slices.CompactFunc(all, func(a, b note) bool { return a.Path == b.Path }), nil
}
