package stage

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// A Forgetter amends the manifests of one content store, oldest first, for
// checkpoints from which a scope was purged.
type Forgetter struct {
	scope Scope
	owned func(pack.ID) bool

	last   [3]chain // of the notes, the index and the shared index, as last stored
	sha256 bool     // of the index being amended
	added  map[string][]byte
	traces map[string]map[string]bool // by chain
}

// NewForgetter returns one for scope. owned tells the blobs that stay anyway.
func NewForgetter(scope Scope, owned func(pack.ID) bool) *Forgetter {
	return &Forgetter{scope: scope, owned: owned, added: map[string][]byte{}, traces: map[string]map[string]bool{}}
}

// An Amendment is what a purge does to a snapshot.
type Amendment struct {
	// Gone are the paths taken from the tree or the vault. Each is noted as left out, so that no
	// restore takes it for absent. Emptied are the folders that held nothing else.
	Gone    []Exclusion
	Emptied []fsguard.Address
	// Index is the saved index as it will be, and IndexFile its file if that is new.
	Index     Index
	IndexFile []byte
	// Head replaces the manifest's, if anything else changes.
	Head string
	Kept string
	// Repositories replaces the manifest's, unless it is nil.
	Repositories []RepositoryCopy
}

// Amend returns the digest of the amended manifest, or "" if s needs none, and
// what belongs in the content store. A snapshot that never had anything of the
// scope needs one too if its notes or index are stored on top of some that did.
func (f *Forgetter) Amend(s *Snapshot, a Amendment) (digest string, blobs [][]byte, err error) {
	m, files := s.Manifest, [3][]byte{nil, a.IndexFile, nil}
	m.Index, m.Head, m.Kept, f.sha256 = a.Index, a.Head, a.Kept, a.Index.SHA256
	if a.Repositories != nil {
		m.Repositories = a.Repositories
	}
	if len(a.Gone) > 0 {
		m.Named = m.Named.forgetting(f.scope)
		files[0], err = s.notesWithout(a.Gone, a.Emptied)
		if err != nil {
			return "", nil, err
		}
	}
	content := Content(func(digest string) ([]byte, error) {
		data, added := f.added[digest] // a preview stores none
		if added {
			return data, nil
		}
		return s.content.read(digest)
	})
	var r Result
	for i, digest := range [...]*string{&m.Notes, &m.Index.Raw, &m.Index.Shared} {
		data, isNotes := files[i], i == 0
		if data == nil && f.leaks(content, m.Pieces(*digest), isNotes) {
			data, err = content.file(m, *digest)
			if err != nil {
				return "", nil, err
			}
		}
		if data == nil {
			continue
		}
		file := content.extend(f.last[i], sum(data), data)
		f.added[sum(file.piece)] = file.piece
		if m.Version == 1 || f.leaks(content, file.pieces, isNotes) {
			file = content.extend(nil, file.digest, data)
			f.added[file.digest] = data
		}
		f.last[i], *digest = file.pieces, r.add(file)
	}
	if r.Blobs == nil && m.Index == s.Manifest.Index && m.Kept == s.Manifest.Kept && a.Repositories == nil {
		return "", nil, nil
	}
	m.setChains(r.chains, m.Chains)
	digest, err = r.addManifest(m)
	return digest, r.Blobs, err
}

// forgetting returns the notes on named files, with those in scope left out.
func (l noteList) forgetting(scope Scope) noteList {
	l = slices.Clone(l)
	for i, n := range l {
		if n.Name != "" && scope.Contains(n.Path) {
			l[i] = note{Path: n.Path, Reason: Forgotten}
		}
	}
	return l
}

func (s *Snapshot) notesWithout(gone []Exclusion, emptied []fsguard.Address) ([]byte, error) {
	old, err := s.notes()
	if err != nil {
		return nil, err
	}
	notes := slices.DeleteFunc(slices.Clone(old), func(n note) bool {
		return slices.Contains(emptied, n.Path) || slices.ContainsFunc(gone, func(x Exclusion) bool { return x.Path.Contains(n.Path) })
	})
	for _, x := range gone {
		notes = append(notes, note{Path: x.Path, Reason: x.Reason, Folder: x.Folder})
	}
	for _, folder := range emptied {
		n := old.at(folder)
		n.Path, n.Folder = folder, true
		notes = append(notes, n)
	}
	slices.SortFunc(notes, func(a, b note) int { return cmp.Compare(a.Path, b.Path) })
	return json.Marshal(notes)
}

// leaks reports whether the earlier files in a chain tell more of the scope than
// the last one, or cannot be read.
func (f *Forgetter) leaks(content Content, pieces chain, isNotes bool) bool {
	for n := 1; n < len(pieces); n++ {
		earlier, last := f.tracesIn(content, pieces[:n], isNotes), f.tracesIn(content, pieces, isNotes)
		if earlier == nil || slices.ContainsFunc(slices.Collect(maps.Keys(earlier)), func(trace string) bool { return !last[trace] }) {
			return true
		}
	}
	return false
}

// tracesIn returns the names and ids of the scope in the file that pieces make,
// or nil if it cannot be read.
func (f *Forgetter) tracesIn(content Content, pieces chain, isNotes bool) map[string]bool {
	key := strings.Join(pieces, "")
	if f.traces[key] != nil {
		return f.traces[key]
	}
	var entries []gitindex.Entry
	data, err := content.replay(pieces)
	if err == nil && isNotes {
		var notes noteList
		err = json.Unmarshal(data, &notes)
		for _, n := range notes {
			entries = append(entries, gitindex.Entry{Path: string(n.Path), ID: plumbing.NewHash(n.Name)})
		}
	} else if err == nil {
		entries, err = gitindex.File{Data: data, SHA256: f.sha256}.Listed()
	}
	if err != nil {
		return nil
	}
	traces := map[string]bool{}
	for _, e := range entries {
		inScope := f.scope.Contains(fsguard.Address(e.Path))
		if inScope {
			traces[e.Path] = true
		}
		// An entry of a split index that has no name may be for any path.
		if (inScope || e.Path == "") && !e.ID.IsZero() && !f.owned(e.ID) {
			traces[e.ID.String()] = true
		}
	}
	f.traces[key] = traces
	return traces
}

// DropCache removes the stat cache, so that the next capture starts cold.
func DropCache(folder *fsguard.Store) error { return folder.RemoveAll(cacheFile) }
