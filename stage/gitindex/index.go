// Package gitindex reads and writes git's index, of any version. It writes through
// go-git's encoder, and adds what that lacks: split and sparse indexes, index.skipHash,
// assume-unchanged and SHA-256.
package gitindex

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"sort"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// An Index is what git has staged. It is searched in the bytes of its file, and an entry
// is decoded only when it is asked for. The zero value is an empty index.
type Index struct {
	slots []slot // in git's order
	file  File
	frame *frame // nil if there is no file
}

// An Entry is one staged path.
type Entry struct {
	Path  string
	Mode  filemode.FileMode // Dir for a folder that a sparse index holds whole
	ID    plumbing.Hash     // in a SHA-256 repository, the key
	Tail  pack.Tail
	Stage int // 1 to 3 in a conflict, else 0

	SkipWorktree, IntentToAdd, AssumeValid bool

	// Stat is the file as git last saw it, with Size, Inode and Device cut to
	// 32 bits. It is zero if unknown, or too recent to prove anything.
	Stat fsguard.Stat
}

// Len returns the number of entries.
func (x *Index) Len() int { return len(x.slots) }

// All yields the entries in git's order.
func (x *Index) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, s := range x.slots {
			if !yield(x.entry(s)) {
				return
			}
		}
	}
}

// Flagged is [Index.All] for the few entries that are unmerged, skip-worktree,
// intent-to-add or assume-unchanged.
func (x *Index) Flagged() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, s := range x.slots {
			if s.marks != 0 && !yield(x.entry(s)) {
				return
			}
		}
	}
}

// Digest identifies what is staged. Refreshing stat data does not change it.
func (x *Index) Digest() string {
	sum := sha256.New()
	var record []byte
	for i, s := range x.slots {
		head := x.head(s)
		record = append(append(record, s.path(head)...), 0, byte(s.marks))
		record = binary.BigEndian.AppendUint32(record, uint32(modeIn(head)))
		record = append(record, head[idOffset:][:len(plumbing.ZeroHash)]...)
		if len(record) > 16<<10 || i == len(x.slots)-1 {
			_, _ = sum.Write(record)
			record = record[:0]
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// afterSlash, put after a folder's path, sorts just past all that is in it.
const afterSlash = string('/' + 1)

// seek returns the position of the first entry that is not before key.
func (x *Index) seek(key string) int {
	return sort.Search(len(x.slots), func(i int) bool { return x.slots[i].key >= key })
}

// Find returns the entry at path; in a conflict, the one of the lowest stage.
func (x *Index) Find(path string) (Entry, bool) {
	i := x.seek(path)
	if i < len(x.slots) && x.slots[i].key != path {
		i = x.seek(path + "/")
	}
	if i == len(x.slots) || x.slots[i].path(x.head(x.slots[i])) != path {
		return Entry{}, false
	}
	return x.entry(x.slots[i]), true
}

// Under returns the part of the index below folder; "" is everything. For a
// folder that a sparse index holds whole, that is the folder's own entry.
func (x *Index) Under(folder string) *Index {
	part := *x
	if folder != "" {
		part.slots = x.slots[x.seek(folder+"/"):x.seek(folder+afterSlash)]
	}
	return &part
}

// Edit returns a draft of the same entries, version and hash.
func (x *Index) Edit() (*Draft, error) {
	d := &Draft{Entries: make([]Entry, 0, len(x.slots)), sha256: x.file.SHA256}
	if x.frame != nil {
		d.version = x.frame.version
	}
	for e := range x.All() {
		switch {
		case e.Stage != 0:
			return nil, errs.New(errs.Precondition, "%q has an unresolved conflict", e.Path).
				WithHint("resolve it and `git add` the file")
		case e.Mode == filemode.Dir:
			return nil, errs.New(errs.Unsupported, "a sparse index cannot be rewritten").
				WithHint("run `git sparse-checkout reapply --no-sparse-index`, which leaves the checkout sparse, or use `git commit`")
		}
		d.Entries = append(d.Entries, e)
	}
	return d, nil
}
