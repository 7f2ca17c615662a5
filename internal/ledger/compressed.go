package ledger

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// A closed segment becomes a series of gzip members, so zcat reads it and a lookup
// inflates only one or two. The first member is empty. Its header has the size of
// the lines and the length of each other member, which holds memberSize bytes.
const (
	compressedSuffix = ".gz"
	memberSize       = 16 << 10
	// A header has room for the members of this much. A longer segment stays as it is.
	mostCompressed = 256 << 20
)

var extraID = []byte("SL")

func compress(lines io.Reader, size int64) ([]byte, error) {
	var members, head bytes.Buffer
	table := binary.AppendUvarint(nil, uint64(size))
	w, err := gzip.NewWriterLevel(nil, 7) // the lowest that pays on text this short
	for left := size; left > 0 && err == nil; left -= memberSize {
		start := members.Len()
		w.Reset(&members)
		_, err = io.CopyN(w, lines, min(left, memberSize))
		err = cmp.Or(err, w.Close())
		table = binary.AppendUvarint(table, uint64(members.Len()-start))
	}
	if err != nil {
		return nil, err
	}
	w.Reset(&head)
	w.Extra = append(binary.LittleEndian.AppendUint16(bytes.Clone(extraID), uint16(len(table))), table...)
	err = w.Close()
	return append(head.Bytes(), members.Bytes()...), err
}

// A compressed reads the lines of a compressed segment.
type compressed struct {
	file     *fsguard.Handle
	size     int64
	starts   []int64 // of each member with lines, and then the file's size
	inflater *gzip.Reader

	held int // which member text is, or -1
	text []byte
}

func openCompressed(file *fsguard.Handle, fileSize int64) (*compressed, error) {
	c := &compressed{file: file, held: -1}
	var err error
	c.inflater, err = gzip.NewReader(io.NewSectionReader(file, 0, fileSize))
	if err != nil {
		return nil, c.damaged(err)
	}
	numbers := uvarints(c.inflater.Extra[min(len(c.inflater.Extra), len(extraID)+2):])
	if len(numbers) == 0 || numbers[0] > mostCompressed || uint64(len(numbers)-1) != (numbers[0]+memberSize-1)/memberSize {
		return nil, c.damaged(errors.New("it has no table of its members; gunzip it"))
	}
	c.size, c.starts = int64(numbers[0]), make([]int64, len(numbers))
	at := fileSize
	for i := len(numbers) - 1; i > 0; i-- {
		if numbers[i] > uint64(at) {
			return nil, c.damaged(io.ErrUnexpectedEOF)
		}
		c.starts[i] = at
		at -= int64(numbers[i])
	}
	c.starts[0] = at
	return c, nil
}

// uvarints returns nil unless b is whole numbers.
func uvarints(b []byte) (numbers []uint64) {
	for len(b) > 0 {
		number, n := binary.Uvarint(b)
		if n <= 0 {
			return nil
		}
		numbers, b = append(numbers, number), b[n:]
	}
	return numbers
}

func (c *compressed) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at >= c.size {
			return n, io.EOF
		}
		if err := c.inflate(int(at / memberSize)); err != nil {
			return n, err
		}
		n += copy(p[n:], c.text[at%memberSize:])
	}
	return n, nil
}

func (c *compressed) inflate(member int) error {
	if member == c.held {
		return nil
	}
	c.held = -1
	want := min(memberSize, c.size-int64(member)*memberSize)
	text := bytes.NewBuffer(c.text[:0])
	text.Grow(memberSize + bytes.MinRead)
	err := c.inflater.Reset(io.NewSectionReader(c.file, c.starts[member], c.starts[member+1]-c.starts[member]))
	if err == nil {
		_, err = text.ReadFrom(io.LimitReader(c.inflater, want+1)) // the checksum comes at the end
	}
	if err == nil && int64(text.Len()) != want {
		err = errors.New("a member has the wrong size")
	}
	if err != nil {
		return c.damaged(err)
	}
	c.held, c.text = member, text.Bytes()
	return nil
}

func (c *compressed) damaged(cause error) error {
	if errs.CodeOf(cause) == errs.IO {
		return cause
	}
	return errs.New(errs.Corrupt, "ledger segment %s is damaged: %w", c.file.Name(), cause).WithHint(corruptHint)
}

// compressOne compresses the oldest closed segment that is not yet, so that no turn
// pays for more. If it fails, the next writer tries again.
func (c *chain) compressOne() error {
	for i, s := range c.segments {
		if !s.hasPlainFile || i == len(c.segments)-1 {
			continue
		}
		if err := c.open(s); err != nil {
			return err
		}
		if s.size > mostCompressed {
			continue
		}
		data, err := compress(io.NewSectionReader(s.lines, 0, s.size), s.size)
		if err == nil {
			err = c.folder.WriteFile(s.name+compressedSuffix, data, 0o666)
		}
		if err != nil {
			return err
		}
		s.close()
		return c.folder.Remove(s.name)
	}
	return nil
}
