package ledger

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
)

// rolled returns a ledger whose first segment, of several members, has been
// compressed, and the lines that it had.
func rolled(t testing.TB) (dir string, lines []byte) {
	dir = t.TempDir()
	l := at(dir)
	l.rollAt = 1000
	check(write(l, notes(300)...))
	lines = must(os.ReadFile(firstSegment(dir)))
	check(write(l, note("later")))
	return dir, lines
}

func TestAClosedSegmentIsOrdinaryGzipOfItsLines(t *testing.T) {
	dir, lines := rolled(t)
	data := must(os.ReadFile(firstSegment(dir) + compressedSuffix))
	if got := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data))))); !bytes.Equal(got, lines) || len(data) > len(lines)/2 {
		t.Errorf("%d bytes gave %d, of %d", len(data), len(got), len(lines))
	}
	if _, err := os.Stat(firstSegment(dir)); err == nil {
		t.Error("the plain segment stayed")
	}
	var exported [][]byte
	check(view(t, at(dir)).Segments(func(s Segment) error {
		exported = append(exported, must(io.ReadAll(s.Lines)))
		return nil
	}))
	if len(exported) != 2 || !bytes.Equal(exported[0], lines) {
		t.Errorf("got %d segments", len(exported))
	}
}

func TestAViewOutlivesTheCompressionOfItsSegments(t *testing.T) {
	l := at(t.TempDir())
	l.rollAt = 1
	var views []*View
	for i := range 3 * mostOpen {
		check(write(l, note(fmt.Sprint(i))))
		views = append(views, view(t, l))
	}
	for last, v := range views {
		for r, err := range v.All() {
			for i := range must(r, err).Seq { // lookups close the segment that All is reading
				if found, _, err := v.Get(fmt.Sprint(i)); must(found, err).Seq != i {
					t.Fatalf("key %d led to %d", i, found.Seq)
				}
			}
		}
		if len(records(v)) != last+1 {
			t.Errorf("view %d has %d records", last, len(records(v)))
		}
	}
}

func TestAWriterGoesOnAfterACompressedLastSegment(t *testing.T) {
	dir, _ := rolled(t)
	check(os.Remove(filepath.Join(dir, segmentFolder, segmentName(300))))
	check(write(at(dir), note()))
	if n := must(verify(at(dir))); n != 301 {
		t.Errorf("got %d records", n)
	}
}

func FuzzDamageToACompressedSegmentIsFoundOrHarmless(f *testing.F) {
	dir, _ := rolled(f)
	path := firstSegment(dir) + compressedSuffix
	whole := must(os.ReadFile(path))
	for _, i := range []int{0, 3, 10, 16, 17, 19, 20, 22, 60, len(whole) / 2, len(whole) - 6, len(whole) - 1} {
		f.Add(uint(i), []byte{whole[i] ^ 0x41})
	}
	f.Fuzz(func(t *testing.T, i uint, patch []byte) {
		data := bytes.Clone(whole)
		copy(data[i%uint(len(data)):], patch)
		check(os.WriteFile(path, data, 0o666))
		if n, err := verify(at(dir)); err == nil && n != 301 || err != nil && !errors.Is(err, errs.Corrupt) {
			t.Errorf("got %d records, %v", n, err)
		}
	})
}
