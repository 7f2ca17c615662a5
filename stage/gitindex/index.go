// Package gitindex reads and writes git's index, of any version. It writes through
// go-git's encoder, and adds what that lacks: split and sparse indexes, index.skipHash,
// assume-unchanged and SHA-256.
package gitindex

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// An Index is what git has staged. The zero value is an empty index.
type Index struct {
	Entries []Entry // in git's order

	version uint32
	sha256  bool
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

// key is the name that git stores and sorts by.
func (e *Entry) key() string {
	if e.Mode == filemode.Dir {
		return e.Path + "/"
	}
	return e.Path
}

func compareEntries(a, b Entry) int {
	return cmp.Or(strings.Compare(a.key(), b.key()), a.Stage-b.Stage)
}

// Digest identifies what is staged. Refreshing stat data does not change it.
func (x *Index) Digest() string {
	sum := sha256.New()
	var record []byte
	for i := range x.Entries {
		e := &x.Entries[i]
		flags := byte(e.Stage)
		for bit, set := range [...]bool{e.SkipWorktree, e.IntentToAdd, e.AssumeValid} {
			if set {
				flags |= 4 << bit
			}
		}
		record = append(append(record, e.Path...), 0, flags)
		record = append(binary.BigEndian.AppendUint32(record, uint32(e.Mode)), e.ID[:]...)
		if len(record) > 16<<10 || i == len(x.Entries)-1 {
			_, _ = sum.Write(record)
			record = record[:0]
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// seek returns the position of the first entry that is not before key.
func (x *Index) seek(key string) int {
	return sort.Search(len(x.Entries), func(i int) bool { return x.Entries[i].key() >= key })
}

// Find returns the entry at path; in a conflict, the one of the lowest stage.
func (x *Index) Find(path string) (Entry, bool) {
	for _, key := range [...]string{path, path + "/"} {
		if i := x.seek(key); i < len(x.Entries) && x.Entries[i].Path == path {
			return x.Entries[i], true
		}
	}
	return Entry{}, false
}

// Under returns the part of Entries below folder; "" is everything. For a
// folder that a sparse index holds whole, that is the folder's own entry.
func (x *Index) Under(folder string) []Entry {
	if folder == "" {
		return x.Entries
	}
	const afterSlash = string('/' + 1)
	return slices.Clip(x.Entries[x.seek(folder+"/"):x.seek(folder+afterSlash)])
}

// Rewritable reports why [Index.Encode] would refuse x.
func (x *Index) Rewritable() error {
	for i := range x.Entries {
		switch e := &x.Entries[i]; {
		case e.Stage != 0:
			return errs.New(errs.Precondition, "%q has an unresolved conflict", e.Path).
				WithHint("resolve it and `git add` the file")
		case e.Mode == filemode.Dir:
			return errs.New(errs.Unsupported, "a sparse index cannot be rewritten").
				WithHint("run `git sparse-checkout reapply --no-sparse-index`, which leaves the checkout sparse, or use `git commit`")
		}
	}
	return nil
}
