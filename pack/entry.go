package pack

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	packHeaderSize = 12
	// maxWholeHeader bounds the header of an entry that is no delta.
	maxWholeHeader = 1 + binary.MaxVarintLen64
)

func packHeader(count int) []byte {
	return binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(count))
}

// parsePackHeader returns the number of objects that a whole pack declares.
func parsePackHeader(data []byte) (count int64, ok bool) {
	if len(data) < packHeaderSize+idSize || string(data[:4]) != "PACK" || word(data, 1)|1 != 3 {
		return 0, false
	}
	return int64(word(data, 2)), true
}

// An entryHeader precedes the zlib stream of an object or a delta in a pack.
type entryHeader struct {
	kind   plumbing.ObjectType
	size   int64 // of the stream, inflated
	body   int64 // where the stream starts
	base   int64 // of an offset delta
	baseID ID    // of a ref delta
}

// appendDeltaHeader begins a delta of the given size. Its base lies distance
// bytes back, or if that is 0 is named by id.
func appendDeltaHeader(out []byte, size, distance int64, base ID) []byte {
	kind := plumbing.OFSDeltaObject
	if distance == 0 {
		kind = plumbing.REFDeltaObject
	}
	if first := byte(kind)<<4 | byte(size&15); size > 15 {
		out = binary.AppendUvarint(append(out, first|0x80), uint64(size>>4))
	} else {
		out = append(out, first)
	}
	if distance == 0 {
		return append(out, base[:]...)
	}
	start := len(out)
	out = append(out, byte(distance&0x7f))
	for distance >>= 7; distance > 0; distance >>= 7 {
		distance--
		out = append(out, byte(distance)|0x80)
	}
	slices.Reverse(out[start:])
	return out
}

// parseEntry reads the header at offset in a pack without its trailer.
func parseEntry(data []byte, offset int64) (entryHeader, error) {
	malformed := func() (entryHeader, error) { return entryHeader{}, errors.New("malformed entry") }
	if offset < 0 || offset >= int64(len(data)) {
		return malformed()
	}
	first, rest := data[offset], data[offset+1:]
	h := entryHeader{kind: plumbing.ObjectType(first >> 4 & 7), size: int64(first & 15)}
	if first&0x80 != 0 {
		high, n := binary.Uvarint(rest)
		if n <= 0 || high > math.MaxInt64>>5 {
			return malformed()
		}
		h.size, rest = h.size|int64(high)<<4, rest[n:]
	}
	switch h.kind {
	case plumbing.CommitObject, plumbing.TreeObject, plumbing.BlobObject, plumbing.TagObject:
	case plumbing.REFDeltaObject:
		if len(rest) < idSize {
			return malformed()
		}
		h.baseID, rest = ID(rest), rest[idSize:]
	case plumbing.OFSDeltaObject:
		distance := int64(-1)
		for more := true; more; rest = rest[1:] {
			if len(rest) == 0 || distance > offset {
				return malformed()
			}
			distance, more = (distance+1)<<7|int64(rest[0]&0x7f), rest[0]&0x80 != 0
		}
		h.base = offset - distance
		if distance == 0 || h.base < packHeaderSize {
			return malformed()
		}
	default:
		return malformed()
	}
	h.body = int64(len(data) - len(rest))
	return h, nil
}
