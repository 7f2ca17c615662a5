package stage

import (
	"cmp"
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Amend returns the manifest m with the snapshot's notes, for a tree from which
// the paths in gone were taken. Each is noted as left out, so that no restore
// takes it for absent. emptied are the folders that held nothing else.
//
// It returns the manifest's digest and what belongs in the content store.
func (s *Snapshot) Amend(m Manifest, gone []Exclusion, emptied []fsguard.Address) (digest string, blobs [][]byte, err error) {
	var r Result
	if len(gone) > 0 {
		old, err := s.notes()
		if err != nil {
			return "", nil, err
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
		if m.Notes, err = r.addJSON(notes); err != nil {
			return "", nil, err
		}
	}
	digest, err = r.addJSON(m)
	return digest, r.Blobs, err
}

// DropCache removes the stat cache, so that the next capture reads every file.
func DropCache(folder *fsguard.Store) error { return folder.RemoveAll(cacheFile) }
