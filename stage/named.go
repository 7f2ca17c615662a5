package stage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage/sqlite"
)

// saveNamed puts in the vault each named file that the walk left out, or whose
// folder it did, as ignored or generated. No record has them: only a capture that
// names them again knows of them.
func (w *walker) saveNamed(ctx context.Context) (notes noteList, err error) {
	if w.Vault == nil || w.cache.root.notes == 0 {
		return nil, nil
	}
	records := map[fsguard.Address]*record{}
	byMain := map[fsguard.Address][]fsguard.Address{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.Scope, w.withDatabases(w.Named))))) {
		e, err := w.nearest(path, records)
		if err != nil {
			return nil, err
		}
		if why := e.why(); (why == Ignored || why == Generated || why == Bulky) && w.Scanner.MaskPath(path) == path && !w.namesWALIndex(path) {
			byMain[sqlite.Main(path)] = append(byMain[sqlite.Main(path)], path)
		}
	}
	for _, main := range slices.Sorted(maps.Keys(byMain)) {
		var found noteList
		if sqlite.Found(w.Root.Open, main) {
			found, err = w.readNamedDatabase(ctx, byMain[main])
		} else {
			found, err = w.readNamedAlone(byMain[main])
		}
		if err != nil {
			return nil, err
		}
		notes = append(notes, found...)
	}
	notes = slices.DeleteFunc(notes, func(n note) bool { return n.Path == "" })
	slices.SortFunc(notes, func(a, b note) int { return cmp.Compare(a.Path, b.Path) })
	return notes, nil
}

func (w *walker) namesWALIndex(path fsguard.Address) bool {
	db, found := strings.CutSuffix(string(path), sqlite.Index)
	return found && sqlite.Found(w.Root.Open, fsguard.Address(db))
}

func (w *walker) readNamedAlone(paths []fsguard.Address) (notes noteList, err error) {
	for _, path := range paths {
		var n note
		for range rereads {
			n, err = w.readNamed(path)
			if !errors.Is(err, errUnread) {
				break
			}
		}
		if err == nil {
			notes = append(notes, n)
		} else if !errors.Is(err, errUnread) && !errors.Is(err, errs.Exhausted) {
			return nil, err
		}
	}
	return notes, nil
}

// readNamedDatabase saves all of its files, or none.
func (w *walker) readNamedDatabase(ctx context.Context, paths []fsguard.Address) (notes noteList, err error) {
	for _, path := range paths {
		st, _ := w.Root.Lstat(path)
		if !w.mayKeep(path, st.Size) {
			return nil, nil
		}
	}
	dir, err := w.Root.OpenDir(paths[0].Dir())
	if err != nil {
		return nil, nil
	}
	defer dir.Close()
	none := func(string, fsguard.Stat) bool { return false }
	err = sqlite.Read(ctx, dir, sqlite.Main(paths[0]).Base(), none, func(set *sqlite.Set) (err error) {
		notes = make(noteList, len(paths))
		for i := 0; i < len(paths) && err == nil; i++ {
			switch st, f := set.Lstat(paths[i].Base()), set.Open(paths[i].Base()); {
			case f != nil:
				notes[i], err = w.putNamed(paths[i], &content{st: st, file: f})
			case st.Kind == fsguard.Missing:
				notes[i].Path = paths[i]
			default:
				err = errUnread
			}
		}
		if errors.Is(err, errUnread) {
			return sqlite.ErrChanged
		}
		return err
	})
	if errors.Is(err, sqlite.ErrChanged) || errors.Is(err, errs.Exhausted) {
		return nil, nil
	}
	return notes, err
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
	return w.putNamed(path, &content{st: st, file: f})
}

func (w *walker) putNamed(path fsguard.Address, c *content) (note, error) {
	name, err := w.put(c, false)
	return note{Path: path, Private: Ignored, Name: name.String(), Size: c.st.Size, Perm: new(Perm(c.st.Perm))}, err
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
