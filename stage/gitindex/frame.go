package gitindex

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/pack"
)

// Sizes and bits of gitformat-index(5).
const (
	indexHeaderSize = 12
	idOffset        = 40 // in an entry, after the stat data and before the flags
	assumeValidBit  = 0x80
	extendedBit     = 0x40
	nameLengthMask  = 0xfff

	// Of the extended flags.
	skipWorktreeBit = 0x40
	intentToAddBit  = 0x20
)

// A frame says where the parts of an index file lie, which go-git does
// not tell.
type frame struct {
	version  uint32
	idSize   int
	content  []byte // all but the checksum
	entries  []byte // with the header
	flags    []int  // the offset of each entry's flags
	required []byte // the extensions that a reader must understand, whole
	link     []byte // the body of a split index's extension
	trees    []byte // that of the cache of trees
	undo     []byte // and that of the resolved conflicts
	checksum []byte
}

func idSize(isSHA256 bool) int {
	if isSHA256 {
		return sha256.Size
	}
	return sha1.Size
}

func (f *frame) flagsOffset() int { return idOffset + f.idSize }

func parseFrame(data []byte, isSHA256 bool) (*frame, error) {
	size := idSize(isSHA256)
	if len(data) < indexHeaderSize+size || string(data[:4]) != "DIRC" {
		return nil, errors.New("it has no index header")
	}
	end := len(data) - size
	f := &frame{idSize: size, version: binary.BigEndian.Uint32(data[4:]), content: data[:end], checksum: data[end:]}
	if f.version < 2 || f.version > 4 {
		return nil, errs.New(errs.Unsupported, "git index version %d is not supported", f.version).
			WithHint("run `git update-index --index-version 4`")
	}
	count, offset := binary.BigEndian.Uint32(data[8:]), indexHeaderSize
	f.flags = make([]int, 0, min(int64(count), int64(end/f.flagsOffset())))
	for range count {
		size, ok := f.entrySize(f.content[offset:])
		if !ok {
			return nil, errors.New("an entry is malformed or cut short")
		}
		f.flags = append(f.flags, offset+f.flagsOffset())
		offset += size
	}
	f.entries = data[:offset]
	return f, f.readExtensions(f.content[offset:])
}

func (f *frame) entrySize(entry []byte) (int, bool) {
	flagsOffset := f.flagsOffset()
	size := flagsOffset + 2
	if len(entry) < size {
		return 0, false
	}
	if entry[flagsOffset]&extendedBit != 0 {
		size += 2
	}
	if f.version == 4 { // a varint says how much of the previous name to drop
		for size < len(entry) && entry[size]&0x80 != 0 {
			size++
		}
		size++
	}
	name := bytes.IndexByte(entry[min(size, len(entry)):], 0)
	if name < 0 {
		return 0, false
	}
	if f.version == 4 {
		return size + name + 1, true
	}
	size = (size + name + 8) &^ 7
	declared := int(binary.BigEndian.Uint16(entry[flagsOffset:]) & nameLengthMask)
	return size, size <= len(entry) && declared == min(name, nameLengthMask)
}

func (f *frame) readExtensions(rest []byte) error {
	const header = 8
	for len(rest) > 0 {
		if len(rest) < header || int64(binary.BigEndian.Uint32(rest[4:])) > int64(len(rest)-header) {
			return errors.New("an extension is cut short")
		}
		whole := rest[:header+int(binary.BigEndian.Uint32(rest[4:]))]
		rest = rest[len(whole):]
		switch name := string(whole[:4]); {
		case name == "TREE":
			f.trees = whole[header:]
			continue
		case name == "REUC":
			f.undo = whole[header:]
			continue
		case 'A' <= name[0] && name[0] <= 'Z':
			continue
		case name == "link":
			f.link = whole[header:]
			if len(f.link) < f.idSize {
				return errors.New("the link to the shared index is cut short")
			}
		case name != "sdir":
			if err := f.verify(); err != nil {
				return err
			}
			return errs.New(errs.Unsupported, "the git index extension %q is not supported", name).WithHint("look for a newer sprawl")
		}
		f.required = append(f.required, whole...)
	}
	return nil
}

// verify checks the checksum, which index.skipHash leaves zero.
func (f *frame) verify() error {
	if !plumbing.Hash(f.checksum).IsZero() && !bytes.Equal(f.checksum, f.sum(f.content)) {
		return errors.New("its checksum is wrong")
	}
	return nil
}

// sharedName returns the file that holds the rest of a split index, or "".
func (f *frame) sharedName() string {
	if f.link == nil || plumbing.Hash(f.link).IsZero() {
		return ""
	}
	return "sharedindex." + hex.EncodeToString(f.link[:f.idSize])
}

func (f *frame) sum(content []byte) []byte {
	if f.idSize == sha256.Size {
		sum := sha256.Sum256(content)
		return sum[:]
	}
	sum := sha1.Sum(content)
	return sum[:]
}

// withTails returns the header and entries with other tails on their ids. That
// turns an index of keys, which go-git can write, into a SHA-256 one.
func (f *frame) withTails(tail func(i int) pack.Tail) []byte {
	out := append(make([]byte, 0, len(f.entries)), f.entries[:indexHeaderSize]...)
	for i, flags := range f.flags {
		entry, start := f.entries[flags-f.flagsOffset():], len(out)
		size, _ := f.entrySize(entry)
		out = append(append(out, entry[:idOffset+sha1.Size]...), tail(i)...)
		out = append(out, entry[f.flagsOffset():size]...)
		if f.version < 4 { // padded with 1 to 8 zeros
			name := len(out) - size + f.flagsOffset() + 2
			if f.entries[flags]&extendedBit != 0 {
				name += 2
			}
			out = out[:name+bytes.IndexByte(out[name:], 0)]
			out = append(out, make([]byte, 8-(len(out)-start)%8)...)
		}
	}
	return out
}
