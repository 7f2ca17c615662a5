package pack

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

func FuzzTree(f *testing.F) {
	f.Add([]byte("100644 a\x00" + strings.Repeat("i", idSize) + "40000 b\x00" + strings.Repeat("j", idSize)))
	f.Fuzz(func(t *testing.T, content []byte) {
		entries, err := decodeTree(ID{}, content)
		if err != nil {
			return
		}
		content, err = EncodeTree(entries)
		if err != nil {
			return
		}
		if again, err := decodeTree(ID{}, content); err != nil || !slices.Equal(again, entries) {
			t.Fatalf("%v became %v: %v", entries, again, err)
		}
	})
}

func FuzzCommitAndTag(f *testing.F) {
	who := Signature{"a", "b", time.Unix(1, 0)}
	f.Add(Commit{Parents: []ID{{1}}, Author: who, Committer: who, Message: "c"}.Encode())
	f.Add(fmt.Appendf(nil, "object %s\ntype commit\n", ID{1}))
	f.Fuzz(func(t *testing.T, content []byte) {
		if _, kind, err := decodeTag(ID{}, content); err == nil && (!kind.Valid() || kind.IsDelta()) {
			t.Fatalf("a tag on a %s", kind)
		}
		c, err := decodeCommit(ID{}, content)
		if err != nil {
			return
		}
		if again, err := decodeCommit(ID{}, c.Encode()); err != nil || again.Tree != c.Tree || !slices.Equal(again.Parents, c.Parents) {
			t.Fatalf("%v became %v: %v", c, again, err)
		}
	})
}

func FuzzIndex(f *testing.F) {
	var seed bytes.Buffer
	check(f, encodeIndex(&seed, []record{{ID{1}, 1, 12}, {ID{2}, 2, 1 << 33}}, ID{}))
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		x, err := parseIndex(data, 0)
		if err != nil {
			return
		}
		for _, r := range x.records() {
			if i, ok := x.find(r.id); ok && x.id(i) != r.id {
				t.Fatalf("found %s for %s", x.id(i), r.id)
			}
		}
	})
}

func FuzzPack(f *testing.F) {
	blob, delta := samples(f)
	f.Add(uint8(2), slices.Concat(blob, delta))
	f.Add(uint8(2), slices.Concat(blob, appendDeltaHeader(nil, int64(delta[0]&15), int64(len(blob)), ID{}), delta[1+idSize:]))
	f.Fuzz(func(t *testing.T, count uint8, entries []byte) {
		if v, err := verify(t.Context(), sealed(int(count), entries), History{}, nil); err == nil && len(v.records) != int(count) {
			t.Fatalf("%d objects of %d", len(v.records), count)
		}
	})
}

func FuzzDeltaHeader(f *testing.F) {
	f.Add(uint32(16), uint16(16512))
	f.Fuzz(func(t *testing.T, size uint32, distance uint16) {
		offset := packHeaderSize + int64(distance)
		data := appendDeltaHeader(make([]byte, offset), int64(size), int64(distance), ID{1})
		want := entryHeader{kind: plumbing.OFSDeltaObject, size: int64(size), body: int64(len(data)), base: packHeaderSize}
		if distance == 0 {
			want.kind, want.base, want.baseID = plumbing.REFDeltaObject, 0, ID{1}
		}
		if got, err := parseEntry(data, offset); err != nil || got != want {
			t.Fatalf("got %v, want %v: %v", got, want, err)
		}
	})
}

func FuzzSmallFormats(f *testing.F) {
	f.Add([]byte("\ufeff../a\r\n# b\n\"c\\303\"\n"))
	f.Add([]byte("PNAM\x00\x00\x00\x00\x00\x00\x00\x18\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x19x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if paths := parseAlternates(string(data)); len(paths) > bytes.Count(data, []byte("\n"))+1 {
			t.Fatal(paths)
		}
		if names := chunk(data, 0, "PNAM"); names != nil && !bytes.Contains(data, []byte("PNAM")) {
			t.Fatal("a chunk that is not listed")
		}
	})
}
