package upkeep_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

func TestMain(m *testing.M) { gittest.Main(m) }

// A fixture is a store whose workspace is gone.
type fixture struct {
	*testing.T
	store *store.Store
	dir   string
	ids   []string // of its checkpoints, oldest first
}

func start(t *testing.T) *fixture {
	t.Parallel()
	f, workspace := &fixture{T: t, dir: filepath.Join(t.TempDir(), "store.git")}, t.TempDir()
	r, err := repo.Open(t.Context(), workspace, repo.Options{})
	ok(t, err)
	for _, version := range []string{"one", "two", "three"} {
		gittest.Tree{"a": version, "diary": "dear " + version}.Write(t, workspace)
		c, err := r.WavePre(t.Context(), repo.Request{})
		ok(t, err)
		f.ids = append(f.ids, c.ID)
	}
	ok(t, r.Close())
	inHome := stores.InHome(t, workspace)
	ok(t, os.Rename(stores.Git(t, workspace), f.dir))
	ok(t, os.RemoveAll(workspace))
	git, err := owner.OpenGitDir(t.Context(), f.dir)
	ok(t, err)
	f.store = store.Open(git, time.Now)
	if inHome {
		f.store, err = store.OpenHome(t.Context(), f.dir, nil, time.Now)
		ok(t, err)
	}
	t.Cleanup(func() {
		ok(t, f.store.Close())
		gittest.Fsck(t, f.dir)
	})
	return f
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func (f *fixture) git(args ...string) string { return gittest.Git(f.T, f.dir, args...) }

func (f *fixture) has(object string) bool {
	_, err := gittest.Try(f.T, f.dir, "cat-file", "-e", object)
	return err == nil
}

func (f *fixture) write(work func(*store.Tx, *store.Log)) {
	tx, err := f.store.Write(f.Context())
	ok(f.T, err)
	defer tx.End()
	log, err := tx.Log(f.Context(), "")
	ok(f.T, err)
	work(tx, log)
	ok(f.T, log.Sync())
}

func (f *fixture) prune(sel upkeep.Selection) (p *upkeep.Pruning) {
	f.write(func(tx *store.Tx, log *store.Log) {
		var err error
		p, err = upkeep.PlanPruning(f.Context(), tx, log, nil, sel)
		ok(f.T, err)
		ok(f.T, p.Record("main", "test"))
	})
	return p
}

func (f *fixture) reclaim() (space upkeep.Space) {
	f.write(func(tx *store.Tx, log *store.Log) {
		var err error
		space, err = upkeep.Reclaim(f.Context(), tx, log)
		ok(f.T, err)
	})
	return space
}

// verify checks how many checkpoints there are, and what kinds of damage.
func (f *fixture) verify(checkpoints int, damage ...string) *upkeep.Audit {
	f.Helper()
	audit, err := upkeep.Verify(f.Context(), f.store)
	ok(f.T, err)
	var kinds []string
	for _, d := range audit.Damage {
		kinds = append(kinds, d.Kind)
	}
	equal(f.T, kinds, damage)
	equal(f.T, audit.Checkpoints, checkpoints)
	return audit
}

func TestPruningSparesTheCursorAndReclaimFreesTheRest(t *testing.T) {
	f := start(t)
	old := f.git("rev-parse", f.ids[0]+":a")
	equal(t, f.prune(upkeep.Selection{Keep: 2}).Dropped[0].ID, f.ids[0])
	p := f.prune(upkeep.Selection{Before: time.Now().Add(time.Hour)})
	equal(t, []int{len(p.Dropped), p.Kept, p.Spared}, []int{1, 1, 1})
	equal(t, f.has(old), true)

	space := f.reclaim()
	equal(t, space.After < space.Before, true)
	equal(t, f.has(old), false)
	equal(t, f.git("for-each-ref", "--format=%(objectname)"), f.ids[2])
	equal(t, f.git("show", f.ids[2]+":a"), "three")
	f.verify(1)
}

func TestReclaimPutsBackALostPinAndLeavesAStrangeOne(t *testing.T) {
	f := start(t)
	stray := f.git("commit-tree", "-m", "of a lost ledger", f.ids[1]+"^{tree}")
	f.git("update-ref", history.Pin("lost", stray), stray)
	pins := f.git("show-ref")
	f.git("update-ref", "-d", history.Pin("main", f.ids[0]))
	f.verify(3, "pin")

	f.reclaim()
	equal(t, f.git("show-ref"), pins)
	equal(t, f.verify(3).Strays, 1)
}

func TestForgetRewritesEveryCheckpoint(t *testing.T) {
	f := start(t)
	page := f.git("rev-parse", f.ids[1]+":diary")
	f.write(func(tx *store.Tx, log *store.Log) {
		forgotten, err := upkeep.Forget(t.Context(), tx, log, stage.Scope{"diary"}, "main", "test")
		ok(t, err)
		equal(t, []int{len(forgotten.Rewritten), forgotten.Versions, len(forgotten.Remnants)}, []int{3, 3, 0})
		for _, id := range f.ids {
			equal(t, f.git("ls-tree", "--name-only", forgotten.Rewritten[id]), "a")
		}
	})
	equal(t, f.has(page), false)
	f.verify(3)
}

func TestVerifyNamesTheCheckpointsThatLostTheirManifest(t *testing.T) {
	f := start(t)
	var manifests []string
	f.write(func(_ *store.Tx, log *store.Log) {
		for _, id := range f.ids {
			c, err := history.FindCheckpoint(log.View, id)
			ok(t, err)
			manifests = append(manifests, c.Manifest)
		}
	})
	equal(t, manifests[1], manifests[2]) // they differ only in their trees
	for name := range gittest.Read(t, f.dir) {
		if slices.Contains(manifests, filepath.Base(name)) {
			ok(t, os.Remove(filepath.Join(f.dir, name)))
		}
	}
	lost := f.verify(3, slices.Repeat([]string{"content"}, len(slices.Compact(manifests)))...).Lost()
	equal(t, lost, map[string]bool{f.ids[0]: true, f.ids[1]: true, f.ids[2]: true})

	equal(t, len(f.prune(upkeep.Selection{Damaged: lost}).Dropped), 3)
	f.reclaim()
	f.verify(0)
}
