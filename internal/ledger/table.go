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
	tableMagic = "sprawlx2"
	blockSize  = 2 << 10
	footerSize = 256
)

var errBadTable = errors.New("damaged index table")

type row struct {
	key []byte
	at  extent
}

// appendRow leaves out the start that r's key shares with the one before it.
func appendRow(b, before []byte, r row) []byte {
	shared := 0
	for shared < min(len(before), len(r.key)) && before[shared] == r.key[shared] {
		shared++
	}
	for _, number := range [...]uint64{uint64(shared), uint64(len(r.key) - shared), r.at.seq, uint64(r.at.offset), uint64(r.at.length)} {
		b = binary.AppendUvarint(b, number)
	}
	return append(binary.LittleEndian.AppendUint32(b, r.at.crc), r.key[shared:]...)
}

// cutRow builds the row's key in the memory of the one before it.
func cutRow(b, before []byte) (r row, rest []byte, err error) {
	var numbers [5]uint64
	for i := range numbers {
		var n int
		numbers[i], n = binary.Uvarint(b)
		if n <= 0 {
			return row{}, nil, errBadTable
		}
		b = b[n:]
	}
	shared, own := numbers[0], numbers[1]
	if len(b) < 4 || own > uint64(len(b)-4) || shared > uint64(len(before)) {
		return row{}, nil, errBadTable
	}
	r.key = append(before[:shared], b[4:4+own]...)
	r.at = extent{numbers[2], int64(numbers[3]), int64(numbers[4]), binary.LittleEndian.Uint32(b)}
	return r, b[4+own:], nil
}

// A tableWriter lays out the blocks of a table, one level after another.
type tableWriter struct {
	data   []byte
	start  int    // of the open block
	rows   int    // in the open block
	least  []byte // in the open block
	blocks []row  // the finished blocks of this level
}

func (w *tableWriter) add(r row) {
	// Two rows a block make each level smaller, however long the keys.
	if len(w.data)-w.start >= blockSize && w.rows >= 2 {
		w.endBlock()
	}
	w.data = appendRow(w.data, w.least, r)
	w.least = r.key
	w.rows++
}

func (w *tableWriter) endBlock() {
	w.blocks = append(w.blocks, row{w.least, extentOf(0, int64(w.start), w.data[w.start:])})
	w.start, w.rows, w.least = len(w.data), 0, nil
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
	footer := appendRow(nil, nil, row{[]byte(tableMagic), root})
	footer = appendRow(footer, nil, row{before[:], extent{seq: from}})
	footer = appendRow(footer, nil, row{end.head[:], end.last})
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
		rows[i], b, err = cutRow(b, nil)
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
	type block struct{ rest, key []byte }
	path := []block{{rest: appendRow(nil, nil, row{at: t.root})}}
	return func() (row, bool, error) {
		for len(path) > 0 {
			level := len(path) - 1
			if len(path[level].rest) == 0 {
				path = path[:level]
				continue
			}
			r, rest, err := cutRow(path[level].rest, path[level].key)
			if err != nil {
				return row{}, false, err
			}
			path[level] = block{rest, r.key}
			if bound != "" && string(r.key) >= bound {
				continue
			}
			if level > t.depth {
				return row{bytes.Clone(r.key), r.at}, true, nil
			}
			rows, err := r.at.read(t.file, t.size)
			if err != nil {
				return row{}, false, err
			}
			path = append(path, block{rest: rows})
		}
		return row{}, false, nil
	}
}
