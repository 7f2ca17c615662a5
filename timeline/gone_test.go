package timeline_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

var (
	project   = tree{"a": "one", "src/deep/b": "two", "empty/": ""}
	filesUndo = timeline.Travel{Kind: timeline.Undo, TravelOptions: timeline.TravelOptions{FilesOnly: true}}
)

// doomed returns a plain workspace two folders down, with a home of its own.
func doomed(t *testing.T) *fixture {
	gittest.NeedUnix(t, "to delete a folder that is in use")
	newHome(t)
	parent, err := fsguard.RealPath(t.TempDir())
	ok(t, err)
	dir := filepath.Join(parent, "above", "work")
	project.Write(t, dir)
	ok(t, os.Chmod(dir, 0o750))
	return at(t, dir)
}

// doomedWorktree returns a linked worktree in the folder name of its main one.
func doomedWorktree(t *testing.T, name string) *fixture {
	gittest.NeedUnix(t, "to delete a folder that is in use")
	newHome(t)
	main := at(t, gittest.Repo(t, tree{"a": "one"}))
	fork, err := main.tl.Fork(main.ctx, timeline.ForkOptions{Checkpoint: main.checkpoint(), Dir: main.path(name), Branch: "try"})
	ok(t, err)
	project.Write(t, fork.Dir)
	ok(t, os.Chmod(fork.Dir, 0o750))
	return at(t, fork.Dir)
}

func (f *fixture) delete(name string) *timeline.StepResult {
	f.Helper()
	return f.step(func() { f.remove(name) })
}

func (f *fixture) isGone() {
	f.Helper()
	_, err := os.Lstat(f.dir)
	equal(f, os.IsNotExist(err), true)
}

func (f *fixture) isBack() {
	f.Helper()
	f.holds(project)
	info, err := os.Stat(f.dir)
	ok(f, err)
	equal(f, info.Mode().Perm(), 0o750)
}

func TestADeletedFolderComesBackAndGoesAgain(t *testing.T) {
	for name, wreck := range map[string]func(*fixture){
		"deleted":         func(f *fixture) { f.remove("") },
		"with its parent": func(f *fixture) { f.remove("..") },
		"moved far":       func(f *fixture) { ok(f, os.Rename(f.dir, filepath.Join(f.TempDir(), "far"))) },
	} {
		t.Run(name, func(t *testing.T) {
			f := doomed(t)
			equal(t, f.step(func() { wreck(f) }).Files, paths{"a", "src/deep/b"})
			equal(t, kept(t)["work"].State, timeline.Gone)

			home := everythingIn(t, os.Getenv("SPRAWL_HOME"))
			equal(t, at(t, f.path("src/deep")).preview(anUndo).Changes[0].Path, ".")
			equal(t, len(f.status().Changes)+len(f.log().Steps), 1)
			equal(t, everythingIn(t, os.Getenv("SPRAWL_HOME")), home)
			f.isGone()

			at(t, f.dir).undo()
			f.isBack()
			f.redo()
			f.isGone()
			f.undo()
			f.isBack()
			ok(t, os.Rename(f.dir, f.dir+"2"))
			equal(t, len(at(t, f.dir+"2").log().Steps), 4)
			equal(t, len(kept(t)), 1)
		})
	}
}

func TestDeletingAnEmptyFolderIsAChange(t *testing.T) {
	f := doomed(t)
	f.step(func() { f.remove("a"); f.remove("src"); f.remove("empty") })
	f.delete("")
	f.undo()
	f.holds(tree{})
	f.undo()
	f.isBack()
}

func TestAFolderMadeAgainInTheStepKeepsItsHistory(t *testing.T) {
	f := doomed(t)
	f.step(func() {
		f.remove("")
		f.write(tree{"a": "other", "new": "new"})
	})
	f.undo()
	f.isBack()
}

func TestAFreshCloneInTheFoldersPlaceCanBeUndone(t *testing.T) {
	newHome(t)
	origin, dir := gittest.Repo(t, tree{"a": "one"}), filepath.Join(t.TempDir(), "clone")
	gittest.Git(t, origin, "clone", "-q", ".", dir)
	f := at(t, dir)
	f.write(project)
	f.step(func() {
		f.remove("")
		gittest.Git(t, origin, "clone", "-q", ".", dir)
	})
	f.undo()
	f.holds(project)
}

func TestRedoKeepsAFolderThatHoldsSomeoneElsesFile(t *testing.T) {
	f := doomed(t)
	f.delete("")
	f.undo()
	f.write(tree{"mine": "mine"})
	f.redo()
	f.holds(tree{"mine": "mine"})
}

func TestAConflictMakesNoFolder(t *testing.T) {
	f := doomed(t)
	f.edit(tree{"a": "new"})
	f.remove("..")
	refused(t, travelling(anUndo)(f), errs.Conflict, "deleted since")
	equal(t, len(gittest.Read(t, f.path("../.."))), 0)
}

