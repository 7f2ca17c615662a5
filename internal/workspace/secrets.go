package workspace

import (
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
)

// ScanBlob scans a stored blob as the file at path. One that a blobless clone
// lacks has no findings.
func (s *Session) ScanBlob(path fsguard.Address, id pack.ID) ([]scan.Finding, error) {
	blob, _, err := s.Objects.OpenBlob(id)
	if errors.Is(err, errs.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer blob.Close()
	return s.Scanner.Reader(path, blob)
}

// WithoutName drops the finding about a path's name. A link called .env holds
// only the name of the real one.
func (s *Session) WithoutName(path fsguard.Address, found []scan.Finding) []scan.Finding {
	byName, _ := s.Scanner.Name(path)
	return slices.DeleteFunc(found, func(f scan.Finding) bool { return f.Rule == byName.Rule })
}

// NewFindings drops the secrets that an earlier version of the file holds: the
// repository has those already, and they must not cost the file its protection.
func (s *Session) NewFindings(path fsguard.Address, found []scan.Finding, versions []pack.ID) ([]scan.Finding, error) {
	for _, id := range versions {
		if len(found) == 0 {
			break
		}
		known, err := s.ScanBlob(path, id)
		if err != nil {
			return nil, err
		}
		found = scan.Without(found, known)
	}
	return found, nil
}
