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
