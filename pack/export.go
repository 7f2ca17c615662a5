package pack

import (
	"bufio"
	"cmp"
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
	pl := v.plan(objects)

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

// CopyTo puts the objects into another store as one durable pack of its own,
// made as [Store.WritePack] makes one, or by hard link if they are a whole pack of ours.
// git gc leaves that pack alone until publish, which should write the refs that reach
// them, returns. It may be nil.
func (s *Store) CopyTo(ctx context.Context, to *Store, objects Set, publish func() error) error {
	if ctx == nil {
		return errNil("context")
	}
	if err := to.checkWritable(); err != nil {
		return err
	}
	d := to.newDraft()
	err := s.copyInto(ctx, d, objects)
	if err == nil && publish != nil {
		err = publish()
	}
	return cmp.Or(err, d.close())
}

// copyInto makes the objects, if there are any, the flushed content of d.
func (s *Store) copyInto(ctx context.Context, d *draft, objects Set) error {
	v, err := s.acquire(relisted)
	if err != nil {
		return err
	}
	defer v.release()
	pl := v.plan(objects)
	if p := pl.wholePack(); p != nil && s.owns(p) {
		if linked, err := d.link(p); linked || err != nil {
			return err
		}
	}
	d.records, err = s.writeEntries(ctx, d, pl.items, nil)
	if err != nil || len(objects) == 0 {
		return err
	}
	return d.flush()
}

// plan lists the objects in the order of their packs, and then the rest.
func (v *view) plan(objects Set) plan {
	pl := plan{items: make([]item, 0, len(objects)), indexOf: make(map[ID]int, len(objects))}
	taken := map[string]bool{} // a mirror has its source's packs under the same names
	for _, p := range v.packs {
		// What a damaged or vanished pack held is read from wherever else it
		// lies, or fails there by name.
		if len(pl.items) < len(objects) && !taken[p.name] && p.open() == nil {
			taken[p.name] = true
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
	return pl
}
