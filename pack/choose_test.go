package pack

import (
	"slices"
	"testing"
)

// With the small packs' places all taken by heavy ones, each checkpoint must
// not have one of those copied again.
func TestMergingCopiesLittleWhateverPacksCameBefore(t *testing.T) {
	const steps, each = 1000, 20 << 10
	packs := slices.Repeat([]ownPack{{weight: 3 << 20}}, maxSmall)
	var copied int64
	for i := range steps {
		packs = append(packs, ownPack{weight: each + int64(i)})
		var merged ownPack
		chosen := chooseMerge(packs)
		for j := range chosen {
			merged.weight, chosen[j].weight = merged.weight+chosen[j].weight, 0
		}
		copied += merged.weight
		packs = slices.DeleteFunc(append(packs, merged), func(p ownPack) bool { return p.weight == 0 })
	}
	if added := int64(steps * each); copied > 12*added || len(packs) > maxSmall+maxLarge {
		t.Fatalf("adding %d bytes copied %d and left %d packs", added, copied, len(packs))
	}
}

func TestLargeStepsCostBoundedMergesAndFewPacks(t *testing.T) {
	for _, each := range []int64{2e6, 3e6, 5e6, 17e6, 30e6, 100e6} {
		var packs []ownPack
		var copied int64
		for step := int64(1); step <= 1000; step++ {
			packs = append(packs, ownPack{weight: each})
			var merged ownPack
			chosen := chooseMerge(packs)
			for j := range chosen {
				merged.weight, chosen[j].weight = merged.weight+chosen[j].weight, 0
			}
			packs = slices.DeleteFunc(append(packs, merged), func(p ownPack) bool { return p.weight == 0 })
			copied += merged.weight
			added := step * each
			if merged.weight > mergeCeiling || copied > 8*added || len(packs) > maxSmall+maxLarge+1+int(added/(mergeCeiling/2)) ||
				added <= 4<<30 && len(packs) > 30 {
				t.Fatalf("step %d of %d bytes merged %d, making %d in all, and left %d packs", step, each, merged.weight, copied, len(packs))
			}
		}
		t.Logf("steps of %d: %d packs, each byte copied %.1f times", each, len(packs), float64(copied)/float64(1000*each))
	}
}
