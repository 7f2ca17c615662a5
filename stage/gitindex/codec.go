package gitindex

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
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

// Decode checks an index of version 2 to 4, and joins it with its shared index. The
// result reads f's bytes, which must not change.
func (f File) Decode() (x *Index, err error) {
	x = &Index{file: f}
	if f.Data == nil {
		return x, nil
	}
	x.frame, x.slots, err = locateEntries(f.Data, f.SHA256)
	if err == nil && x.frame.sharedName() != "" {
		x.slots, err = joinShared(x.frame, x.slots, f)
	}
	if err != nil {
		return nil, Damaged(err)
	}
	for i, s := range x.slots {
		if s.key == "" || s.key == "/" || i > 0 && compareSlots(x.slots[i-1], s) >= 0 {
			return nil, Damaged(fmt.Errorf("the entry %q is out of order", s.key))
		}
	}
	return x, nil
}

// Listed returns the entries in Data alone. In a split index, those
// that replace a shared one have no path.
func (f File) Listed() ([]Entry, error) {
	frame, slots, err := locateEntries(f.Data, f.SHA256)
	return slices.Collect((&Index{slots, f, frame}).All()), err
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
