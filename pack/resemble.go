package pack

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

const (
	blockSize   = 16       // go-git's deltas copy only from a match with an aligned block of the base
	sampleCount = 64       // one for each bit of a word
	sampleAbove = 16 << 10 // below this, sampling saves nothing
)

// resembles reports whether a delta may save half of target. It looks for
// samples of target in one pass over base, in a small part of the time that
// go-git takes to find out, which never gives up.
func resembles(base, target []byte) bool {
	if len(target) < sampleAbove {
		return len(base) > 0
	}
	type block = [blockSize]byte
	slot := func(b []byte) uint16 { return uint16(binary.LittleEndian.Uint64(b) * 0x9e3779b97f4a7c15 >> 48) }
	var filter [1 << 16]bool // spares most blocks the map
	sampled := make(map[block]uint64, sampleCount*blockSize)
	// Even spacing could fall on the one field that changes in every record.
	random, stride := rand.NewPCG(0, 0), len(target)/sampleCount
	for n := range sampleCount {
		start := n*stride + int(random.Uint64()%uint64(stride-2*blockSize))
		for at := start; at < start+blockSize; at++ {
			filter[slot(target[at:])] = true
			sampled[block(target[at:])] |= 1 << n
		}
	}
	var found uint64
	for ; len(base) >= blockSize; base = base[blockSize:] {
		if !filter[slot(base)] {
			continue
		}
		found |= sampled[block(base)]
		if bits.OnesCount64(found) >= sampleCount/4 {
			return true
		}
	}
	return false
}
