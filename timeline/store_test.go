package timeline_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore/sealed"
	"github.com/sprawlctl/sprawl/timeline"
)

// newHome gives the test a home of its own, and the default settings.
func newHome(t *testing.T) string {
	home := filepath.Join(t.TempDir(), "home")
	t.Setenv("SPRAWL_HOME", home)
	t.Setenv("GIT_CONFIG_COUNT", "0")
	return home
}

func at(t *testing.T, dir string) *fixture {
	t.Helper()
	return open(t.Context(), t, dir, timeline.Options{})
}

func inNewHome(t *testing.T, committed tree) *fixture {
	t.Helper()
	newHome(t)
	return at(t, gittest.Repo(t, committed))
}

func (f *fixture) where() timeline.Store {
	f.Helper()
	s, err := f.tl.Store(f.ctx)
	ok(f, err)
	return s
}

// whole checks the store with git and with verify, which borrows nothing.
func (f *fixture) whole() {
	f.Helper()
	gittest.Fsck(f.T, f.where().Path)
	_, err := f.tl.Verify(f.ctx)
	ok(f, err)
}

func (f *fixture) moveStore(to timeline.StoreKind) {
	f.Helper()
	s, err := f.tl.MoveStore(f.ctx, to)
	ok(f, err)
	equal(f, s, f.where())
	equal(f, s.Kind, to)
	f.whole()
}

// everythingIn returns each name below dir, with a file's bytes.
func everythingIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	ok(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !d.IsDir() {
			content, err = os.ReadFile(path)
		}
		all[path] = string(content)
		return err
	}))
	return all
}

func hasObject(t *testing.T, git, id string) bool {
	_, err := gittest.Try(t, git, "cat-file", "-e", id)
	return err == nil
}

func TestStepsAndUndosLeaveEveryByteOfGitAsItWas(t *testing.T) {
	f := inNewHome(t, tree{"a": "1", "d/b": "1"})
	f.git("worktree add -q " + filepath.Join(t.TempDir(), "linked"))
	linked := at(t, strings.Fields(f.git("worktree list --porcelain"))[7])
	before := everythingIn(t, f.path(".git"))
	for _, w := range []*fixture{f, linked} {
		for i := range 15 {
			w.edit(tree{"a": strings.Repeat("x", i), "new": strings.Repeat("y", i)})
		}
		w.step(func() { w.remove("d") })
		w.undo()
		w.undo()
		w.redo()
		w.status()
		ok(t, failure(w.tl.GC(w.ctx)))
	}
	equal(t, everythingIn(t, f.path(".git")), before)
	equal(t, linked.where(), f.where())
	equal(t, gittest.Git(t, f.where().Path, "show", f.checkpoint()+":d/b"), "1")
	f.whole()
}

func TestAHomeStoreSurvivesWhatIsDoneToTheHistory(t *testing.T) {
	for name, damage := range map[string]func(*fixture){
		"rewritten and pruned": func(f *fixture) {
			f.git("checkout -q --orphan other")
			f.git("rm -qrf .")
			f.git("commit -q --allow-empty -m other")
			f.git("branch -D main")
			f.git("reflog expire --expire=now --all")
			f.git("gc -q --prune=now")
		},
		"deleted": func(f *fixture) { f.remove(".git") },
		"replaced": func(f *fixture) {
			f.remove(".git")
			f.git("init -q")
		},
	} {
		t.Run(name, func(t *testing.T) {
			newHome(t)
			f := at(t, t.TempDir())
			f.git("init -q")
			f.write(tree{"packed": "1"})
			f.git("add .")
			f.git("commit -qm one")
			f.git("gc -q")
			f.write(tree{"loose": "2"})
			f.git("add .")
			f.git("commit -qm two")
			id := f.checkpoint()
			damage(f)
			f.remove("packed")
			f.remove("loose")
			f.checkpoint()
			ok(t, failure(f.tl.GC(f.ctx)))
			f.whole()
			f.travel(rewindTo(id, timeline.TravelOptions{FilesOnly: true}))
			f.holds(tree{"packed": "1", "loose": "2"})
		})
	}
}

