package pack

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func (f *fixture) longestChain() (longest int) {
	for line := range strings.Lines(f.git(append([]string{"verify-pack", "-s"}, f.glob("*.idx")...)...)) {
		var length int
		if _, err := fmt.Sscanf(line, "chain length = %d", &length); err == nil {
			longest = max(longest, length)
		}
	}
	return longest
}

func TestManySmallEditsStayInFewSmallPacks(t *testing.T) {
	f := newFixture(t)
	const steps = 300
	for range steps {
		f.steps(1)
		check(t, f.Tidy(t.Context()))
		if n := len(f.glob("*.pack")); n > maxSmall {
			t.Fatalf("%d packs", n)
		}
	}
	// Stored whole, each step would take over 4,000 bytes.
	tidied, _, err := f.Usage()
	check(t, err)
	f.readAll(f.Store)
	f.indexesMatchGit()
	check(t, f.Compact(t.Context(), nil))
	compacted, packs, err := f.Usage()
	if err != nil || packs != 1 || tidied > steps*1000 || compacted > steps*700 {
		t.Fatalf("%d bytes, then %d in %d packs: %v", tidied, compacted, packs, err)
	}
	if chain := f.longestChain(); chain < 10 || chain > maxDepth {
		t.Fatalf("the longest chain is %d", chain)
	}
	f.readAll(f.Store)
	f.indexesMatchGit()
}

func TestChainsStayBoundedAndCompactingSettles(t *testing.T) {
	f := newFixture(t)
	for range 4 {
		b := f.NewBatch()
		for range 200 {
			f.edit(b)
		}
		check(t, errors.Join(b.Flush(), b.Close(), f.Compact(t.Context(), nil)))
	}
	if chain := f.longestChain(); chain != maxDepth {
		t.Fatalf("the longest chain is %d", chain)
	}
	before := f.glob("*")
	check(t, f.Compact(t.Context(), nil))
	if after := f.glob("*"); !slices.Equal(before, after) {
		t.Fatalf("%v became %v", before, after)
	}
	f.readAll(f.Store)
}

func TestMergingIsBoundedAndAmortised(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	packs := []ownPack{{weight: 300 << 20}}
	var added, copied int64
	large := 0
	for step := range 50000 {
		weight := 10<<10 + random.Int64N(20<<10)
		packs, added = append(packs, ownPack{name: fmt.Sprint(step), weight: weight}), added+weight
		if chosen := slices.Clone(chooseMerge(packs)); len(chosen) > 0 {
			merged := ownPack{name: fmt.Sprint("merged", step)}
			for _, p := range chosen {
				merged.weight += p.weight
			}
			packs = append(slices.DeleteFunc(packs, func(p ownPack) bool { return slices.Contains(chosen, p) }), merged)
			copied += merged.weight
			if merged.weight > 2*largeWeight {
				large++
			}
		}
		if len(packs) > maxSmall+maxLarge+1 {
			t.Fatalf("%d packs at step %d", len(packs), step)
		}
	}
	if copied > 15*added || large > 50000/100 {
		t.Fatalf("copied %d bytes for %d, with %d large merges", copied, added, large)
	}
}

func TestTidyWithNothingToDoOpensAndWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.steps(maxSmall)
	check(t, f.another(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error { return fmt.Errorf("%v", op) })).Tidy(t.Context()))
}

func TestCompactDropsOnlyWhatIsRejectedAndOurs(t *testing.T) {
	f := fixtureAt(t, gittest.Repo(t, gittest.Tree{"packed": "1"}))
	f.git("gc", "-q")
	f.git("commit", "-qm", "loose", "--allow-empty")
	owners := f.glob("*")
	f.steps(20)
	check(t, f.Compact(t.Context(), nil))
	for _, id := range f.commits[10:] { // the bases of the deltas that stay
		check(t, os.Remove(f.pinPath(id)))
	}
	kept, err := f.Reachable(t.Context(), Walk{Tips: f.commits[:10]})
	check(t, err)
	check(t, f.Compact(t.Context(), kept.Has))
	for id := range f.written {
		if f.has(id) != kept.Has(id) {
			t.Fatalf("object %s: kept is %v", id, kept.Has(id))
		}
	}
	gittest.Fsck(t, f.dir)
	if used, _, err := f.Usage(); err != nil || used > 20000 {
		t.Fatalf("%d bytes: %v", used, err)
	}
	for _, id := range f.commits[:10] {
		check(t, os.Remove(f.pinPath(id)))
	}
	check(t, f.Compact(t.Context(), Set{}.Has))
	if files := f.glob("*"); !slices.Equal(files, owners) {
		t.Fatalf("got %v, want %v", files, owners)
	}
}

