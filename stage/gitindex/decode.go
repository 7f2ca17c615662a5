package gitindex

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// maxPath bounds what the shared prefixes of version 4 can make us allocate.
const maxPath = 32 << 10

// A slot is where an entry lies, and what it is sorted by.
type slot struct {
	key    string // the path, with a slash after a folder's
	at     uint32
	marks  marks
	shared bool // it is in the shared index
}

// marks are an entry's stage and flags. Digests have them in this form.
type marks uint8

const (
	stageMarks marks = 3
	skipMark   marks = 2 << iota
	intentMark
	assumeMark
)

func compareSlots(a, b slot) int {
	return cmp.Or(strings.Compare(a.key, b.key), cmp.Compare(a.marks&stageMarks, b.marks&stageMarks))
}

// locateEntries checks one file of an index, and lists what it holds.
func locateEntries(data []byte, isSHA256 bool) (*frame, []slot, error) {
	if uint64(len(data)) > math.MaxUint32 {
		return nil, nil, errs.New(errs.Unsupported, "the git index is over 4 GiB").WithHint("run `git update-index --index-version 4`")
	}
	frame, err := parseFrame(data, isSHA256)
	if err != nil {
		return nil, nil, err
	}
	verified := make(chan error, 1)
	go func() { verified <- frame.verify() }()
	slots, err := frame.slots()
	frame.flags = nil // the slots have the same
	return frame, slots, cmp.Or(<-verified, err)
}

func (f *frame) slots() ([]slot, error) {
	slots := make([]slot, len(f.flags))
	var keys strings.Builder // so that they take a few allocations in all
	keys.Grow(len(f.entries) - len(slots)*f.flagsOffset())
	previous := ""
	for i, at := range f.flags {
		s, flags, rest := &slots[i], f.entries[at], f.entries[at+2:]
		s.at, s.marks = uint32(at-f.flagsOffset()), marks(flags>>4)&stageMarks|markIf(assumeMark, flags&assumeValidBit)
		if flags&extendedBit != 0 {
			s.marks |= markIf(skipMark, rest[0]&skipWorktreeBit) | markIf(intentMark, rest[0]&intentToAddBit)
			rest = rest[2:]
		}
		start := keys.Len()
		if f.version == 4 {
			var drop int
			drop, rest = cutOffset(rest)
			if drop > len(previous) || len(previous) > maxPath {
				return nil, errors.New("a path does not follow from the one before it")
			}
			keys.WriteString(previous[:len(previous)-drop])
		}
		keys.Write(rest[:bytes.IndexByte(rest, 0)])
		previous = keys.String()[start:]
		s.key = previous
	}
	return slots, nil
}

func markIf(mark marks, bit byte) marks {
	if bit == 0 {
		return 0
	}
	return mark
}

// head returns an entry's stat data, mode and id.
func (x *Index) head(s slot) []byte {
	data := x.file.Data
	if s.shared {
		data = x.file.Shared
	}
	return data[s.at:][:x.frame.flagsOffset()]
}

func modeIn(head []byte) filemode.FileMode {
	return filemode.FileMode(binary.BigEndian.Uint32(head[24:]))
}

func (s slot) path(head []byte) string {
	if modeIn(head) == filemode.Dir {
		return strings.TrimSuffix(s.key, "/")
	}
	return s.key
}

func (x *Index) entry(s slot) Entry {
	head := x.head(s)
	e := Entry{
		Path: s.path(head), Mode: modeIn(head), ID: plumbing.Hash(head[idOffset:]), Tail: pack.Tail(head[idOffset+sha1.Size:]),
		Stage: int(s.marks & stageMarks), SkipWorktree: s.marks&skipMark != 0, IntentToAdd: s.marks&intentMark != 0, AssumeValid: s.marks&assumeMark != 0,
	}
	e.Stat = cachedStat(head, &e)
	// A file written in the same second as the index can change and keep its
	// stat data. Git knows that only from the index's own time, which a
	// rewrite would lose.
	if written := x.file.Mtime; written != 0 && e.Stat.Mtime >= written-written%int64(time.Second) {
		e.Stat = fsguard.Stat{}
	}
	return e
}

// cutOffset reads the varint that packs use for offsets. One that is too large
// comes out larger than any path.
func cutOffset(b []byte) (n int, rest []byte) {
	for ; b[0]&0x80 != 0; b = b[1:] {
		n = min(n+int(b[0]&0x7f)+1, maxPath) << 7
	}
	return n + int(b[0]), b[1:]
}

func cachedStat(head []byte, e *Entry) fsguard.Stat {
	const emptyBlob, emptyBlobKey = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "473a0f4c3be8a93681a267e3b1e9a7dcda118543"
	word := func(i int) uint32 { return binary.BigEndian.Uint32(head[4*i:]) }
	st := fsguard.Stat{
		Kind: fsguard.File, Perm: uint32(e.Mode) & 0o777,
		Ctime:  int64(word(0))*int64(time.Second) + int64(word(1)),
		Mtime:  int64(word(2))*int64(time.Second) + int64(word(3)),
		Device: uint64(word(4)), Inode: uint64(word(5)), UID: word(7), GID: word(8), Size: int64(word(9)),
	}
	// Git marks stat data that it knows to be misleading by zeroing the size.
	if st.Mtime == 0 || st.Size == 0 && e.ID.String() != emptyBlob && e.ID.String() != emptyBlobKey {
		return fsguard.Stat{}
	}
	switch e.Mode {
	case filemode.Symlink:
		st.Kind = fsguard.Link
	case filemode.Submodule, filemode.Dir:
		st.Kind = fsguard.Folder
	}
	return st
}
