package reftable

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"hash/crc32"
	"io"
	"sort"

	"github.com/sprawlctl/sprawl/errs"
)

const (
	magic       = "REFT"
	headerSize  = 24      // version 2 adds four bytes that name the hash
	footerTail  = 5*8 + 4 // after a copy of the header: five positions and a checksum
	blockHeader = 1 + 3   // its type and length
)

// A header is what a table says about itself.
type header struct {
	idSize      int
	blockSize   int
	first, last uint64 // update indexes
}

// A table is one file of a stack, searched where it lies.
type table struct {
	header
	path       string
	data       []byte // without the footer
	start      int    // of the first block, which counts the header as its own
	refs, logs section
}

// A section is a run of blocks of one type. An index at 0 is none.
type section struct {
	blockType byte
	at, index uint64
}

func damaged(path, how string) error {
	return errs.New(errs.Corrupt, "%q %s", path, how).WithHint("git cannot read these refs either; restore the folder from a backup")
}

func parseTable(path string, data []byte) (*table, error) {
	t := &table{path: path, start: headerSize}
	if len(data) < 2*headerSize+footerTail || string(data[:len(magic)]) != magic {
		return nil, damaged(path, "is not a table of refs")
	}
	switch version, hash := data[len(magic)], string(data[headerSize:headerSize+4]); {
	case version == 1:
		t.idSize = sha1.Size
	case version == 2 && hash == "sha1":
		t.idSize, t.start = sha1.Size, headerSize+4
	case version == 2 && hash == "s256":
		t.idSize, t.start = sha256.Size, headerSize+4
	default:
		return nil, damaged(path, "has an unknown version or hash")
	}
	end, sum := len(data)-t.start-footerTail, len(data)-4
	if end < t.start || !bytes.HasPrefix(data[end:], data[:t.start]) || uint64(crc32.ChecksumIEEE(data[end:sum])) != bigEndian(data[sum:]) {
		return nil, damaged(path, "is cut short or has a damaged footer")
	}
	position := func(i int) uint64 { return bigEndian(data[end+t.start+8*i:][:8]) }
	t.data, t.blockSize, t.first, t.last = data[:end], int(bigEndian(data[5:8])), bigEndian(data[8:16]), bigEndian(data[16:24])
	t.refs, t.logs = section{refBlock, 0, position(0)}, section{logBlock, position(3), position(4)}
	return t, nil
}

// A block is a run of records, of which some, the restarts, have their whole key.
type block struct {
	blockType byte   // 0 past the last block
	data      []byte // up to the end of the records
	start     int    // of the records
	restarts  []byte // three bytes each
	next      uint64
}

// block reads the block at a position. Of one that is neither an index nor of
// the type wanted, it reads only the type.
func (t *table) block(at uint64, wanted byte) (b block, err error) {
	if at > uint64(len(t.data)) {
		return b, t.badBlock()
	}
	data, head := t.data[at:], 0
	if at == 0 {
		head = t.start
	}
	if len(data) == head {
		return b, nil
	}
	b.blockType, b.start = data[head], head+blockHeader
	if len(data) < b.start || !bytes.Contains([]byte("rgio"), data[head:head+1]) {
		return b, t.badBlock()
	}
	if b.blockType != wanted && b.blockType != indexBlock {
		return b, nil
	}
	size := int(bigEndian(data[head+1 : b.start]))
	after := data[min(size, len(data)):]
	if b.blockType == logBlock {
		data, after = inflate(data, b.start, size)
	}
	if size < b.start+2 || size > len(data) {
		return b, t.badBlock()
	}
	end := size - 2 - 3*int(bigEndian(data[size-2:size]))
	if end <= b.start {
		return b, t.badBlock()
	}
	b.data, b.restarts = data[:end], data[end:size-2]
	b.next = uint64(len(t.data) - len(after))
	if len(after) > 0 && after[0] == 0 && b.blockType != logBlock { // padding
		b.next = max(b.next, at+uint64(t.blockSize))
	}
	return b, nil
}

func (t *table) badBlock() error { return damaged(t.path, "has a damaged block") }

// inflate returns the log block that data starts with, or nil, and what follows it.
func inflate(data []byte, start, size int) (block, after []byte) {
	source := bytes.NewReader(data[start:])
	z, err := zlib.NewReader(source)
	if err != nil {
		return nil, nil
	}
	inflated := bytes.NewBuffer(bytes.Clone(data[:start]))
	_, err = inflated.ReadFrom(io.LimitReader(z, int64(size)))
	if err != nil || inflated.Len() != size {
		return nil, nil
	}
	return inflated.Bytes(), data[len(data)-source.Len():]
}

// seek returns a decoder at the last restart that is not beyond key.
func (t *table) seek(b block, key string) (d decoder) {
	bad := false
	restart := func(i int) decoder {
		offset := int(bigEndian(b.restarts[3*i:][:3]))
		if offset < b.start || offset >= len(b.data) {
			return decoder{bad: true}
		}
		return decoder{rest: b.data[offset:]}
	}
	beyond := sort.Search(len(b.restarts)/3, func(i int) bool {
		d := restart(i)
		r := d.record(t, b.blockType, "")
		bad = bad || d.bad
		return r.key > key
	})
	switch {
	case bad:
		return decoder{bad: true}
	case beyond == 0:
		return decoder{rest: b.data[b.start:]}
	}
	return restart(beyond - 1)
}

// scan visits the records from key on, in the blocks of one type that start at
// a position, while visit wants more.
func (t *table) scan(at uint64, blockType byte, key string, visit func(record) bool) error {
	for {
		b, err := t.block(at, blockType)
		if err != nil || b.blockType != blockType {
			return err
		}
		var r record
		for d := t.seek(b, key); len(d.rest) > 0 || d.bad; {
			r = d.record(t, blockType, r.key)
			if d.bad {
				return t.badBlock()
			}
			if r.key >= key && !visit(r) {
				return nil
			}
		}
		at = b.next
	}
}

// each visits the records of s from key on, while visit wants more. Each level
// of an index gives the last key of every block in the level below, which lies
// earlier in the file.
func (t *table) each(s section, key string, visit func(record) bool) error {
	if s.index == 0 {
		return t.scan(s.at, s.blockType, key, visit)
	}
	for at := s.index; ; {
		b, err := t.block(at, 0)
		switch {
		case err != nil:
			return err
		case b.blockType == s.blockType:
			return t.scan(at, s.blockType, key, visit)
		case b.blockType != indexBlock:
			return t.badBlock()
		}
		var below record
		err = t.scan(at, indexBlock, key, func(r record) bool {
			below = r
			return false
		})
		if err != nil || below.key == "" {
			return err
		}
		if below.number >= at {
			return t.badBlock()
		}
		at = below.number
	}
}
