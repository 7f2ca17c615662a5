package gitindex

import (
	"crypto/sha1"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/pack"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func FuzzIndexCachesNameOnlyIdsThatTheyHold(f *testing.F) {
	id := strings.Repeat("i", sha1.Size)
	f.Add([]byte("\x002 1\n" + id + "d\x00-1 0\n"))
	f.Add([]byte("a\x00100644\x000\x00100755\x00" + id + id))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, id := range append((&frame{idSize: 20, trees: body}).cachedTrees(), (&frame{idSize: 32, undo: body}).undoneBlobs()...) {
			if !strings.Contains(string(body), string(id[:])) {
				t.Fatal("an id is not in the cache")
			}
		}
	})
}

func FuzzAnIndexSurvivesRewriting(f *testing.F) {
	for _, version := range []uint32{2, 4} {
		x := Draft{version: version, Entries: []Entry{
			{Path: "a/b", Mode: filemode.Regular, AssumeValid: true}, {Path: "a/c", Mode: filemode.Symlink, IntentToAdd: true},
		}}
		data := must(x.Encode()).Data
		content, sum := data[:len(data)-sha1.Size], string(data[len(data)-sha1.Size:])
		f.Add(content, []byte(nil))
		f.Add([]byte(string(content)+"link\x00\x00\x00\x14"+sum), data)
	}
	f.Fuzz(func(t *testing.T, content, shared []byte) {
		raw := File{Data: slices.Concat(content, make([]byte, sha1.Size)), Shared: shared}
		x, err := raw.Decode()
		if err != nil {
			return
		}
		_, _ = x.TreeBeside(pack.Trees{}, func(fsguard.Address) (pack.ID, error) { return pack.ID{}, nil })
		if must(must(raw.WithoutCaches()).Decode()).Digest() != x.Digest() {
			t.Fatal("without caches")
		}
		if draft, err := x.Edit(); err == nil {
			if must(must(draft.Encode()).Decode()).Digest() != x.Digest() {
				t.Fatal("rewritten")
			}
		}
	})
}

func FuzzABitmapStaysWithinItsBytes(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x41\x00\x00\x00\x02" + "\x00\x00\x00\x02\x00\x00\x00\x03" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		bits, again := make([]bool, 200), make([]bool, 200)
		rest, ok := readBitmap(data, bits)
		if !ok {
			return
		}
		if rest, ok := readBitmap(data[:len(data)-len(rest)], again); !ok || len(rest) > 0 || !slices.Equal(bits, again) {
			t.Fatal("what follows a bitmap changed it")
		}
	})
}
