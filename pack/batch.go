package pack

import (
	"bytes"
	"hash/crc32"
	"io"
	"math"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
)

// A Batch gathers new objects for one pack. It holds them encoded in memory,
// and past a few megabytes in a temporary file that git does not see. It is
// safe for concurrent use.
//
// It is a go-git storer.EncodedObjectStorer of the objects added, and of no
// others. They can be read back at any time, but a reader that is open during
// Flush fails from then on.
type Batch struct {
	readOnly
	store *Store
	taken atomic.Int64 // bytes of content
	solo  sync.Mutex

	mu      sync.Mutex
	draft   *draft
	added   map[ID]place
	flushed bool
	size    int64
	failed  error // why nothing more can be added
}

// A place is a [record] without its id. With the offset in halves, it needs no padding.
type place struct{ crc, high, low uint32 }

func (p place) offset() int64 { return int64(p.high)<<32 | int64(p.low) }

// soloBytes is how much one encoder deflates before a second is worth setting up.
const soloBytes = 128 << 10

// NewBatch returns an empty batch, which the caller must close.
func (s *Store) NewBatch() *Batch {
	if s.checkOpen() != nil || s.sha256 {
		return new(Batch)
	}
	b := &Batch{store: s, draft: s.newDraft(), added: map[ID]place{}}
	b.readOnly = readOnly{find: b.object, list: b.ids}
	if s.encoders.first.Load() == nil {
		// While the caller looks for something to add, an idle core can set one up.
		b.solo.Lock()
		go func() {
			defer b.solo.Unlock()
			s.warmEncoder()
		}()
	}
	return b
}

// Add compresses an object on the caller's goroutine. It trusts that id is the
// object's [Hash], does not keep content, and ignores an id it already has.
func (b *Batch) Add(t plumbing.ObjectType, id ID, content []byte) error {
	if t < plumbing.CommitObject || t > plumbing.TagObject {
		return errs.New(errs.Invalid, "an object cannot have the type %s", t)
	}
	return b.add(math.MaxInt64, t, id, int64(len(content)), bytes.NewReader(content))
}

// AddStream adds a blob of any size in bounded memory. If r does not hold that
// blob it fails with [errs.Conflict], and the batch is as it was.
func (b *Batch) AddStream(id ID, size int64, r io.Reader) error {
	return b.AddStreamUpTo(math.MaxInt64, id, size, r)
}

// AddStreamUpTo is AddStream that gives up with [errs.Exhausted], and adds
// nothing, as soon as the batch's Size would pass limit.
func (b *Batch) AddStreamUpTo(limit int64, id ID, size int64, r io.Reader) error {
	if r == nil {
		return errNil("reader")
	}
	return b.add(limit, plumbing.BlobObject, id, size, newCheckedReader(r, plumbing.BlobObject, id, size, errChanged))
}

func (b *Batch) add(limit int64, t plumbing.ObjectType, id ID, size int64, content io.Reader) error {
	if b.store == nil {
		return errNotOpen()
	}
	b.mu.Lock()
	_, duplicate := b.added[id]
	err := b.failed
	b.mu.Unlock()
	if duplicate || err != nil {
		return err
	}

	if b.taken.Add(size) < soloBytes {
		b.solo.Lock()
		defer b.solo.Unlock()
	}
	// The lock is taken at the entry's first piece, which for all but a large
	// object is after it has been compressed.
	r, locked := record{id: id}, false
	err = b.store.encode(t, size, content, func(piece []byte) error {
		if !locked {
			b.mu.Lock()
			locked, r.offset = true, b.draft.size()
			_, duplicate = b.added[id]
		}
		if b.failed == nil && !duplicate {
			if b.size+b.draft.size()-r.offset+int64(len(piece)) > limit {
				return errs.New(errs.Exhausted, "the pack would pass %d bytes", limit)
			}
			r.crc = crc32.Update(r.crc, crc32.IEEETable, piece)
			_, b.failed = b.draft.Write(piece)
		}
		return b.failed
	})
	if !locked {
		return err
	}
	defer b.mu.Unlock()
	switch {
	case b.failed != nil || duplicate:
	case err != nil:
		b.failed = b.draft.truncate(r.offset)
	default:
		b.added[id] = place{r.crc, uint32(r.offset >> 32), uint32(r.offset)}
		b.size += b.draft.size() - r.offset
	}
	return err
}

// Size returns how many bytes the objects added so far take in the pack.
func (b *Batch) Size() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size
}

// Count returns how many objects have been added.
func (b *Batch) Count() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.added)
}

// Flush installs the objects as one durable pack, which git gc leaves alone
// until Close. An empty batch writes nothing. A batch is flushed only once.
func (b *Batch) Flush() error {
	if b.store == nil {
		return errNotOpen()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failed != nil {
		return b.failed
	}
	b.failed = errFinished()
	if len(b.added) == 0 {
		return nil
	}
	b.draft.records = make([]record, 0, len(b.added))
	for id, at := range b.added {
		b.draft.records = append(b.draft.records, record{id, at.crc, at.offset()})
	}
	err := b.draft.flush()
	b.flushed = err == nil
	return err
}

// Close hands a flushed pack over to git gc, so a ref must reach its objects
// by now. Before Flush it discards them. It is harmless to call it again.
func (b *Batch) Close() error {
	if b.store == nil {
		return nil
	}
	b.solo.Lock() // the encoder's setting up must not outlive the batch
	defer b.solo.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failed = errFinished()
	return b.draft.close()
}

func errFinished() error { return errs.New(errs.Invalid, "the batch is already flushed or closed") }
