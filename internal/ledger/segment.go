package ledger

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// A segment is one file of lines. Its size and offsets are those of the lines,
// whether or not the file has been compressed.
type segment struct {
	name         string
	first        uint64
	hasPlainFile bool // beside or in place of a compressed one

	// These are set on first use.
	size  int64
	file  *fsguard.Handle
	lines io.ReaderAt
}

func segmentName(first uint64) string { return SeriesKey("ledger-", first) + ".jsonl" }

func listSegments(folder *fsguard.Store) ([]*segment, error) {
	names, err := folder.Names("")
	if err == nil && len(names) > 1 {
		// A listing can miss both names of a segment that is compressed meanwhile.
		var again []string
		again, err = folder.Names("")
		names = append(names, again...)
		slices.Sort(names)
	}
	var segments []*segment
	for _, name := range names {
		name, compressed := strings.CutSuffix(name, compressedSuffix)
		if n := len(segments); n > 0 && segments[n-1].name == name {
			continue
		}
		first, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, "ledger-"), ".jsonl"), 10, 64)
		if err == nil && name == segmentName(first) {
			segments = append(segments, &segment{name: name, first: first, hasPlainFile: !compressed})
		}
	}
	return segments, err
}

func (s *segment) open(folder *fsguard.Store) (err error) {
	if s.file != nil {
		return nil
	}
	s.file, s.size, err = openRegular(folder, s.name)
	if !errors.Is(err, fs.ErrNotExist) {
		s.lines = s.file
		return err
	}
	name := s.name + compressedSuffix
	file, size, err := openRegular(folder, name)
	if err != nil {
		return err
	}
	c, err := openCompressed(file, size)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	s.file, s.lines, s.size = file, c, c.size
	return nil
}

func openRegular(folder *fsguard.Store, name string) (*fsguard.Handle, int64, error) {
	st, err := folder.Info(name)
	if err != nil {
		return nil, 0, err
	}
	if st.Kind != fsguard.File && st.Kind != fsguard.Missing {
		return nil, 0, errs.New(errs.Corrupt, "%s is not a regular file", folder.Path(name)).WithHint(corruptHint)
	}
	file, err := folder.OpenHandle(name, os.O_RDONLY, 0)
	return file, st.Size, err
}

func (s *segment) compressed() bool {
	_, is := s.lines.(*compressed)
	return is
}

func (s *segment) close() {
	if s.file != nil {
		_ = s.file.Close() // only read
		s.file = nil
	}
}

// A Segment is the lines of one file of the ledger, under the name that it has
// when it is not compressed.
type Segment struct {
	Name  string
	Lines *io.SectionReader
}

// Segments calls visit with each run of stored records, oldest first.
func (v *View) Segments(visit func(Segment) error) error {
	for _, s := range v.chain.segments {
		lines, err := v.chain.reader(s, 0)
		if err == nil && lines.Size() > 0 {
			err = visit(Segment{s.name, lines})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
