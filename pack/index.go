package pack

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
)

const (
	indexMagic = "\xfftOc\x00\x00\x00\x02"
	fanoutSize = 256 * 4
	isWide     = 1 << 31 // marks an offset that is a place in the table of wide ones
)

// An idTable is git's sorted list of ids behind a count for each first byte.
type idTable struct {
	fanout, ids []byte
	tail        int // the size of each id's [Tail]
}

func parseIDTable(fanout, rest []byte, tail int) (idTable, bool) {
	if len(fanout) < fanoutSize {
		return idTable{}, false
	}
	count := uint32(0)
	for i := range 256 {
		next := word(fanout, i)
		if next < count {
			return idTable{}, false
		}
		count = next
	}
	if int64(count)*int64(idSize+tail) > int64(len(rest)) {
		return idTable{}, false
	}
	return idTable{fanout: fanout, ids: rest[:int(count)*(idSize+tail)], tail: tail}, true
}

func (t idTable) count() int { return len(t.ids) / (idSize + t.tail) }

func (t idTable) id(i int) ID { return ID(t.ids[i*(idSize+t.tail):]) }

func (t idTable) find(id ID) (int, bool) {
	low, high := 0, int(word(t.fanout, int(id[0])))
	if id[0] > 0 {
		low = int(word(t.fanout, int(id[0])-1))
	}
	compare := func(i int) int { return bytes.Compare(id[:], t.ids[i*(idSize+t.tail):][:idSize]) }
	// Ids are spread evenly, so the next two bytes say about where this one lies.
	// Each look that is spared is a miss in the processor's cache.
	at := low + int(int64(high-low)*int64(binary.BigEndian.Uint16(id[1:]))>>16)
	for step := 4; low <= at && at < high; step *= 2 {
		if compare(at) > 0 {
			low, at = at+1, at+step
		} else {
			high, at = at+1, at-step
		}
	}
	i, ok := sort.Find(high-low, func(i int) int { return compare(low + i) })
	return low + i, ok
}

func word(table []byte, i int) uint32 { return binary.BigEndian.Uint32(table[i*4:]) }

// An index is a pack's .idx, searched where it lies. go-git's decoder would
// read all of it first.
type index struct {
	idTable
	crcs, offsets, wide []byte
	checksum            ID // of the pack
}

func parseIndex(data []byte, tail int) (index, error) {
	sums := 2 * (idSize + tail)
	body, ok := bytes.CutPrefix(data, []byte(indexMagic))
	if !ok || len(body) < fanoutSize+sums {
		return index{}, errors.New("not a version 2 pack index")
	}
	body, trailer := body[:len(body)-sums], body[len(body)-sums:]
	table, ok := parseIDTable(body, body[fanoutSize:], tail)
	rest, n := body[fanoutSize+len(table.ids):], table.count()
	if !ok || len(rest) < 8*n || len(rest)%8 != 0 {
		return index{}, errors.New("its tables do not match its length")
	}
	return index{idTable: table, crcs: rest[:4*n], offsets: rest[4*n : 8*n], wide: rest[8*n:], checksum: ID(trailer)}, nil
}

// offset returns where the i'th object starts. A damaged index gives an offset
// that no pack has.
func (x index) offset(i int) int64 {
	offset := int64(word(x.offsets, i))
	if offset < isWide {
		return offset
	}
	if at := (offset - isWide) * 8; at < int64(len(x.wide)) {
		return int64(binary.BigEndian.Uint64(x.wide[at:]))
	}
	return -1
}

func (x index) locate(id ID) (offset int64, ok bool) {
	i, ok := x.find(id)
	if !ok {
		return 0, false
	}
	return x.offset(i), true
}

// A record is one object's line in an index.
type record struct {
	id     ID
	crc    uint32
	offset int64
}

// records lists the objects in the order of the pack.
func (x index) records() []record {
	records := make([]record, x.count())
	for i := range records {
		records[i] = record{id: x.id(i), crc: word(x.crcs, i), offset: x.offset(i)}
	}
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.offset, b.offset) })
	return records
}

// recordAt searches records that are in the order of the pack.
func recordAt(records []record, offset int64) (int, bool) {
	return sort.Find(len(records), func(i int) int { return cmp.Compare(offset, records[i].offset) })
}

// encodeIndex writes the index of distinct records, which it sorts by id. It fills in
// go-git's tables itself, since idxfile.Writer would hold four times their size to do so.
func encodeIndex(w io.Writer, records []record, checksum ID) error {
	slices.SortFunc(records, func(a, b record) int { return compareIDs(a.id, b.id) })
	x := &idxfile.MemoryIndex{Version: idxfile.VersionSupported, PackfileChecksum: checksum}
	count := uint32(0)
	for first := range x.Fanout {
		n := sort.Search(len(records), func(i int) bool { return int(records[i].id[0]) > first })
		ids, crcs, offsets := make([]byte, 0, n*idSize), make([]byte, 0, n*4), make([]byte, 0, n*4)
		for _, r := range records[:n] {
			offset := uint32(r.offset)
			if r.offset >= isWide {
				offset = isWide | uint32(len(x.Offset64)/8)
				x.Offset64 = binary.BigEndian.AppendUint64(x.Offset64, uint64(r.offset))
			}
			ids, crcs, offsets = append(ids, r.id[:]...), binary.BigEndian.AppendUint32(crcs, r.crc), binary.BigEndian.AppendUint32(offsets, offset)
		}
		count += uint32(n)
		x.Fanout[first], x.FanoutMapping[first], records = count, first, records[n:]
		x.Names, x.CRC32, x.Offset32 = append(x.Names, ids), append(x.CRC32, crcs), append(x.Offset32, offsets)
	}
	out := bufio.NewWriterSize(w, min(int(count)*(idSize+8)+2*fanoutSize, 1<<20))
	_, err := idxfile.NewEncoder(out).Encode(x)
	return cmp.Or(err, out.Flush())
}
