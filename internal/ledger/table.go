package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A table indexes a run of consecutive records. Its file is a B-tree that is
// written once: blocks of rows in descending order of key, then a footer. A
// row of a leaf gives the extent of a record, or nowhere for a dropped key. A
// row of any other block gives the least key and the extent of a block below.
// Since an extent includes a checksum, a lookup reads and checks only the few
// blocks on its path, and cannot be misled by a file that was never synced.
type table struct {
	name string
	file *fsguard.Handle
	size int64

	from   uint64 // the first record covered
	before hash   // the head before that record
	end    tip
	root   extent
	depth  int // of the leaves below the root
}

const (
	tableMagic = "sprawlx1"
	blockSize  = 4 << 10
	footerSize = 256
)

var errBadTable = errors.New("damaged index table")

type row struct {
	key []byte
	at  extent
}

func appendRow(b []byte, r row) []byte {
	b = append(binary.AppendUvarint(b, uint64(len(r.key))), r.key...)
	b = binary.AppendUvarint(b, r.at.seq)
	b = binary.AppendUvarint(b, uint64(r.at.offset))
	b = binary.AppendUvarint(b, uint64(r.at.length))
	return binary.LittleEndian.AppendUint32(b, r.at.crc)
}

func cutRow(b []byte) (r row, rest []byte, err error) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return row{}, nil, errBadTable
	}
	r.key, b = b[n:n+int(size)], b[n+int(size):]
	var numbers [3]uint64
	for i := range numbers {
		numbers[i], n = binary.Uvarint(b)
		if n <= 0 {
			return row{}, nil, errBadTable
		}
		b = b[n:]
	}
	if len(b) < 4 {
		return row{}, nil, errBadTable
	}
	r.at = extent{numbers[0], int64(numbers[1]), int64(numbers[2]), binary.LittleEndian.Uint32(b)}
	return r, b[4:], nil
}

// A tableWriter lays out the blocks of a table, one level after another.
type tableWriter struct {
	data   []byte
	start  int // of the open block
	rows   int // in the open block
	least  []byte
	blocks []row // the finished blocks of this level
}

func (w *tableWriter) add(r row) {
	// Two rows a block make each level smaller, however long the keys.
	if len(w.data)-w.start >= blockSize && w.rows >= 2 {
		w.endBlock()
	}
	w.data = appendRow(w.data, r)
	w.least = r.key
	w.rows++
}

func (w *tableWriter) endBlock() {
	w.blocks = append(w.blocks, row{bytes.Clone(w.least), extentOf(0, int64(w.start), w.data[w.start:])})
	w.start, w.rows = len(w.data), 0
}

// finish returns the file. Its footer is three rows, padding and a checksum.
func (w *tableWriter) finish(from uint64, before hash, end tip) []byte {
	depth := uint64(0)
	for w.endBlock(); len(w.blocks) > 1; w.endBlock() {
		below := w.blocks
		w.blocks = nil
		for _, r := range below {
			w.add(r)
		}
		depth++
	}
	root := w.blocks[0].at
	root.seq = depth
	footer := appendRow(nil, row{[]byte(tableMagic), root})
	footer = appendRow(footer, row{before[:], extent{seq: from}})
	footer = appendRow(footer, row{end.head[:], end.last})
	footer = append(footer, make([]byte, footerSize-4-len(footer))...)
	return append(w.data, binary.LittleEndian.AppendUint32(footer, crc32.ChecksumIEEE(footer))...)
}

func openTable(folder *fsguard.Store, name string) (*table, error) {
	f, err := folder.OpenHandle(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	t := &table{name: name, file: f}
	if err := t.readFooter(); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *table) close() { _ = t.file.Close() } // only read

func (t *table) readFooter() error {
	st, err := t.file.Stat()
	if err != nil {
		return err
	}
	t.size = st.Size - footerSize
	if t.size < 0 {
		return errBadTable
	}
	b := make([]byte, footerSize)
	if n, err := t.file.ReadAt(b, t.size); n < len(b) {
		return err
	}
	if crc32.ChecksumIEEE(b[:footerSize-4]) != binary.LittleEndian.Uint32(b[footerSize-4:]) {
		return errBadTable
	}
	var rows [3]row
	for i := range rows {
		rows[i], b, err = cutRow(b)
		if err != nil {
			return err
		}
	}
	root, start, end := rows[0], rows[1], rows[2]
	if string(root.key) != tableMagic || root.at.seq > 64 || end.at.seq < start.at.seq {
		return errBadTable
	}
	t.root, t.depth, t.from = root.at, int(root.at.seq), start.at.seq
	t.end = tip{count: end.at.seq + 1, last: end.at}
	copy(t.before[:], start.key)
	copy(t.end.head[:], end.key)
	return nil
}

// A cursor returns rows in descending order of key, and then false.
type cursor func() (row, bool, error)

// below returns the rows with keys less than bound, or all if bound is "".
func (t *table) below(bound string) cursor {
	// What is left of each block on the path to the next row, starting with
	// an imaginary one above the root.
	path := [][]byte{appendRow(nil, row{at: t.root})}
	return func() (row, bool, error) {
		for len(path) > 0 {
			level := len(path) - 1
			if len(path[level]) == 0 {
				path = path[:level]
				continue
			}
			r, rest, err := cutRow(path[level])
			if err != nil {
				return row{}, false, err
			}
			path[level] = rest
			if bound != "" && string(r.key) >= bound {
				continue
			}
			if level > t.depth {
				return r, true, nil
			}
			block, err := r.at.read(t.file, t.size)
			if err != nil {
				return row{}, false, err
			}
			path = append(path, block)
		}
		return row{}, false, nil
	}
}
