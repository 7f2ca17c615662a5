package pack

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// rewrite stores a version of some files, and tidies as a new process would.
// It returns the bytes that were examined and compared.
func (f *fixture) rewrite(contents ...[]byte) (examined, compared int64) {
	b := f.NewBatch()
	var entries []Entry
	for i, content := range contents {
		entries = append(entries, Entry{fmt.Sprintf("file%02d", i), filemode.Regular, f.add(b, plumbing.BlobObject, content)})
	}
	f.tree(b, entries...)
	s := f.another(f.Context())
	check(f, errors.Join(b.Flush(), b.Close(), s.Tidy(f.Context()), s.Close()))
	return s.examined.Load(), s.compared.Load()
}

func TestNoDeltaIsSoughtInVainTwice(t *testing.T) {
	const steps, size = 80, 64 << 10
	for _, c := range []struct {
		name             string
		shared, compared int
	}{
		{"hopeless", 0, size},
		{"a near miss", size * 45 / 100, steps * size},
	} {
		f := newFixture(t)
		var examined, compared int64
		for n := range steps {
			e, c := f.rewrite(append(noise(0, c.shared), noise(n+1, size-c.shared)...))
			examined, compared = examined+e, compared+c
		}
		check(t, f.Compact(t.Context(), nil))
		examined, compared = examined+f.examined.Load(), compared+f.compared.Load()
		// A version is a target once, and each target has one base.
		if examined > 2*steps*size || compared > int64(c.compared) || compared < int64(c.compared-size)/2 {
			t.Errorf("%s: examined %d bytes and compared %d, of %d", c.name, examined, compared, steps*size)
		}
		again := f.another(t.Context())
		check(t, again.Compact(t.Context(), nil))
		if n := again.examined.Load(); n != 0 {
			t.Errorf("%s: examined %d bytes again", c.name, n)
		}
		f.readAll(again)
	}
}

func TestAHopelessFileDoesNotKeepOthersFromTheirDeltas(t *testing.T) {
	const steps, files, size = 18, 8, 512 << 10
	f := newFixture(t)
	for n := range steps {
		contents := [][]byte{noise(100+n, 2*size)}
		for i := range files {
			contents = append(contents, fmt.Append(noise(i, size), n))
		}
		f.rewrite(contents...)
	}
	used, packs, err := f.Usage()
	check(t, err)
	// Each pack needs one whole version of the files that change little.
	if limit := int64(steps*2+packs*files+1) * size; used > limit || packs > maxLarge {
		t.Fatalf("%d packs take %d bytes, over %d", packs, used, limit)
	}
	f.readAll(f.Store)
}

func TestSamplingPassesWhatMakesAGoodDelta(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	good := 0
	for seed := range 100 {
		base := noise(seed, sampleAbove+random.IntN(100<<10))
		var target []byte
		for run := 32 << random.IntN(9); len(target) < len(base); {
			at := random.IntN(len(base) - run)
			target = slices.Concat(target, base[at:at+run], noise(1000+len(target), random.IntN(run+run/2)))
		}
		if len(packfile.DiffDelta(base, target)) > len(target)/2 {
			continue
		}
		good++
		if !resembles(base, target) {
			t.Errorf("seed %d: a good delta was passed over", seed)
		}
	}
	if good < 30 {
		t.Fatalf("only %d good deltas", good)
	}
}

func TestTreesThatHoldObjectsAreDeltasOfEachOtherAndNotOfTheRoot(t *testing.T) {
	f := newFixture(t)
	const steps, each = 30, 10
	var held []Entry
	for n := range steps {
		b := f.NewBatch()
		f.edit(b)
		for i := range each {
			id := f.add(b, plumbing.BlobObject, fmt.Append(nil, n, i))
			held = append(held, Entry{id.String(), filemode.Regular, id})
		}
		f.tree(b, held...)
		check(t, b.Flush())
		check(t, b.Close())
	}
	check(t, f.Compact(t.Context(), nil))
	f.readAll(f.Store)
	whole := 0
	for line := range strings.Lines(f.git(append([]string{"verify-pack", "-v"}, f.glob("*.idx")...)...)) {
		if fields := strings.Fields(line); len(fields) == 5 && fields[1] == "tree" && len(fields[2]) > 3 {
			whole++ // of 1,000 bytes or more
		}
	}
	if whole != 1 {
		t.Fatalf("%d of the %d are stored whole", whole, steps)
	}
}
