package ledger

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"sort"

	"github.com/zeebo/blake3"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

const corruptHint = "bring the ledger back from a bundle or a backup; checkpoints stay pinned under refs/sprawling/"

type hash [32]byte

func (h hash) String() string { return hex.EncodeToString(h[:]) }

// An extent locates checksummed bytes: the line of record seq in its segment, or
// a block in a table. The zero extent is nowhere.
type extent struct {
	seq            uint64
	offset, length int64
	crc            uint32
}

func extentOf(seq uint64, offset int64, b []byte) extent {
	return extent{seq, offset, int64(len(b)), crc32.ChecksumIEEE(b)}
}

// read returns the bytes at p in a file of the given size.
func (p extent) read(f io.ReaderAt, size int64) ([]byte, error) {
	if p.offset < 0 || p.length < 0 || p.length > size-p.offset {
		return nil, io.ErrUnexpectedEOF
	}
	b := make([]byte, p.length)
	if n, err := f.ReadAt(b, p.offset); n < len(b) {
		return nil, err
	}
	if crc32.ChecksumIEEE(b) != p.crc {
		return nil, errors.New("checksum mismatch")
	}
	return b, nil
}

// A tip is the ledger as it stood after some record. The zero tip is the empty
// ledger.
type tip struct {
	count uint64
	head  hash
	last  extent
}

// then returns the tip after one more line, which lies at offset.
func (t tip) then(text []byte, offset int64) tip {
	return tip{t.count + 1, blake3.Sum256(text), extentOf(t.count, offset, text)}
}

// end is where the line after t starts, unless it opens a segment.
func (t tip) end() int64 { return t.last.offset + t.last.length + 1 }

// A line is a record and the tip that it makes.
type line struct {
	record Record
	tip    tip
}

// A chain is the segments, with the last at the size it had when it was opened.
type chain struct {
	folder   *fsguard.Store
	segments []*segment
	opened   []*segment // those before the last, oldest use first
}

// mostOpen bounds the files that a chain holds, however long the history.
const mostOpen = 8

func openChain(folder *fsguard.Store) (*chain, error) {
	segments, err := listSegments(folder)
	if err != nil || len(segments) == 0 {
		return &chain{folder: folder}, err
	}
	if segments[0].first != 0 {
		return nil, errs.New(errs.Corrupt, "%s is missing", folder.Path(segmentName(0))).WithHint(corruptHint)
	}
	return &chain{folder: folder, segments: segments}, segments[len(segments)-1].open(folder)
}

func (c *chain) close() {
	for _, s := range c.segments {
		s.close()
	}
}

func (c *chain) open(s *segment) error {
	if s.file != nil {
		return nil
	}
	if len(c.opened) == mostOpen {
		c.opened[0].close()
		c.opened = c.opened[1:]
	}
	c.opened = append(c.opened, s)
	return s.open(c.folder)
}

// reader returns the lines of s from offset on. It outlasts the closing of s to make
// room for others.
func (c *chain) reader(s *segment, offset int64) (*io.SectionReader, error) {
	err := c.open(s)
	return io.NewSectionReader(reopening{c, s}, offset, s.size-offset), err
}

type reopening struct {
	chain   *chain
	segment *segment
}

func (r reopening) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.chain.open(r.segment); err != nil {
		return 0, err
	}
	return r.segment.lines.ReadAt(p, offset)
}

// holding returns the index of the segment that would hold seq, or -1.
func (c *chain) holding(seq uint64) int {
	return sort.Search(len(c.segments), func(i int) bool { return c.segments[i].first > seq }) - 1
}

// read returns the line at p.
func (c *chain) read(p extent) ([]byte, error) {
	i := c.holding(p.seq)
	if i < 0 {
		return nil, io.ErrUnexpectedEOF
	}
	s := c.segments[i]
	if err := c.open(s); err != nil {
		return nil, err
	}
	text, err := p.read(s.lines, s.size-1) // a line counts only with its newline
	if err != nil {
		return nil, c.broken(s, p.seq, err)
	}
	return text, nil
}

// reaches reports whether the ledger once stood at t.
func (c *chain) reaches(t tip) bool {
	text, err := c.read(t.last)
	return err == nil && blake3.Sum256(text) == t.head
}

// lines yields what follows from, checking that each line continues the chain.
// That vouches for every line but the last, so only the last is checked to be
// JSON throughout, unless strict is set.
func (c *chain) lines(from tip, strict bool) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		at, first, offset := from, 0, int64(0)
		if at.count > 0 {
			first, offset = c.holding(at.last.seq), at.end()
		}
		for i, s := range c.segments[first:] {
			if i > 0 {
				offset = 0
				if s.first != at.count {
					yield(line{}, c.broken(s, s.first, fmt.Errorf("record %d should come next", at.count)))
					return
				}
			}
			for text, err := range c.texts(s, offset) {
				if err != nil {
					yield(line{}, err)
					return
				}
				text, whole := bytes.CutSuffix(text, []byte("\n"))
				if !whole {
					if s != c.segments[len(c.segments)-1] {
						yield(line{}, c.broken(s, at.count, errors.New("it is cut short")))
					}
					return
				}
				r, err := follow(at, text, strict || offset+int64(len(text))+1 == s.size)
				if err != nil {
					yield(line{}, c.broken(s, at.count, err))
					return
				}
				at = at.then(text, offset)
				offset = at.end()
				if !yield(line{r, at}, nil) {
					return
				}
			}
		}
	}
}

// texts yields the lines of s from offset on, with their newlines.
func (c *chain) texts(s *segment, offset int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines, err := c.reader(s, offset)
		if err != nil {
			yield(nil, err)
			return
		}
		r := bufio.NewReaderSize(lines, int(min(lines.Size(), 256<<10)))
		for {
			text, err := r.ReadBytes('\n')
			if errors.Is(err, io.EOF) {
				if len(text) > 0 {
					yield(text, nil)
				}
				return
			}
			if !yield(text, err) || err != nil {
				return
			}
		}
	}
}

// follow parses the line that should come after prev.
func follow(prev tip, text []byte, validate bool) (Record, error) {
	if bytes.HasSuffix(text, []byte("\r")) {
		return Record{}, errors.New("its line ending was converted to CRLF")
	}
	if bytes.HasPrefix(text, []byte("\ufeff")) {
		return Record{}, errors.New("it starts with a byte order mark")
	}
	r, err := parseRecord(text)
	switch {
	case err != nil:
		return Record{}, err
	case validate && !json.Valid(text):
		return Record{}, errors.New("it is not valid JSON")
	case r.Seq != prev.count:
		return Record{}, fmt.Errorf("it is record %d, not %d", r.Seq, prev.count)
	case r.Prev != prev.head.String():
		return Record{}, errors.New("it does not hold the hash of the line before it")
	}
	return r, nil
}

// broken reports a fault in the line of s where record seq belongs.
func (c *chain) broken(s *segment, seq uint64, cause error) error {
	where := fmt.Sprintf("%s line %d", c.folder.Path(s.name), seq-s.first+1)
	if errors.Is(cause, errs.Unsupported) {
		return fmt.Errorf("%s: %w", where, cause)
	}
	return errs.New(errs.Corrupt, "%s: %w", where, cause).WithHint(corruptHint)
}
