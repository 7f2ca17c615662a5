package stage

import (
	"errors"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
)

// A BlobScanner looks for secrets in what git stores, or is about to.
type BlobScanner struct {
	*scan.Scanner
	Objects *pack.Store
}

// Stored returns the secrets in a blob, as the file or link at path, that none
// of the earlier versions holds. A blob that a blobless clone lacks has none.
func (s BlobScanner) Stored(path fsguard.Address, mode filemode.FileMode, id pack.ID, versions ...pack.ID) ([]scan.Finding, error) {
	blob, _, err := s.Objects.OpenBlob(id)
	if errors.Is(err, errs.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer blob.Close()
	found, err := s.Reader(path, blob)
	if err != nil {
		return nil, err
	}
	return s.Fresh(path, mode, found, versions...)
}

// Fresh drops the findings that an earlier version holds: the repository has
// those already, and they must not cost the file its protection. It also drops
// that about a link's name, since a link called .env only names the real one.
func (s BlobScanner) Fresh(path fsguard.Address, mode filemode.FileMode, found []scan.Finding, versions ...pack.ID) ([]scan.Finding, error) {
	if mode == filemode.Symlink {
		byName, _ := s.Name(path)
		found = slices.DeleteFunc(found, func(f scan.Finding) bool { return f.Rule == byName.Rule })
	}
	for i := 0; i < len(versions) && len(found) > 0; i++ {
		known, err := s.Stored(path, filemode.Regular, versions[i])
		if err != nil {
			return nil, err
		}
		found = scan.Without(found, known)
	}
	return found, nil
}
