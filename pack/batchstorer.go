package pack

import (
	"cmp"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/sprawlctl/sprawl/errs"
)

var _ storer.EncodedObjectStorer = (*Batch)(nil)

// SetEncodedObject adds an object and returns its id. It refuses a tree that
// git fsck would, such as one with a ".git", which go-git encodes all the same.
func (b *Batch) SetEncodedObject(o plumbing.EncodedObject) (ID, error) {
	if o == nil {
		return ID{}, errNil("object")
	}
	r, err := o.Reader()
	if err != nil {
		return ID{}, err
	}
	defer r.Close() //nolint:errcheck // only read
	if o.Type() == plumbing.BlobObject {
		return o.Hash(), b.AddStream(o.Hash(), o.Size(), r)
	}
	content, err := io.ReadAll(r)
	if err != nil {
		return ID{}, err
	}
	id := Hash(o.Type(), content)
	parsed := object{kind: o.Type(), content: content}
	if err := cmp.Or(checkNames(id, parsed), links(id, parsed, func(ID, plumbing.ObjectType) {})); err != nil {
		return ID{}, errs.New(errs.Invalid, "git would refuse the object: %v", err)
	}
	return id, b.Add(o.Type(), id, content)
}

func (b *Batch) ids() ([]ID, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.added)), nil
}

func (b *Batch) object(id ID) (*lazyObject, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	at, ok := b.added[id]
	switch {
	case !ok:
		return nil, errs.NotFound
	case b.flushed:
		return b.store.find(id)
	case b.failed != nil:
		return nil, b.failed
	}
	start := make([]byte, min(maxWholeHeader, b.draft.size()-at.offset()))
	_, err := b.draft.ReadAt(start, at.offset())
	h, malformed := parseEntry(start, 0)
	open := func() (io.ReadCloser, error) { return b.open(id, at.offset()+h.body) }
	return &lazyObject{id: id, kind: h.kind, size: h.size, open: open}, cmp.Or(err, malformed)
}

// open inflates the entry whose zlib stream starts at body.
func (b *Batch) open(id ID, body int64) (io.ReadCloser, error) {
	b.mu.Lock()
	flushed := b.flushed
	b.mu.Unlock()
	if flushed {
		return b.store.openContent(id)
	}
	z := new(inflater)
	return io.NopCloser(z), z.startFile(io.NewSectionReader(unflushed{b}, body, math.MaxInt64))
}

// unflushed reads a batch's draft while others add to it.
type unflushed struct{ batch *Batch }

func (u unflushed) ReadAt(p []byte, offset int64) (int, error) {
	u.batch.mu.Lock()
	defer u.batch.mu.Unlock()
	if u.batch.failed != nil {
		return 0, u.batch.failed
	}
	return u.batch.draft.ReadAt(p, offset)
}
