package stage

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

func TestASpliceGivesTheTargetAndIsAsSmallAsTheEdits(t *testing.T) {
	for seed := range uint64(50) {
		dice := rand.New(rand.NewPCG(seed, 0))
		noise := func(n int) []byte {
			b := make([]byte, n)
			for i := range b {
				b[i] = byte(dice.Uint32())
			}
			return b
		}
		base := noise(20_000 + dice.IntN(100_000))
		target, edits := bytes.Clone(base), dice.IntN(6)
		for range edits {
			at := dice.IntN(len(target) + 1)
			target = slices.Replace(target, at, min(at+dice.IntN(300), len(target)), noise(dice.IntN(100))...)
		}
		delta := splice(base, target)
		got, err := packfile.PatchDelta(base, delta)
		if err != nil || !bytes.Equal(got, target) || len(delta) > 20+700*edits {
			t.Errorf("seed %d: %d edits took %d bytes: %v", seed, edits, len(delta), err)
		}
		if splice(base, noise(len(base))) != nil {
			t.Errorf("seed %d: spliced two unrelated files", seed)
		}
	}
}
