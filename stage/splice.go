package stage

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
)

// splice returns git's delta from base to target if they differ in a few places,
// and otherwise nil. It compares the rest at the speed of memory, where a general
// delta hashes every byte of both: one staged file changes 50 bytes of a huge index.
func splice(base, target []byte) []byte {
	const (
		stride, window = 512, 64
		mostNew        = 16 << 10
	)
	seed, anchors := maphash.MakeSeed(), make(map[uint64]int, len(base)/stride)
	for at := 0; at+window <= len(base); at += stride {
		anchors[maphash.Bytes(seed, base[at:at+window])] = at
	}
	delta := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(len(base))), uint64(len(target)))
	done, inserted := 0, 0
	for at := 0; at+window <= len(target) && inserted+at-done <= mostNew; at++ {
		from, found := anchors[maphash.Bytes(seed, target[at:at+window])]
		if !found || !bytes.Equal(base[from:from+window], target[at:at+window]) {
			continue
		}
		for at > done && from > 0 && base[from-1] == target[at-1] {
			at, from = at-1, from-1
		}
		n := commonPrefix(base[from:], target[at:])
		delta = appendCopy(appendInsert(delta, target[done:at]), from, n)
		inserted += at - done
		done = at + n
		at = done - 1
	}
	if inserted+len(target)-done > mostNew {
		return nil
	}
	return appendInsert(delta, target[done:])
}

func commonPrefix(a, b []byte) (n int) {
	for _, step := range [...]int{4096, 64, 1} {
		for n+step <= min(len(a), len(b)) && bytes.Equal(a[n:n+step], b[n:n+step]) {
			n += step
		}
	}
	return n
}

func appendInsert(delta, data []byte) []byte {
	for len(data) > 0 {
		n := min(len(data), 0x7f)
		delta, data = append(append(delta, byte(n)), data[:n]...), data[n:]
	}
	return delta
}

func appendCopy(delta []byte, from, size int) []byte {
	for size > 0 {
		n := min(size, 1<<24-1)
		delta = binary.LittleEndian.AppendUint32(append(delta, 0xff), uint32(from))
		delta = append(delta, byte(n), byte(n>>8), byte(n>>16))
		from, size = from+n, size-n
	}
	return delta
}
