package gitindex

import (
	"bytes"
	"crypto/sha1"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/pack"
)

// A Draft is an index to be written, with no conflict and no folder held whole. The zero
// value is an empty one of version 2.
type Draft struct {
	Entries []Entry // in any order

	version uint32
	sha256  bool
}

func byPath(a, b Entry) int { return strings.Compare(a.Path, b.Path) }

// Encode returns the draft as one index file. Git rebuilds its caches, and splits it
// again if told to.
func (d *Draft) Encode() (File, error) {
	entries := d.Entries
	if !slices.IsSortedFunc(entries, byPath) {
		entries = slices.SortedFunc(slices.Values(entries), byPath)
	}
	out := index.Index{Version: max(d.version, 2), Entries: make([]*index.Entry, len(entries))}
	const perEntry = 62 + 2 + 8 // its fields, more flags and padding
	size := 12 + idSize(d.sha256)
	for i, e := range entries {
		size += perEntry + len(e.Path)
		malformed := e.Path == "" || strings.Contains(e.Path, "\x00") || sha1.Size+len(e.Tail) != idSize(d.sha256)
		if malformed || e.Stage != 0 || e.Mode == filemode.Dir || i > 0 && e.Path == entries[i-1].Path {
			return File{}, errs.New(errs.Invalid, "the index entry %q is malformed or repeated", e.Path)
		}
		if e.SkipWorktree || e.IntentToAdd {
			out.Version = max(out.Version, 3)
		}
		out.Entries[i] = &index.Entry{
			Name: e.Path, Mode: e.Mode, Hash: e.ID, SkipWorktree: e.SkipWorktree, IntentToAdd: e.IntentToAdd,
			CreatedAt: time.Unix(0, max(e.Stat.Ctime, 0)), ModifiedAt: time.Unix(0, max(e.Stat.Mtime, 0)),
			Dev: uint32(e.Stat.Device), Inode: uint32(e.Stat.Inode), UID: e.Stat.UID, GID: e.Stat.GID, Size: uint32(e.Stat.Size),
		}
	}
	encoded := bytes.NewBuffer(make([]byte, 0, size))
	if err := index.NewEncoder(encoded).Encode(&out); err != nil {
		return File{}, err
	}
	// go-git has no field for assume-unchanged.
	frame, err := parseFrame(encoded.Bytes(), false)
	if err != nil {
		return File{}, err
	}
	for i, e := range entries {
		if e.AssumeValid {
			frame.entries[frame.flags[i]] |= assumeValidBit
		}
	}
	data := frame.entries
	if d.sha256 {
		data = frame.withTails(func(i int) pack.Tail { return entries[i].Tail })
		frame.idSize = idSize(true)
	}
	return File{Data: append(data, frame.sum(data)...), SHA256: d.sha256}, nil
}
