package pack

import (
	"bytes"
	"context"
	"hash/crc32"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

const noBase = -1

// An item is one object of a pack that is made from other packs.
type item struct {
	id     ID
	pack   *packFile // where it lies, unless it is loose
	offset int64
	// body is the entry to copy, or for a delta its zlib stream. If it is nil,
	// the object is read and encoded whole.
	body []byte
	base int                 // of a delta: its index in the plan
	size int64               // of body, inflated
	kind plumbing.ObjectType // as stored
	// tried says that a search for a delta has failed, in this merge or an
	// earlier one. None is made again, though the item may serve as a base.
	tried bool
}

// A plan lists the objects of a new pack in order, each once.
type plan struct {
	items   []item
	indexOf map[ID]int
}

// addPack appends the wanted objects that the plan lacks, in the order of the
// pack, and reports whether all their entries are intact.
//
// A delta is copied if its base is wanted too. That base comes from this pack
// or an earlier one, so deltas cannot form a cycle.
func (pl *plan) addPack(p *packFile, want func(ID) bool) (intact bool) {
	if pl.indexOf == nil {
		pl.indexOf = map[ID]int{}
	}
	records := p.index.records()
	first := len(pl.items)
	var chosen []int
	for i, r := range records {
		if _, have := pl.indexOf[r.id]; !have && want(r.id) {
			pl.indexOf[r.id] = len(pl.items)
			pl.items = append(pl.items, item{id: r.id, pack: p, offset: r.offset, base: noBase})
			chosen = append(chosen, i)
		}
	}
	intact = true
	for n, i := range chosen {
		r, it, end := records[i], &pl.items[first+n], int64(len(p.data))
		if i+1 < len(records) {
			end = max(min(end, records[i+1].offset), 0)
		}
		h, err := parseEntry(p.data[:end], r.offset)
		if err != nil || crc32.ChecksumIEEE(p.data[r.offset:end]) != r.crc {
			intact = false
			continue
		}
		it.kind, it.size = h.kind, h.size
		if !h.kind.IsDelta() {
			it.body = p.data[r.offset:end]
			continue
		}
		if at, ok := recordAt(records, h.base); ok {
			h.baseID = records[at].id
		}
		if base, ok := pl.indexOf[h.baseID]; ok {
			it.base, it.body = base, p.data[h.body:end]
		}
	}
	return intact
}

// wholePack returns the pack that has the plan's objects, intact, and no others. It may be nil.
func (pl *plan) wholePack() *packFile {
	if len(pl.items) == 0 {
		return nil
	}
	p := pl.items[0].pack
	if slices.ContainsFunc(pl.items, func(it item) bool { return it.pack != p || it.body == nil }) || len(pl.items) != p.index.count() {
		return nil
	}
	return p
}

// An entryWriter tracks what an index must know about each entry.
type entryWriter struct {
	w      io.Writer
	offset int64
	crc    uint32
}

func (w *entryWriter) write(p []byte) error {
	w.offset += int64(len(p))
	w.crc = crc32.Update(w.crc, crc32.IEEETable, p)
	_, err := w.w.Write(p)
	return err
}

// writeEntries writes the items after a pack's header, and returns where they
// went. What has to be encoded is encoded a little ahead, on every core.
func (s *Store) writeEntries(ctx context.Context, w io.Writer, items []item, progress Progress) ([]record, error) {
	ahead, stop := s.encodeAhead(items)
	defer stop()
	out := entryWriter{w: w, offset: packHeaderSize}
	records := make([]record, len(items))
	var header []byte
	for i, it := range items {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		records[i], out.crc = record{id: it.id, offset: out.offset}, 0
		var err error
		switch {
		case it.body == nil:
			err = s.writeEncoded(&out, it.id, <-<-ahead)
		case it.base == noBase:
			err = out.write(it.body)
		default:
			distance := int64(0)
			if it.base < i {
				distance = out.offset - records[it.base].offset
			}
			header = appendDeltaHeader(header[:0], it.size, distance, items[it.base].id)
			err = out.write(header)
			if err == nil {
				err = out.write(it.body)
			}
		}
		if err != nil {
			return nil, err
		}
		records[i].crc = out.crc
		progress.report(i+1, len(items))
	}
	return records, nil
}

// An encoded entry is nil for a blob too large to wait in memory.
type encoded struct {
	entry []byte
	err   error
}

// encodeAhead yields, in order, a promise for each item that has no body.
func (s *Store) encodeAhead(items []item) (promises <-chan chan encoded, stop func()) {
	ahead, done := make(chan chan encoded, 4*runtime.GOMAXPROCS(0)), make(chan struct{})
	var workers sync.WaitGroup
	workers.Go(func() {
		for _, it := range items {
			if it.body != nil {
				continue
			}
			promise := make(chan encoded, 1)
			select {
			case ahead <- promise:
				workers.Go(func() { promise <- s.encodeSmall(it.id) })
			case <-done:
				return
			}
		}
	})
	return ahead, func() {
		close(done)
		workers.Wait()
	}
}

func (s *Store) encodeSmall(id ID) encoded {
	o, large, err := s.open(id)
	if err != nil {
		return encoded{err: err}
	}
	if large != nil {
		return encoded{err: large.Close()}
	}
	entry, err := s.encodeBytes(o.kind, o.content)
	return encoded{entry, err}
}

func (s *Store) writeEncoded(out *entryWriter, id ID, e encoded) error {
	if e.err != nil {
		return e.err
	}
	if e.entry != nil {
		return out.write(e.entry)
	}
	blob, size, err := s.OpenBlob(id)
	if err != nil {
		return err
	}
	defer blob.Close() //nolint:errcheck // only read
	return s.encode(plumbing.BlobObject, size, blob, out.write)
}

// deflate returns content as a bare zlib stream.
func (s *Store) deflate(content []byte) ([]byte, error) {
	entry, err := s.encodeBytes(plumbing.BlobObject, content)
	if err != nil {
		return nil, err
	}
	h, err := parseEntry(entry, 0)
	return bytes.Clone(entry[h.body:]), err
}
