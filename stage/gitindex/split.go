package gitindex

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// joinShared applies a split index to the shared one. Two bitmaps mark the
// shared entries that are deleted and replaced. The replacements come first in
// own, without their names, and the rest of own is added.
func joinShared(frame *frame, own []slot, f File) ([]slot, error) {
	baseFrame, base, err := locateEntries(f.Shared, f.SHA256)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", frame.sharedName(), err)
	}
	if !bytes.Equal(baseFrame.checksum, frame.link[:frame.idSize]) {
		return nil, fmt.Errorf("%s does not match its name", frame.sharedName())
	}
	deleted, replaced := make([]bool, len(base)), make([]bool, len(base))
	if rest := frame.link[frame.idSize:]; len(rest) > 0 {
		rest, ok := readBitmap(rest, deleted)
		if ok {
			_, ok = readBitmap(rest, replaced)
		}
		if !ok {
			return nil, errors.New("a bitmap of the split index is malformed")
		}
	}
	kept := base[:0]
	for i, entry := range base {
		entry.shared = true
		if replaced[i] {
			if len(own) == 0 {
				return nil, errors.New("the split index lacks a replacement")
			}
			own[0].key = entry.key
			entry, own = own[0], own[1:]
		}
		if !deleted[i] {
			kept = append(kept, entry)
		}
	}
	// An added entry overrides a shared one, so it goes first and survives.
	joined := slices.Concat(own, kept)
	slices.SortStableFunc(joined, compareSlots)
	return slices.CompactFunc(joined, func(a, b slot) bool { return compareSlots(a, b) == 0 }), nil
}

// readBitmap sets bits from the EWAH bitmap that data starts with. Its words
// form groups: a marker, which stands for a run of equal words and counts the
// literal words that follow it.
func readBitmap(data []byte, bits []bool) (rest []byte, ok bool) {
	const header, trailer, wordSize, wordBits = 8, 4, 8, 64
	if len(data) < header+trailer {
		return nil, false
	}
	size := uint64(binary.BigEndian.Uint32(data[4:])) * wordSize
	if size > uint64(len(data)-header-trailer) {
		return nil, false
	}
	var position, literals uint64
	for chunk := range slices.Chunk(data[header:header+size], wordSize) {
		word, length := binary.BigEndian.Uint64(chunk), uint64(wordBits)
		if literals > 0 {
			literals--
		} else {
			length, literals = (word>>1&0xffffffff)*wordBits, word>>33
			word = -(word & 1) // all ones or all zeros
		}
		for i := uint64(0); word != 0 && i < length; i++ {
			if word>>(i%wordBits)&1 == 0 {
				continue
			}
			if position+i >= uint64(len(bits)) {
				return nil, false
			}
			bits[position+i] = true
		}
		position += length
	}
	return data[header+size+trailer:], literals == 0
}