func TestCheckpointsOfAMissingFolderNeitherPileUpNorAreRewoundTo(t *testing.T) {
	f := doomed(t)
	f.checkpoint()
	f.delete("")
	count := f.status().Storage.Checkpoints
	for range 3 {
		f.checkpoint()
		f.step(func() {})
	}
	equal(t, f.status().Storage.Checkpoints, count)
	equal(t, kept(t)["work"].State, timeline.Gone)
	f.rewind("")
	f.isBack()
}

func TestOneFileBringsItsFolderBack(t *testing.T) {
	f := doomed(t)
	id := f.checkpoint()
	f.remove("")
	f.travel(timeline.Travel{Kind: timeline.PutBack, Target: id, Paths: paths{"a"}})
	f.holds(tree{"a": "one"})
}

func TestADeletedRepositoryWinsOverTheOneAroundIt(t *testing.T) {
	f := doomed(t)
	f.git("init -q")
	gittest.Git(t, f.path(".."), "init", "-q")
	f = at(t, f.dir)
	f.delete("")
	at(t, f.path("src")).travel(filesUndo)
	f.isBack()
	equal(t, at(t, f.path("src")).tl.Root(), f.dir)
	equal(t, kept(t)["work"].State, timeline.Present)
}

func TestARepositoryEmptiedInsideAnotherStaysAWorkspace(t *testing.T) {
	f := doomed(t)
	f.git("init -q")
	gittest.Git(t, f.path(".."), "init", "-q")
	at(t, f.dir).begin(timeline.StepOptions{Lease: time.Hour})
	f.remove("")
	ok(t, os.Mkdir(f.dir, 0o777))
	at(t, f.dir).end(timeline.EndOptions{})
	at(t, f.dir).travel(filesUndo)
	f.isBack()
}

func TestAFileInTheFoldersPlaceIsNeverOverwritten(t *testing.T) {
	f := doomed(t)
	f.delete("")
	ok(t, os.WriteFile(f.dir, nil, 0o644))
	refused(t, travelling(anUndo)(f), errs.Conflict, "move it away")
	f.remove("")
	f.undo()
	f.isBack()
}

func TestOnlyAFormerSubfolderLeadsToALivingWorkspace(t *testing.T) {
	f := doomed(t)
	f.delete("src")
	refused(t, failure(timeline.Open(f.ctx, f.path("typo"), timeline.Options{})), errs.NotFound, "no folder")
	at(t, f.path("src/deep")).undo()
	f.isBack()
}

func TestADeletedWorktreeComesBackWhileGitKnowsIt(t *testing.T) {
	for _, name := range []string{"../beside", "inside"} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			f := doomedWorktree(t, name)
			status, common := f.git("status --porcelain --branch"), f.git("rev-parse --git-common-dir")
			f.delete("")
			refused(t, failure(f.tl.Land(f.ctx, timeline.LandOptions{Message: "nothing"})), errs.NotFound, "sprawlctl recover")
			at(t, f.path("src")).undo()
			f.isBack()
			equal(t, f.git("status --porcelain --branch"), status)
			f.redo()
			f.isGone()
			f.undo()
			f.step(func() {
				f.remove("")
				ok(t, os.Mkdir(f.dir, 0o777))
			})
			at(t, f.dir).undo()
			f.isBack()
			equal(t, f.git("status --porcelain --branch"), status)

			f.remove("")
			gittest.Git(t, common, "worktree", "prune")
			refused(t, travelling(anUndo)(f), errs.NotFound, "git has removed")
			refused(t, failure(timeline.Open(f.ctx, f.dir, timeline.Options{})), errs.NotFound, "git has removed")
		})
	}
}

func TestAGitStoreGoesWithItsFolder(t *testing.T) {
	f := doomed(t)
	f.git("init -q")
	f.checkpoint()
	ok(t, failure(f.tl.MoveStore(f.ctx, timeline.InGit)))
	_, err := f.tl.Step(f.ctx, timeline.StepOptions{}, func(context.Context) error { return os.RemoveAll(f.dir) })
	refused(t, err, errs.NotFound, "its checkpoints went with it")
	refused(t, failure(timeline.Open(f.ctx, f.dir, timeline.Options{})), errs.NotFound, "went with the folder")
	f.isGone()
}

func TestAFolderThatWasNotDeletedIsNotTakenForEmpty(t *testing.T) {
	f := doomed(t)
	f.checkpoint()
	ok(t, os.Rename(f.dir, f.dir+"2"))
	refused(t, failure(f.tl.Status(f.ctx)), errs.NotFound, "work2")
	ok(t, os.RemoveAll(f.dir+"2"))
	editRecord(t, kept(t)["work"], "volume", f.dir)
	refused(t, failure(f.tl.Status(f.ctx)), errs.NotFound, "mounted")
}

