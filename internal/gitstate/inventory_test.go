package gitstate

import (
	"strings"
	"testing"
)

func FuzzAnInventoryLosesOnlyWhatItListed(f *testing.F) {
	f.Add(joinFiles(map[string]string{"ab": strings.Repeat("x", stampSize+2*looseSize), "pack/a.idx": "7"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		was, _ := splitFiles(data)
		if loose, packs := inventory(was).goneFrom(was); len(loose)+len(packs) > 0 {
			t.Fatalf("with no change: %v, %q", loose, packs)
		}
		loose, _ := inventory(was).goneFrom(nil)
		for _, id := range loose {
			if !strings.Contains(string(data), string(id[:])) {
				t.Fatalf("%s was never listed", id)
			}
		}
	})
}

func TestAStoredLossKeepsItsMeaning(t *testing.T) {
	const id = "78981922613b2afb6025042ff6bd878ac1994e85"
	state, err := Decode([]byte("sprawl git state 1\nrepo \"\"\nlost " + id + "\n"))
	if err != nil || !state[""].Lacks(keyOf(id)) {
		t.Fatal(state, err)
	}
}
