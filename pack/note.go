package pack

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A note holds what a merged pack remembers of its sources: a line with a
// time, then a bitmap. That of a batch's pack is empty.
type note struct {
	reused int64  // when git last reused an object of the pack, or 0
	tried  string // [item.tried], a bit for each object in the order of the index
}

// readNote takes what it can, since a note is never synced.
func (s *Store) readNote(name string, data, index fsguard.Stat) (n note) {
	text, _ := s.notes.ReadFile(name)
	line, tried, _ := bytes.Cut(text, []byte("\n"))
	n.reused, _ = strconv.ParseInt(string(line), 10, 64)
	n.tried = string(tried)
	// We write a pack before its index, so one that is newer has been touched.
	if data.Mtime > index.Mtime {
		n.reused = data.Mtime
	}
	return n
}

func (s *Store) writeNote(name string, n note) error {
	if n.reused == 0 && n.tried == "" {
		return nil
	}
	return overwrite(s.notes, name, fmt.Appendf(nil, "%019d\n%s", n.reused, n.tried))
}

// markTried applies the bitmap of a source. It ignores one of the wrong length.
func (pl *plan) markTried(x index, bits string) {
	if len(bits) != (x.count()+7)/8 {
		return
	}
	for i := range x.count() {
		if bits[i/8]>>(i%8)&1 == 0 {
			continue
		}
		if at, ok := pl.indexOf[x.id(i)]; ok {
			pl.items[at].tried = true
		}
	}
}

// triedBits returns the bitmap of the planned pack, or "" if no bit is set.
func (pl *plan) triedBits() string {
	if !slices.ContainsFunc(pl.items, func(it item) bool { return it.tried }) {
		return ""
	}
	bits := make([]byte, (len(pl.items)+7)/8)
	for i, id := range slices.SortedFunc(maps.Keys(pl.indexOf), compareIDs) {
		if pl.items[pl.indexOf[id]].tried {
			bits[i/8] |= 1 << (i % 8)
		}
	}
	return string(bits)
}