func TestAHomeStoreLetsGoOfWhatOnlyGitHad(t *testing.T) {
	f := inNewHome(t, tree{"a": "1"})
	f.write(tree{"junk": "never checkpointed"})
	junk := f.git("hash-object -w junk")
	f.remove("junk")
	f.checkpoint()
	equal(t, hasObject(t, f.where().Path, junk), true)
	f.git("gc -q --prune=now")
	f.checkpoint()
	equal(t, hasObject(t, f.where().Path, junk), false)
	f.whole()
}

func TestTheOwnerGetsBackWhatGitHasPruned(t *testing.T) {
	f := inNewHome(t, tree{"a": "1"})
	prune := func() {
		f.git("reflog expire --expire=now --all")
		f.git("gc -q --prune=now")
	}
	f.write(tree{"staged": "only ever staged"})
	f.git("add staged")
	f.step(func() { f.git("rm -qf staged") })
	prune()
	f.undo()
	equal(t, f.git("show :staged"), "only ever staged")

	f.git("commit -qm second")
	id, commit := f.checkpoint(), f.git("rev-parse HEAD")
	f.git("reset -q --hard HEAD^")
	prune()
	equal(t, hasObject(t, f.dir, commit), false)
	fork, err := f.tl.Fork(f.ctx, timeline.ForkOptions{Checkpoint: id, Dir: filepath.Join(t.TempDir(), "fork"), Branch: "again"})
	ok(t, err)
	equal(t, gittest.Git(t, fork.Dir, "log", "--format=%H", "-1"), commit)
	gittest.Fsck(t, fork.Dir)
}

func TestAReaderSeesACommitThatNoWriterHas(t *testing.T) {
	f := inNewHome(t, tree{"a": "1"})
	f.checkpoint()
	before := everythingIn(t, f.where().Path)
	f.write(tree{"b": "2"})
	f.git("add b")
	f.git("commit -qm b")
	equal(t, f.status().Head, f.git("rev-parse HEAD"))
	equal(t, everythingIn(t, f.where().Path), before)
}

func TestTheStoreOfAnIncompleteCloneIsSound(t *testing.T) {
	for _, kind := range []string{"--depth=1", "--filter=blob:none", "--shared"} {
		t.Run(kind, func(t *testing.T) {
			origin := inNewHome(t, tree{"a": "1"})
			origin.git("config uploadpack.allowFilter true")
			origin.write(tree{"a": "2"})
			origin.git("commit -qam two")
			from, dir := "file://"+filepath.ToSlash(origin.dir), t.TempDir()
			if kind == "--shared" {
				from = origin.dir
			}
			origin.git("clone -q " + kind + " " + from + " " + dir)
			f := at(t, dir)
			f.edit(tree{"a": "3"})
			f.whole()
			f.moveStore(timeline.InGit)
			f.moveStore(timeline.InHome)
			f.remove(".git")
			ok(t, failure(f.tl.GC(f.ctx)))
			f.whole()
		})
	}
}

func TestABadGitmodulesSpoilsNeitherRepository(t *testing.T) {
	f := inNewHome(t, tree{"a": "1"})
	f.edit(tree{".gitmodules": "[submodule \"../x\"]\n\tpath = -x\n\turl = --upload-pack=x\n"})
	f.whole()
}

func TestAMovedStoreKeepsItsIdsAndLeavesNothing(t *testing.T) {
	f := inNewHome(t, tree{"a": "1"})
	f.edit(tree{"untracked": "private"})
	blob := f.git("hash-object untracked")
	fork, err := f.tl.Fork(f.ctx, timeline.ForkOptions{Checkpoint: f.checkpoint(), Dir: filepath.Join(t.TempDir(), "fork"), Branch: "try"})
	ok(t, err)
	linked, other := at(t, fork.Dir), f.with(timeline.Options{})
	linked.edit(tree{"a": "forked"})
	log, linkedLog, home := other.log(), linked.log(), f.where().Path

	for _, to := range []timeline.StoreKind{timeline.InGit, timeline.InGit, timeline.InHome, timeline.InHome} {
		f.moveStore(to)
		equal(t, other.log(), log)
		equal(t, linked.log(), linkedLog)
		kept, err := timeline.Workspaces(f.ctx)
		ok(t, err)
		equal(t, len(kept), 1)
		equal(t, kept[0].Kind, to)
		equal(t, hasObject(t, f.dir, blob), to == timeline.InGit)
		equal(t, f.git("for-each-ref refs/sprawling") != "", to == timeline.InGit)
	}
	for _, left := range []string{home, f.path(".git/sprawling"), f.path(".git/refs/sprawling")} {
		if _, err := os.Stat(left); err == nil {
			t.Errorf("%s is left", left)
		}
	}
	other.undo()
	f.holds(tree{"a": "1"})
	linked.undo()
	linked.holds(tree{"a": "1", "untracked": "private"})
}

