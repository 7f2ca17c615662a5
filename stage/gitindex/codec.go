package gitindex

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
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

// decodeEntries shows go-git the entries alone. It would reject the extensions
// of split and sparse indexes, and the zero checksum of index.skipHash.
func decodeEntries(data []byte, isSHA256 bool) (*frame, []Entry, error) {
	frame, err := parseFrame(data, isSHA256)
	if err == nil {
		err = frame.verify()
	}
	if err != nil {
		return nil, nil, err
	}
	listed := frame.entries
	if isSHA256 {
		listed = frame.withTails(func(int) pack.Tail { return "" })
	}
	var decoded index.Index
	err = index.NewDecoder(io.MultiReader(bytes.NewReader(listed), bytes.NewReader(frame.checksum[:sha1.Size]))).Decode(&decoded)
	if err != nil && !errors.Is(err, index.ErrInvalidChecksum) {
		return nil, nil, err
	}
	entries := make([]Entry, len(decoded.Entries))
	for i, e := range decoded.Entries {
		entries[i] = Entry{
			Path: e.Name, Mode: e.Mode, ID: e.Hash, Stage: int(e.Stage), Stat: cachedStat(e),
			SkipWorktree: e.SkipWorktree, IntentToAdd: e.IntentToAdd,
			AssumeValid: data[frame.flags[i]]&assumeValidBit != 0,
			Tail:        pack.Tail(data[frame.flags[i]-frame.idSize+sha1.Size : frame.flags[i]]),
		}
		if e.Mode == filemode.Dir {
			entries[i].Path = strings.TrimSuffix(e.Name, "/")
		}
	}
	return frame, entries, nil
}

func cachedStat(e *index.Entry) fsguard.Stat {
	const emptyBlob, emptyBlobKey = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "473a0f4c3be8a93681a267e3b1e9a7dcda118543"
	// Git marks stat data that it knows to be misleading by zeroing the size.
	if e.ModifiedAt.IsZero() || e.Size == 0 && e.Hash.String() != emptyBlob && e.Hash.String() != emptyBlobKey {
		return fsguard.Stat{}
	}
	st := fsguard.Stat{
		Kind: fsguard.File, Perm: uint32(e.Mode) & 0o777, UID: e.UID, GID: e.GID, Size: int64(e.Size),
		Mtime: e.ModifiedAt.UnixNano(), Inode: uint64(e.Inode), Device: uint64(e.Dev),
	}
	if !e.CreatedAt.IsZero() {
		st.Ctime = e.CreatedAt.UnixNano()
	}
	switch e.Mode {
	case filemode.Symlink:
		st.Kind = fsguard.Link
	case filemode.Submodule, filemode.Dir:
		st.Kind = fsguard.Folder
	}
	return st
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
