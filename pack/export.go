package pack

import (
	"bufio"
	"context"
	"crypto/sha1"
	"io"
	"slices"
)

// A Progress is told how many objects are done, out of total, which is 0 if
// not yet known. Calls do not overlap. It may be nil.
type Progress func(done, total int)

func (p Progress) report(done, total int) {
	if p != nil && (done%256 == 0 || done == total) {
		p(done, total)
	}
}

// WritePack writes the objects to w as one pack that needs no other. Packed
// objects and their deltas are checked against their CRC and copied; only the
// rest are encoded. The same files in the repository give the same bytes.
func (s *Store) WritePack(ctx context.Context, w io.Writer, objects Set, progress Progress) error {
	if ctx == nil || w == nil {
		return errNil("context or writer")
	}
	v, err := s.acquire(relisted)
	if err != nil {
		return err
	}
	defer v.release()
	pl := plan{items: make([]item, 0, len(objects)), indexOf: make(map[ID]int, len(objects))}
	for _, p := range v.packs {
		// What a damaged or vanished pack held is read from wherever else it
		// lies, or fails there by name.
		if len(pl.items) < len(objects) && p.open() == nil {
			pl.addPack(p, objects.Has)
		}
	}
	packed := len(pl.items)
	for id := range objects {
		if _, ok := pl.indexOf[id]; !ok {
			pl.items = append(pl.items, item{id: id, base: noBase})
		}
	}
	slices.SortFunc(pl.items[packed:], func(a, b item) int { return compareIDs(a.id, b.id) })

	checksum := sha1.New()
	out := bufio.NewWriterSize(io.MultiWriter(w, checksum), 256<<10)
	if _, err := out.Write(packHeader(len(pl.items))); err != nil {
		return err
	}
	if _, err := s.writeEntries(ctx, out, pl.items, progress); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	_, err = w.Write(checksum.Sum(nil))
	return err
}