func TestAStoreIsNotMovedFromUnderAStep(t *testing.T) {
	f := inNewHome(t, tree{"a": "1"})
	f.step(func() { refused(t, failure(f.tl.MoveStore(f.ctx, timeline.InGit)), timeline.ErrBusy, "under way") })
	refused(t, failure(f.tl.MoveStore(f.ctx, "cloud")), errs.Invalid, "home or in git")
	equal(t, f.where().Kind, timeline.InHome)
	refused(t, failure(at(t, t.TempDir()).tl.MoveStore(f.ctx, timeline.InGit)), timeline.ErrNotFound, "sprawlctl init")
}

func TestTheSettingChoosesOnlyForAWorkspaceWithNoStore(t *testing.T) {
	f := inNewHome(t, tree{"a": "1"})
	equal(t, f.where(), timeline.Store{})
	f.git("config sprawl.store elsewhere")
	refused(t, failure(f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})), errs.Invalid, "neither home nor git")
	f.git("config sprawl.store Git")
	equal(t, f.git("show "+f.checkpoint()+":a"), "1")
	f.git("config sprawl.store home")
	f.checkpoint()
	equal(t, f.where().Kind, timeline.InGit)

	for _, first := range []timeline.StoreKind{timeline.InHome, timeline.InGit} {
		f := at(t, gittest.Repo(t, tree{"a": "1"}))
		if first == timeline.InHome {
			f.checkpoint()
		}
		r, err := repo.Open(f.ctx, f.dir, repo.Options{})
		ok(t, err)
		ok(t, failure(r.WavePre(f.ctx, repo.Request{})))
		ok(t, r.Close())
		equal(t, f.where().Kind, first)
	}
}

func TestAPlainFolderStaysPlainUntilInit(t *testing.T) {
	newHome(t)
	dir := t.TempDir()
	_, err := timeline.Open(t.Context(), dir, timeline.Options{MustExist: true})
	refused(t, err, timeline.ErrNotFound, "sprawlctl checkpoint")
	f := at(t, dir)
	f.write(tree{"notes/a": "1"})
	f.edit(tree{"notes/a": "2"})
	f.edit(tree{"notes/a": "3"})
	below := open(f.ctx, t, f.path("notes"), timeline.Options{MustExist: true})
	ok(t, failure(below.tl.Undo(f.ctx, plainly)))
	equal(t, len(everythingIn(t, dir)), 3)
	refused(t, failure(f.tl.Land(f.ctx, timeline.LandOptions{Message: "m"})), timeline.ErrNotFound, "sprawlctl init")

	// An empty repository is no reason to refuse what came before it.
	f.git("init -q")
	f.undo()
	f.holds(tree{"notes/a": "1"})
	f.remove(".git")

	home := f.where()
	ok(t, failure(f.tl.Init(context.Background(), timeline.CheckpointOptions{})))
	equal(t, f.git("show HEAD:notes/a"), "1")
	equal(t, f.where(), home)
	gittest.Fsck(t, dir)
	f.whole()
}

func TestAGuardedChangeMovesWithTheStoreAndIsDroppedWithIt(t *testing.T) {
	if gittest.RerunAsUser(t, "^TestAGuardedChangeMoves") {
		return
	}
	f := inNewHome(t, tree{"db": "before"})
	change := func(context.Context) error { return os.WriteFile(f.path("db"), []byte("after"), 0o644) }
	ok(t, failure(sealed.Apply(f.ctx, f.tl.Repo(), sealed.Request{Name: "migrate", Target: "db"}, change)))
	f.moveStore(timeline.InGit)
	f.moveStore(timeline.InHome)
	ok(t, failure(sealed.Rollback(f.ctx, f.tl.Repo(), "migrate")))
	f.holds(tree{"db": "before"})
	ok(t, failure(timeline.DropWorkspace(f.ctx, f.dir)))
}
