package store

import (
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/owner"
)

// Storer returns the store's objects and refs as go-git reads them. Every write
// is [errs.Unsupported].
func (s *Store) Storer() storer.Storer { return readOnly{s.Objects.Storer(), s.Git} }

type readOnly struct {
	storer.EncodedObjectStorer
	git *owner.GitDir
}

func (r readOnly) Reference(name plumbing.ReferenceName) (*plumbing.Reference, error) {
	id, found, err := r.git.Ref(name.String())
	if errors.Is(err, errs.Invalid) || err == nil && !found {
		return nil, plumbing.ErrReferenceNotFound
	}
	return plumbing.NewHashReference(name, id), err
}

func (r readOnly) IterReferences() (storer.ReferenceIter, error) {
	refs, err := r.git.Refs("refs/")
	var all []*plumbing.Reference
	for _, ref := range refs {
		all = append(all, plumbing.NewHashReference(plumbing.ReferenceName(ref.Name), ref.ID))
	}
	return storer.NewReferenceSliceIter(all), err
}

func (readOnly) SetReference(*plumbing.Reference) error              { return errReadOnly() }
func (readOnly) CheckAndSetReference(_, _ *plumbing.Reference) error { return errReadOnly() }
func (readOnly) RemoveReference(plumbing.ReferenceName) error        { return errReadOnly() }
func (readOnly) PackRefs() error                                     { return errReadOnly() }
func (readOnly) CountLooseRefs() (int, error)                        { return 0, errReadOnly() }

func errReadOnly() error {
	return errs.New(errs.Unsupported, "this storer only reads").WithHint("change refs with git itself")
}
