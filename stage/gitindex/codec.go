package gitindex

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// A File is the index as it lies on disk.
type File struct {
	Data       []byte // nil if there is no index
	SharedName string // of the file that holds the rest of a split index
	Shared     []byte
	Mtime      int64 // when git wrote it, or earlier, in nanoseconds; 0 if unknown
	SHA256     bool  // it is a SHA-256 repository's
}

// Link returns the file that holds the rest of the split index in Data, or "".
func (f File) Link() (string, error) {
	frame, err := parseFrame(f.Data, f.SHA256)
	if err != nil {
		return "", Damaged(err)
	}
	return frame.sharedName(), nil
}

// Decode parses an index of version 2 to 4, joined with its shared index.
func (f File) Decode() (*Index, error) {
	if f.Data == nil {
		return &Index{sha256: f.SHA256}, nil
	}
	frame, entries, err := decodeEntries(f.Data, f.SHA256)
	if err == nil && frame.sharedName() != "" {
		entries, err = joinShared(frame, entries, f)
	}
	if err != nil {
		return nil, Damaged(err)
	}
	for i := range entries {
		e := &entries[i]
		if e.Path == "" || i > 0 && compareEntries(entries[i-1], *e) >= 0 {
			return nil, Damaged(fmt.Errorf("the entry %q is out of order", e.Path))
		}
		// A file written in the same second as the index can change and keep its
		// stat data. Git knows that only from the index's own time, which a
		// rewrite would lose.
		if f.Mtime != 0 && e.Stat.Mtime >= f.Mtime-f.Mtime%int64(time.Second) {
			e.Stat = fsguard.Stat{}
		}
	}
	return &Index{Entries: entries, version: frame.version, sha256: f.SHA256}, nil
}

// Listed returns the entries in Data alone. In a split index, those
// that replace a shared one have no path.
func (f File) Listed() ([]Entry, error) {
	_, entries, err := decodeEntries(f.Data, f.SHA256)
	return entries, err
}

// Encode returns x, whose entries may be in any order, as one index file of
// the version it had. Git rebuilds its caches, and splits it again if told to.
func (x *Index) Encode() (File, error) {
	if err := x.Rewritable(); err != nil {
		return File{}, err
	}
	entries := x.Entries
	if !slices.IsSortedFunc(entries, compareEntries) {
		entries = slices.SortedFunc(slices.Values(entries), compareEntries)
	}
	out := index.Index{Version: max(x.version, 2), Entries: make([]*index.Entry, len(entries))}
	for i, e := range entries {
		malformed := e.Path == "" || strings.Contains(e.Path, "\x00") || sha1.Size+len(e.Tail) != idSize(x.sha256)
		if malformed || i > 0 && e.Path == entries[i-1].Path {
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
	var encoded bytes.Buffer
	if err := index.NewEncoder(&encoded).Encode(&out); err != nil {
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
	if x.sha256 {
		data = frame.withTails(func(i int) pack.Tail { return entries[i].Tail })
		frame.idSize = idSize(true)
	}
	return File{Data: append(data, frame.sum(data)...), SHA256: x.sha256}, nil
}

// WithoutCaches drops the optional extensions, which may name objects that git
// has since pruned. The entries stay byte for byte.
func (f File) WithoutCaches() (File, error) {
	if f.Data == nil {
		return f, nil
	}
	frame, err := parseFrame(f.Data, f.SHA256)
	if err == nil {
		err = frame.verify()
	}
	if err != nil {
		return File{}, Damaged(err)
	}
	f.Data = slices.Concat(frame.entries, frame.required)
	f.Data = append(f.Data, frame.sum(f.Data)...)
	return f, nil
}

// Damaged is the error for an index that cannot be read for that cause.
func Damaged(err error) error {
	if errors.Is(err, errs.Unsupported) {
		return err
	}
	return errs.New(errs.Corrupt, "the git index is damaged: %w", err).
		WithHint("move the index file aside and run `git reset` to rebuild it; your files stay as they are")
}
