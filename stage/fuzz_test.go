package stage

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/pack"
)

func FuzzRecord(f *testing.F) {
	f.Add((&record{}).encode())
	f.Add((&record{recordHead{rules: 1, nested: true}, []entry{
		{name: "file", mode: filemode.Regular, id: pack.ID{1}, stamp: stamp{1, 2, 3, 4}, perm: 0o644, flags: trusted},
		{name: "folder", mode: filemode.Dir, notes: 5, paths: 6, offset: 7},
		{name: "out", mode: filemode.Dir, reason: 1},
	}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second record
		if !first.decode(data) {
			return
		}
		first.ownNotes(nil, &entry{}, "at", 0o022)
		if !second.decode(first.encode()) || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v", first, second)
		}
	})
}

func FuzzManifest(f *testing.F) {
	f.Add(`{"version":1,"scope":["a"],"index":{"entries":"00"},"umask":"0027"}`,
		`[{"path":"","files":"0600"},{"path":"a","folder":true},{"path":"a/\udcff","reason":"excluded_large","size":9}]`)
	f.Add(`{}`, `[{"path":"a","reason":"from_the_future"}]`)
	f.Add(`{}`, `[{"path":"/","folder":true},{"path":"a/","folder":true}]`)
	f.Fuzz(func(t *testing.T, manifest, notes string) {
		s := newSnapshot(nil, pack.ID{})
		var list noteList
		if json.Unmarshal([]byte(manifest), &s.Manifest) != nil || json.Unmarshal([]byte(notes), &list) != nil || !list.valid() {
			return
		}
		s.notes = func() (noteList, error) { return list, nil }
		if _, err := seedCache(s, 0o022); err != nil {
			t.Fatal(err)
		}
		var again Manifest
		text, err := json.Marshal(s.Manifest)
		if err != nil || json.Unmarshal(text, &again) != nil || again.Umask != s.Manifest.Umask || len(again.Scope) != len(s.Manifest.Scope) {
			t.Fatalf("%+v came back as %+v: %v", s.Manifest, again, err)
		}
		for _, n := range list {
			if node, err := s.Node(n.Path); err != nil || n.Path != "" && n.leftOut() && node.Kind != LeftOut && node.Kind != Sparse {
				t.Fatalf("%+v is %+v: %v", n, node, err)
			}
		}
	})
}

func FuzzAFrameIsWhatWasWrittenOrNothing(f *testing.F) {
	framed := func(payload []byte) []byte {
		var file bytes.Buffer
		w := &frameWriter{Writer: bufio.NewWriter(&file)}
		w.frame(payload)
		_ = w.Flush() // a buffer takes all
		return file.Bytes()
	}
	f.Add(framed([]byte("payload")), int64(0))
	f.Add([]byte("\xff\xff\xff\xff\x00\x00\x00\x00"), int64(-1))
	f.Fuzz(func(t *testing.T, data []byte, offset int64) {
		payload := (&cache{data: data}).frame(offset)
		if payload != nil && !bytes.HasPrefix(data[offset:], framed(payload)) {
			t.Fatalf("%q is not framed there", payload)
		}
	})
}

func FuzzDelta(f *testing.F) {
	base := bytes.Repeat([]byte("a line of some length\n"), 9)
	f.Add(base, diff(base, append(base, "more"...)))
	f.Add(base, []byte("\xc6\x01\xff\xff\xff\xff\x7f\x80"))
	f.Fuzz(func(t *testing.T, base, other []byte) {
		var deflated bytes.Buffer
		z := zlib.NewWriter(&deflated)
		_, _ = z.Write(other)
		_ = z.Close()
		_, _ = patch(base, other)
		_, _ = patch(base, deflated.Bytes())
		back, err := patch(base, diff(base, other))
		if len(base) > 0 && len(other) > 0 && (err != nil || !bytes.Equal(back, other)) {
			t.Fatalf("%q came back as %q: %v", other, back, err)
		}
	})
}

func TestAChainStaysShortAndStoresInProportion(t *testing.T) {
	stored := map[string][]byte{}
	content := Content(func(digest string) ([]byte, error) { return stored[digest], nil })
	const steps, change = 300, 2 << 10
	random, data := rand.NewChaCha8([32]byte{}), make([]byte, 128<<10)
	_, _ = random.Read(data)
	var pieces chain
	total := 0
	for range steps {
		data = bytes.Clone(data)
		_, _ = random.Read(data[random.Uint64()%uint64(len(data)-change):][:change])
		f := content.extend(pieces, sum(data), data)
		pieces, stored[sum(f.piece)], total = f.pieces, f.piece, total+len(f.piece)
		back, err := content.replay(pieces)
		if err != nil || !bytes.Equal(back, data) || len(pieces) > maxChain {
			t.Fatalf("a chain of %d pieces is too long or wrong: %v", len(pieces), err)
		}
	}
	if total > 5*steps*change {
		t.Fatalf("%d changes of %d bytes stored %d", steps, change, total)
	}
	_, err := content.file(Manifest{Chains: map[string][]string{"other": pieces}}, "other")
	if !errors.Is(err, errs.Corrupt) {
		t.Fatalf("pieces passed for another file: %v", err)
	}
}