func TestTheHomeListsWhatIsLost(t *testing.T) {
	worktree := doomedWorktree(t, "../worktree")
	type lost struct {
		Folder, Last string
		OnlyGit      bool
	}
	want := []lost{{worktree.dir, worktree.delete("").Before, false}}
	saved(t, filepath.Join(t.TempDir(), "living"))
	for _, name := range []string{"", ".git"} {
		dir := t.TempDir()
		gittest.Git(t, dir, "init", "-q")
		f := at(t, dir)
		want = append(want, lost{f.tl.Root(), f.delete(name).Before, name != ""})
		refused(t, failure(f.tl.Land(f.ctx, timeline.LandOptions{Message: "nothing"})), errs.NotFound, "sprawlctl recover")
	}
	all, err := engine.ListLost(t.Context())
	ok(t, err)
	equal(t, len(all), len(want))
	for _, l := range all {
		if !slices.Contains(want, lost{l.Folder, l.Last.ID, l.OnlyGit}) {
			t.Errorf("%+v is not among %+v", l, want)
		}
	}
}

func TestTheHomeListsEachWorktreeThatGitRemoved(t *testing.T) {
	newHome(t)
	main := at(t, gittest.Repo(t, tree{"a": "one"}))
	main.checkpoint()
	last := map[string]string{}
	for i, name := range []string{"twice", "twice", "moved", "living"} {
		main.git("worktree add -q --detach " + name)
		tree{"a": strings.Repeat("x", i)}.Write(t, main.path(name))
		last[name] = at(t, main.path(name)).checkpoint()
		if name == "twice" {
			main.git("worktree remove --force twice")
		}
	}
	main.git("worktree move moved elsewhere")
	all, err := timeline.Recoverable(t.Context())
	ok(t, err)
	equal(t, len(all), 1)
	equal(t, []any{filepath.Base(all[0].Folder), all[0].Last.ID, all[0].Removed}, []any{"twice", last["twice"], true})

	var ledgers []string
	watching := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if strings.Contains(filepath.ToSlash(op.Path), "/ledger/") {
			ledgers = append(ledgers, op.Path)
		}
		return nil
	})
	refused(t, failure(timeline.Open(watching, main.path("../typo"), timeline.Options{MustExist: true})), errs.NotFound, "typo")
	equal(t, ledgers, nil)
}

func TestAFolderComesAndGoesWhereverATravelFails(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *fixture{
		"plain":    doomed,
		"worktree": func(t *testing.T) *fixture { return doomedWorktree(t, "inside") },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			// Other sweeps cover the store, so in the home only what commits something counts.
			counts := func(op fsguard.Op) bool {
				inHome := strings.HasPrefix(op.Path, os.Getenv("SPRAWL_HOME"))
				return faulttest.Changes(op) && (!inHome || op.Name == "write" && strings.HasSuffix(op.Path, ".jsonl") || op.Name == "rename" && !strings.Contains(op.Path, "sprawling"))
			}
			for n, more := int64(1), true; more; n += faulttest.Stride() {
				f.delete("")
				more = f.travelPast(timeline.Undo, &faulttest.Fault{At: n, Crash: true, Counts: counts})
				f.isBack()
				more = f.travelPast(timeline.Redo, &faulttest.Fault{At: n, Crash: true, Counts: counts}) || more
				f.isGone()
				f.travelPast(timeline.Undo, &faulttest.Fault{At: n, Counts: counts})
				f.isBack()
			}
		})
	}
}

// travelPast travels with a fault, and then as a new process does what the error asks
// for. It reports whether the fault struck.
func (f *fixture) travelPast(kind timeline.Kind, fault *faulttest.Fault) bool {
	f.Helper()
	req := timeline.Travel{Kind: kind, TravelOptions: timeline.TravelOptions{Key: f.log().Steps[0].ID}}
	failing := f.hooked(fault.Hook)
	err := travelling(req)(failing)
	ok(f, failing.tl.Close())
	f.Logf("%s with a fault at change %d, failed: %t", kind, fault.At, err != nil)
	again := at(f.T, f.dir)
	defer again.tl.Close()
	if last := again.log().Steps[0]; last.Outcome == timeline.Failed && last.Changed > 0 {
		again.undo()
		f.isGone()
	}
	again.travel(req)
	return fault.Reached()
}

func TestTheHomeDoesNotListAForkThatWasRemovedOnPurpose(t *testing.T) {
	newHome(t)
	main := at(t, gittest.Repo(t, tree{"a": "one"}))
	fork, err := main.tl.Fork(main.ctx, timeline.ForkOptions{Checkpoint: main.checkpoint(), Dir: filepath.Join(t.TempDir(), "try"), Branch: "try"})
	ok(t, err)
	ok(t, failure(main.tl.RemoveFork(main.ctx, timeline.RemoveForkOptions{Dir: fork.Dir})))
	all, err := timeline.Recoverable(t.Context())
	ok(t, err)
	equal(t, len(all), 0)
	refused(t, failure(timeline.Open(t.Context(), fork.Dir, timeline.Options{MustExist: true})), errs.NotFound, "makes it again")
}
