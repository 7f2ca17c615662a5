package pack

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
)

func (f *fixture) packOf(objects Set) []byte {
	var data bytes.Buffer
	check(f, f.WritePack(f.Context(), &data, objects, nil))
	return data.Bytes()
}

func TestCountingNamesPartsAPackAsWalkingItDoes(t *testing.T) {
	f := history(t)
	f.git("repack", "-adfq")
	all := f.reachesWhatGitDoes(Walk{Tips: f.tips()}, "--all")
	ids, data := slices.SortedFunc(maps.Keys(all), compareIDs), f.packOf(all)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func(most int) (picked []ID) {
			for range random.IntN(most + 1) {
				picked = append(picked, ids[random.IntN(len(ids))])
			}
			return picked
		}
		h := History{Tips: some(4), Others: some(4), Shallow: some(8)}
		main, err := f.Reachable(t.Context(), Walk{Tips: h.Tips, Shallow: h.Shallow})
		check(t, err)
		both, err := f.Reachable(t.Context(), Walk{Tips: slices.Concat(h.Tips, h.Others), Shallow: h.Shallow})
		check(t, err)
		other := maps.Clone(both)
		maps.DeleteFunc(other, func(id ID, _ plumbing.ObjectType) bool { return main.Has(id) })
		for _, data := range [][]byte{data, f.packOf(both)} {
			v, err := verify(t.Context(), data, h, nil)
			if err != nil || !maps.Equal(v.Main, main) || !maps.Equal(v.Other, other) {
				t.Fatalf("seed %d: got %v, %v; want %v and %v", seed, v.Parts, err, main, other)
			}
		}
	}
}

func TestAPackThatLacksAnyObjectOfItsHistoryIsRefused(t *testing.T) {
	f := history(t)
	all := f.reachesWhatGitDoes(Walk{Tips: f.tips()}, "--all")
	for id := range all {
		rest := maps.Clone(all)
		delete(rest, id)
		for _, h := range []History{{Tips: f.tips()}, {Others: f.tips()}} {
			if _, err := verify(t.Context(), f.packOf(rest), h, nil); !errors.Is(err, errs.Corrupt) || !strings.Contains(err.Error(), id.String()) {
				t.Errorf("without %s: %v", id, err)
			}
		}
	}
}

func TestAnObjectNamedAsAnotherTypeIsRefused(t *testing.T) {
	f := newFixture(t)
	blob, _ := samples(t)
	id := Hash(plumbing.BlobObject, noise(1, 100))
	asFolder, asFile := "40000 a\x00"+string(id[:]), "100644 b\x00"+string(id[:])
	for _, tree := range []string{asFolder, asFolder + asFile} {
		entry, err := f.encodeBytes(plumbing.TreeObject, []byte(tree))
		check(t, err)
		err = f.importBytes(sealed(2, blob, entry), History{Tips: []ID{Hash(plumbing.TreeObject, []byte(tree))}})
		if !errors.Is(err, errs.Corrupt) || !strings.Contains(err.Error(), id.String()) {
			t.Errorf("%q: %v", tree, err)
		}
	}
}
