package timeline_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/timeline"
)

func (f *fixture) gc() timeline.Space {
	f.Helper()
	space, err := f.tl.GC(f.ctx)
	ok(f, err)
	return space
}

// sound checks that both we and git find nothing wrong.
func (f *fixture) sound() *timeline.Audit {
	f.Helper()
	audit, err := f.tl.Verify(f.ctx)
	ok(f, err)
	gittest.Fsck(f.T, f.dir)
	stores.Fsck(f.T, f.dir)
	return audit
}

// blobOf is the id of the file's present content.
func (f *fixture) blobOf(name string) string { f.Helper(); return f.git("hash-object " + name) }

// hasObject asks the store, and gitHas the workspace's own repository.
func (f *fixture) hasObject(id string) bool { return f.stored().gitHas(id) }

func (f *fixture) gitHas(id string) bool {
	_, err := gittest.Try(f.T, f.dir, "cat-file", "-e", id)
	return err == nil
}

func (f *fixture) pinned() []string {
	return strings.Fields(f.stored().git("for-each-ref --format=%(objectname) refs/sprawling/runs/ refs/sprawling/staged/"))
}

// under returns the files below a folder of the workspace.
func (f *fixture) under(folder string) (files []string) {
	_ = filepath.WalkDir(f.path(folder), func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

// agePacks makes it an hour since git or we touched any pack.
func (f *fixture) agePacks() {
	then := time.Now().Add(-time.Hour)
	for _, file := range f.stored().under("objects/pack") {
		ok(f, os.Chtimes(file, then, then))
	}
}

// crashEverywhere runs act on a copy of the workspace that dies at disk
// operation 1, 2, 3..., and then check on what is left, until act survives.
func (f *fixture) crashEverywhere(act func(*fixture) error, check func(*fixture)) {
	for n, survived := int64(1), false; !survived; n += faulttest.Stride() {
		f.Run(fmt.Sprint("op ", n), func(t *testing.T) {
			copied := f.copy(t)
			copied.agePacks()
			var ops atomic.Int64
			err := act(copied.hooked(func(op fsguard.Op) error {
				// Dying at one of these leaves what dying at the next change does.
				if op.Name != "open" && op.Name != "sync" {
					ops.Add(1)
				}
				if ops.Load() >= n {
					return errors.New("crashed")
				}
				return nil
			}))
			if survived = ops.Load() < n; survived {
				ok(t, err)
			}
			check(copied)
		})
		if f.Failed() {
			return
		}
	}
}

func TestCheckpointsKeepLooseRefsAndPacksBelowWhatSetsGitOff(t *testing.T) {
	f := start(t, tree{"a": "0"})
	loose := f.git("count-objects")
	for i := range 60 {
		f.edit(tree{"a": fmt.Sprint("version ", i)})
		if refs, packs := len(f.stored().under("refs/sprawling")), len(f.stored().under("objects/pack"))/2; refs >= 16 || packs > 25 {
			t.Fatalf("step %d leaves %d loose refs and %d packs", i, refs, packs)
		}
	}
	equal(t, f.git("count-objects"), loose)
	equal(t, len(f.pinned()), f.sound().Checkpoints)
	f.git("gc -q --prune=now")
	f.undo()
	f.holds(tree{"a": "version 58"})
}

func TestACheckpointDoesNotWaitForGitsLockOnPackedRefs(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.checkpoint()
	f.stored().write(tree{"packed-refs.lock": ""})
	watched := f.hooked(func(op fsguard.Op) error {
		if strings.HasSuffix(op.NewPath, "packed-refs.lock") {
			t.Error("it tried for the lock")
		}
		return nil
	})
	for i := range 10 {
		watched.edit(tree{"a": fmt.Sprint("version ", i)})
	}
	f.stored().remove("packed-refs.lock")
	f.edit(tree{"a": "last"})
	equal(t, len(f.stored().under("refs/sprawling")), 0)
}

func TestGCLosesNothingAndSweepsDeadTemporaries(t *testing.T) {
	f := start(t, tree{"a": "0"})
	first := f.checkpoint()
	for i := range 4 {
		f.edit(tree{"a": fmt.Sprint(i, strings.Repeat(" lines that stay", 40))})
	}
	owners := f.git("count-objects")
	dead := tree{
		"sprawling/cas/b3/ab/.ab12.part": "x", "sprawling/cache/.stat-1.9z.part": "x", "sprawling/.format.part": "x",
		"sprawling/drafts/DEAD": "x", "sprawling/leases/run-gone": "",
	}
	f.stored().write(dead)
	busy := f.as("busy")
	busy.begin(timeline.StepOptions{})
	if space := f.gc(); space.After >= space.Before {
		t.Errorf("it grew: %+v", space)
	}
	for name := range dead {
		if _, err := os.Lstat(f.stored().path(name)); err == nil {
			t.Errorf("%s is still there", name)
		}
	}
	equal(t, len(f.stored().under("objects/pack")), 2)
	equal(t, len(f.stored().under("refs/sprawling")), 0)
	equal(t, f.git("count-objects"), owners)
	equal(t, f.with(timeline.Options{}).status().Open[0].Live, true)
	f.sound()
	f.rewind(first)
	f.holds(tree{"a": "0"})
}

func TestGCKeepsWhatALostLedgerLeftPinned(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.write(tree{"a": "precious", "b": "staged"})
	f.git("add b")
	id := f.checkpoint()
	pins, content := f.pinned(), f.stored().under("sprawling/cas")
	f.stored().remove("sprawling/ledger")
	f.gc()
	equal(t, f.pinned(), pins)
	equal(t, f.stored().under("sprawling/cas"), content)
	equal(t, f.stored().git("show "+id+":a"), "precious")
	equal(t, f.sound().Strays, 1)
}

func TestPreciousObjectsOutliveTheirCheckpoints(t *testing.T) {
	for _, precious := range []bool{false, true} {
		dir := gittest.Repo(t, tree{"a": "0"})
		gittest.Git(t, dir, "config", "extensions.preciousObjects", fmt.Sprint(precious))
		f := at(t, dir)
		f.checkpoint()
		if f.inHome() {
			ok(t, failure(f.tl.MoveStore(f.ctx, timeline.InGit)))
		}
		f.write(tree{"a": "borrowed"})
		blob := f.blobOf("a")
		f.checkpoint()
		f.write(tree{"a": "1"})
		f.checkpoint()
		ok(t, failure(f.tl.Prune(f.ctx, timeline.PruneOptions{Keep: 1})))
		f.agePacks()
		equal(t, strings.Contains(f.gc().Deferred, "preciousObjects"), precious)
		ok(t, failure(f.tl.MoveStore(f.ctx, timeline.InHome)))
		equal(t, f.gitHas(blob), precious)
	}
}
