package gitindex

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// listing returns an index of those keys, which are in git's order.
func listing(t *testing.T, keys ...string) *Index {
	t.Helper()
	var d Draft
	for _, key := range keys {
		d.Entries = append(d.Entries, Entry{Path: key, Mode: filemode.Regular})
	}
	x := must(must(d.Encode()).Decode())
	for _, s := range x.slots {
		if strings.HasSuffix(s.key, "/") {
			binary.BigEndian.PutUint32(x.head(s)[24:], uint32(filemode.Dir))
		}
	}
	return x
}

func TestFindAndUnderFollowGitsOrder(t *testing.T) {
	x := listing(t, "a-", "a/b", "a/c", "a0", "s.txt", "s/")
	for path, want := range map[string]bool{"a-": true, "a/c": true, "s": true, "a": false, "s/": false, "s/x": false, "z": false} {
		if e, found := x.Find(path); found != want || found && e.Path != path {
			t.Errorf("Find(%q) = %v, %t", path, e, found)
		}
	}
	for folder, want := range map[string]string{"a": "a/b a/c", "s": "s", "a0": "", "": "a- a/b a/c a0 s.txt s"} {
		var paths []string
		for e := range x.Under(folder).All() {
			paths = append(paths, e.Path)
		}
		if got := strings.Join(paths, " "); got != want {
			t.Errorf("Under(%q) = %q, want %q", folder, got, want)
		}
	}
}

// Checkpoints store the digest, so it is spelled out here.
func TestTheDigestHasAllButStatData(t *testing.T) {
	for marks, e := range map[byte]Entry{0: {Stat: fsguard.Stat{Size: 1, Mtime: 1}}, 4: {SkipWorktree: true}, 8: {IntentToAdd: true}, 16: {AssumeValid: true}, 2: {}} {
		e.Path, e.Mode, e.ID = "a", filemode.Regular, pack.ID{7}
		raw := must((&Draft{Entries: []Entry{e}}).Encode())
		raw.Data[indexHeaderSize+idOffset+sha1.Size] |= marks & 3 << 4 // no draft has a stage
		clear(raw.Data[len(raw.Data)-sha1.Size:])
		want := sha256.Sum256(slices.Concat([]byte{'a', 0, marks, 0, 0, 0x81, 0xa4}, e.ID[:]))
		if got := must(raw.Decode()).Digest(); got != hex.EncodeToString(want[:]) {
			t.Errorf("marks %d: the digest is %s", marks, got)
		}
	}
}
