package pack

import (
	"errors"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/sprawlctl/sprawl/errs"
)

// Storer returns the store as go-git's object storage, for object.GetCommit
// and the like. It is safe for concurrent use, and refuses writes: those go to
// a [Batch]. Content is read when it is asked for, as by [Store.OpenBlob].
func (s *Store) Storer() storer.EncodedObjectStorer { return readOnly{find: s.find, list: s.list} }

// readOnly makes go-git's object storage of a lookup and a listing.
type readOnly struct {
	find func(ID) (*lazyObject, error)
	list func() ([]ID, error)
}

// NewEncodedObject returns an empty object in memory.
func (readOnly) NewEncodedObject() plumbing.EncodedObject { return new(plumbing.MemoryObject) }

// SetEncodedObject fails with [errs.Unsupported].
func (readOnly) SetEncodedObject(plumbing.EncodedObject) (ID, error) { return ID{}, errReadOnly() }

// AddAlternate fails with [errs.Unsupported].
func (readOnly) AddAlternate(string) error {
	return errs.New(errs.Unsupported, "this storage cannot add an alternate").WithHint("list it in objects/info/alternates")
}

// EncodedObject returns an object of that type, or [plumbing.ErrObjectNotFound].
func (r readOnly) EncodedObject(t plumbing.ObjectType, id ID) (plumbing.EncodedObject, error) {
	if r.find == nil {
		return nil, errNotOpen()
	}
	o, err := r.find(id)
	switch {
	case errors.Is(err, errs.NotFound), err == nil && t != plumbing.AnyObject && t != o.kind:
		return nil, plumbing.ErrObjectNotFound // unwrapped, as go-git compares with ==
	case err != nil:
		return nil, err
	}
	return o, nil
}

// HasEncodedObject returns nil, or [plumbing.ErrObjectNotFound].
func (r readOnly) HasEncodedObject(id ID) error {
	_, err := r.EncodedObject(plumbing.AnyObject, id)
	return err
}

// EncodedObjectSize returns the size of an object's content.
func (r readOnly) EncodedObjectSize(id ID) (int64, error) {
	o, err := r.EncodedObject(plumbing.AnyObject, id)
	if err != nil {
		return 0, err
	}
	return o.Size(), nil
}

// IterEncodedObjects yields each object of that type once, in the order of ids.
func (r readOnly) IterEncodedObjects(t plumbing.ObjectType) (storer.EncodedObjectIter, error) {
	if r.list == nil {
		return nil, errNotOpen()
	}
	ids, err := r.list()
	if err != nil {
		return nil, err
	}
	slices.SortFunc(ids, compareIDs)
	return &objectIter{from: r, kind: t, left: slices.Compact(ids)}, nil
}

// An objectIter passes over the ids of other types, and those pruned meanwhile.
// go-git's own would stop at the first.
type objectIter struct {
	from readOnly
	kind plumbing.ObjectType
	left []ID
}

func (it *objectIter) Next() (plumbing.EncodedObject, error) {
	for len(it.left) > 0 {
		o, err := it.from.EncodedObject(it.kind, it.left[0])
		it.left = it.left[1:]
		if !errors.Is(err, plumbing.ErrObjectNotFound) {
			return o, err
		}
	}
	return nil, io.EOF
}

func (it *objectIter) ForEach(visit func(plumbing.EncodedObject) error) error {
	if visit == nil {
		return errNil("callback")
	}
	return storer.ForEachIterator(it, visit)
}

func (it *objectIter) Close() { it.left = nil }

// A lazyObject is go-git's view of an object whose content is not yet read.
// Like go-git's own stored objects, it ignores attempts to change it.
type lazyObject struct {
	id   ID
	kind plumbing.ObjectType
	size int64
	open func() (io.ReadCloser, error)
}

func (o *lazyObject) Hash() ID                        { return o.id }
func (o *lazyObject) Type() plumbing.ObjectType       { return o.kind }
func (o *lazyObject) Size() int64                     { return o.size }
func (o *lazyObject) Reader() (io.ReadCloser, error)  { return o.open() }
func (o *lazyObject) Writer() (io.WriteCloser, error) { return nil, errReadOnly() }
func (o *lazyObject) SetType(plumbing.ObjectType)     {}
func (o *lazyObject) SetSize(int64)                   {}

func errReadOnly() error {
	return errs.New(errs.Unsupported, "stored objects are read-only").WithHint("add new objects to a batch from Store.NewBatch")
}
