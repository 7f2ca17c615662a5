package gitindex

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// maxPath bounds what the shared prefixes of version 4 can make us allocate.
const maxPath = 32 << 10

// decodeEntries reads the entries where the frame has found them.
func decodeEntries(data []byte, isSHA256 bool) (*frame, []Entry, error) {
	frame, err := parseFrame(data, isSHA256)
	if err != nil {
		return nil, nil, err
	}
	verified := make(chan error, 1)
	go func() { verified <- frame.verify() }()
	entries, err := frame.decode()
	return frame, entries, cmp.Or(<-verified, err)
}

func (f *frame) decode() ([]Entry, error) {
	entries := make([]Entry, len(f.flags))
	var paths strings.Builder // so that they take a few allocations in all
	paths.Grow(len(f.entries) - len(entries)*f.flagsOffset())
	previous := ""
	for i, at := range f.flags {
		e, head, rest := &entries[i], f.entries[at-f.flagsOffset():at], f.entries[at+2:]
		e.Mode, e.ID, e.Tail = filemode.FileMode(binary.BigEndian.Uint32(head[24:])), plumbing.Hash(head[idOffset:]), pack.Tail(head[idOffset+sha1.Size:])
		e.Stat = cachedStat(head, e)
		flags := f.entries[at]
		e.Stage, e.AssumeValid = int(flags>>4&3), flags&assumeValidBit != 0
		if flags&extendedBit != 0 {
			e.SkipWorktree, e.IntentToAdd, rest = rest[0]&skipWorktreeBit != 0, rest[0]&intentToAddBit != 0, rest[2:]
		}
		start := paths.Len()
		if f.version == 4 {
			var drop int
			drop, rest = cutOffset(rest)
			if drop > len(previous) || len(previous) > maxPath {
				return nil, errors.New("a path does not follow from the one before it")
			}
			paths.WriteString(previous[:len(previous)-drop])
		}
		paths.Write(rest[:bytes.IndexByte(rest, 0)])
		previous = paths.String()[start:]
		e.Path = previous
		if e.Mode == filemode.Dir {
			e.Path = strings.TrimSuffix(previous, "/")
		}
	}
	return entries, nil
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
