package stage

import (
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
)

// NotesFolder reports whether a is a folder that the snapshot keeps for its own
// sake, with no file stored in it.
func (s *Snapshot) NotesFolder(a fsguard.Address) (bool, error) {
	notes, err := s.notes()
	return notes.at(a).Folder, err
}

// RawIndex returns the saved index file and, for a split one, its shared file.
// Both are nil if there was no index, or if it was withheld.
func (s *Snapshot) RawIndex() (index, shared []byte, err error) {
	if digest := s.Manifest.Index.Raw; digest != "" {
		index, err = s.ws.CAS.Get(ledger.Digest(digest))
	}
	if digest := s.Manifest.Index.Shared; digest != "" && err == nil {
		shared, err = s.ws.CAS.Get(ledger.Digest(digest))
	}
	return index, shared, err
}