func TestCompactSparesCommitsInTheCommitGraph(t *testing.T) {
	for _, layout := range []string{"--no-progress", "--split"} {
		f := newFixture(t)
		f.steps(2)
		f.git("commit-graph", "write", "--reachable", layout)
		check(t, errors.Join(os.Remove(f.pinPath(f.commits[0])), os.Remove(f.pinPath(f.commits[1]))))
		check(t, f.Compact(t.Context(), Set{}.Has))
		if left := f.git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype)"); left != "commit\ncommit" {
			t.Fatal(left)
		}
	}
}

func TestCompactDropsNothingThatGitHasJustReused(t *testing.T) {
	f := newFixture(t)
	f.steps(1)
	long := time.Now().Add(-time.Hour)
	check(t, os.Chtimes(f.glob("*.pack")[0], long, long))
	gittest.Tree{"again": string(f.files[0])}.Write(t, f.dir)
	err := f.Compact(t.Context(), func(ID) bool {
		f.git("add", "again")
		return false
	})
	if !errors.Is(err, errs.Busy) {
		t.Fatal(err)
	}
	f.readAll(f.Store)
}

func TestPacksThatGitHasTakenOverStay(t *testing.T) {
	mark := func(extension string) func(*fixture) error {
		return func(f *fixture) error {
			return os.WriteFile(strings.TrimSuffix(f.glob("*.pack")[0], ".pack")+extension, nil, 0o644)
		}
	}
	midx := func(args ...string) func(*fixture) error {
		return func(f *fixture) error {
			_, err := gittest.Try(f, f.dir, append([]string{"multi-pack-index", "write"}, args...)...)
			return err
		}
	}
	for name, takeOver := range map[string]func(*fixture) error{
		"keep": mark(".keep"), "promisor": mark(".promisor"), "midx": midx(), "layered midx": midx("--incremental"),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.steps(1)
			if err := takeOver(f); err != nil {
				t.Skip(err)
			}
			theirs := f.glob("*")
			f.steps(maxSmall + 1)
			check(t, errors.Join(f.Tidy(t.Context()), f.Compact(t.Context(), nil)))
			if files := f.glob("*"); len(files) != len(theirs)+2 || slices.ContainsFunc(theirs, func(path string) bool { return !listed(files, path) }) {
				t.Fatalf("%v became %v", theirs, files)
			}
			f.readAll(f.Store)
		})
	}
}

func TestADamagedPackIsReportedOnceAndLeftAlone(t *testing.T) {
	f := fixtureAt(t, t.TempDir())
	f.git("init", "-q")
	f.steps(3)
	paths := f.glob("*.pack")
	replaceFile(t, paths[0], flipped(readFile(t, paths[0]), 100))
	check(t, os.Remove(strings.TrimSuffix(paths[1], "pack")+"idx"))
	if err := f.Compact(t.Context(), nil); !errors.Is(err, errs.Corrupt) || !strings.Contains(err.Error(), filepath.Base(paths[0])) {
		t.Fatal(err)
	}
	f.steps(1)
	check(t, f.Compact(t.Context(), nil))
	if left := f.glob("*.pack"); len(left) != 3 || !listed(left, paths[0]) || !listed(left, paths[1]) {
		t.Fatal(left)
	}
}

func TestACancelledMergeChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.steps(2)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	before := f.glob("*")
	if err := f.Compact(ctx, nil); !errors.Is(err, context.Canceled) || !slices.Equal(before, f.glob("*")) {
		t.Fatal(err)
	}
}

func TestAMergeThatFailsAnywhereLosesAndLeaksNothing(t *testing.T) {
	eachFault(t, func(f *fixture) {
		check(f, f.Compact(t.Context(), nil))
		f.steps(1)
	}, func(_ *fixture, s *Store) error { return s.Compact(t.Context(), nil) })
}

func TestMergingIsSafeBesideGCAndReaders(t *testing.T) {
	f := newFixture(t)
	f.steps(1)
	first, reader := f.commits[0], f.another(t.Context())
	var collections atomic.Int32
	var group errgroup.Group
	running := func() bool { return collections.Load() < 8 }
	group.Go(func() error {
		for ; running(); collections.Add(1) {
			// git may give up when a pack goes from under it; it must lose nothing.
			if _, err := gittest.Try(t, f.dir, "gc", "-q", "--prune=now"); err != nil {
				t.Log(err)
			}
		}
		return nil
	})
	group.Go(func() (err error) {
		for running() && err == nil {
			_, err = reader.Reachable(t.Context(), Walk{Tips: []ID{first}})
			time.Sleep(time.Millisecond)
		}
		return err
	})
	for running() {
		f.steps(2)
		if err := f.Compact(t.Context(), nil); err != nil && !errors.Is(err, errs.Busy) {
			t.Error(err)
		}
	}
	check(t, group.Wait())
	f.readAll(f.another(t.Context()))
}
