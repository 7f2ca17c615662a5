package timeline_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

const digits = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"

// respelt is digits with some of them replaced.
func respelt(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(digits) }

// forked opens a new fork of the workspace as it is.
func (f *fixture) forked() *fixture {
	f.Helper()
	fork, err := f.tl.Fork(f.ctx, f.forkOf(f.checkpoint()))
	ok(f, err)
	return open(f.ctx, f.T, fork.Dir, timeline.Options{Run: fork.Run})
}

func applying(fork *fixture) timeline.Travel {
	return timeline.Travel{Kind: timeline.Apply, Fork: fork.dir}
}

func applyingID(id string) timeline.Travel { return timeline.Travel{Kind: timeline.Apply, Target: id} }

func (f *fixture) onlyFork() timeline.ForkStatus {
	f.Helper()
	forks, err := f.tl.Forks(f.ctx)
	ok(f, err)
	equal(f, len(forks), 1)
	return forks[0]
}

func TestAnApplyMergesAForkAsOneStepAndLeavesGitAlone(t *testing.T) {
	f := start(t, tree{"a": digits, "gone": "gone", ".gitignore": "*.env\n"})
	f.write(tree{"dirty": "before the fork"})
	g := f.forked()
	g.write(tree{"a": respelt("1", "one"), "d/new": "new"})
	g.git("add -A")
	g.git("commit -qm work")
	g.remove("gone")
	g.write(tree{"link": "-> a", "local.env": "ignored", "token": secret(1), "weights": large, "empty/": ""})
	f.stage(tree{"a": respelt("9", "nine"), "mine": "mine"})
	f.git("commit -qm meanwhile")
	before, state, git := f.files(), f.state(), f.git("show-ref --heads")+f.git("ls-files -s")

	req := applying(g)
	var patches string
	preview, err := f.tl.PreviewDiff(f.ctx, req, func(p timeline.Patch) error {
		patches += p.Text
		return nil
	})
	ok(t, err)
	equal(t, f.state(), state)
	equal(t, []bool{strings.Contains(patches, "-1\n+one\n"), strings.Contains(patches, "+new"), strings.Contains(patches, "ignored")}, []bool{true, true, false})

	req.Reviewed, req.Key = preview.Digest, "k"
	trip := f.travel(req)
	want := g.files()
	want["a"], want["mine"] = respelt("1", "one", "9", "nine"), "mine"
	f.holds(want)
	equal(t, f.git("show-ref --heads")+f.git("ls-files -s"), git)
	equal(t, trip.Target, g.log().Cursor)
	equal(t, f.travel(req).Step, trip.Step)
	f.undo()
	f.holds(before)
	f.redo()
	f.holds(want)
}

func TestApplyingAgainBringsOnlyWhatIsNew(t *testing.T) {
	f := start(t, tree{"a": digits})
	g := f.forked()
	first := g.edit(tree{"a": respelt("1", "one"), "b": "b", "c": "c"})
	f.travel(applying(g))
	f.remove("b")
	f.write(tree{"a": respelt("1", "one", "5", "five")})
	g.write(tree{"a": respelt("1", "uno")})
	g.remove("c")
	equal(t, f.onlyFork().Pending, 2)
	f.travel(applying(g))
	f.holds(tree{"a": respelt("1", "uno", "5", "five")})
	equal(t, f.travel(applying(g)).ChangeCount, 0)
	equal(t, f.travel(applyingID(first.ID)).ChangeCount, 0)
	status := f.onlyFork()
	equal(t, []any{status.Changed, status.Pending, status.Applied}, []any{2, 0, true})

	again := applying(g)
	again.FromStart = true
	f.travel(again)
	f.holds(tree{"a": respelt("1", "uno", "5", "five"), "b": "b"})
}

func TestWhatATravelTakesBackIsAppliedAgain(t *testing.T) {
	f := start(t, tree{"a": "old"})
	g := f.forked()
	origin := f.checkpoint()
	g.write(tree{"a": "new", "b": "new"})
	for name, c := range map[string]struct {
		back    func(applied *timeline.Trip)
		pending int
	}{
		"undo":   {func(*timeline.Trip) { f.undo() }, 2},
		"rewind": {func(*timeline.Trip) { f.rewind(origin) }, 2},
		"revert": {func(a *timeline.Trip) { f.travel(timeline.Travel{Kind: timeline.Revert, Target: a.Step}) }, 2},
		"take-back": {func(*timeline.Trip) {
			f.travel(timeline.Travel{Kind: timeline.TakeBack, Target: origin, Paths: paths{"a"}})
		}, 1},
		"undo of a part":       {func(*timeline.Trip) { f.travel(timeline.Travel{Kind: timeline.Undo, Paths: paths{"b"}}) }, 1},
		"undo and redo":        {func(*timeline.Trip) { f.undo(); f.redo() }, 0},
		"rewind and undo":      {func(*timeline.Trip) { f.rewind(origin); f.undo() }, 0},
		"idle apply, and undo": {func(*timeline.Trip) { g.checkpoint(); f.travel(applying(g)); f.undo() }, 2},
	} {
		t.Log(name)
		c.back(f.travel(applying(g)))
		equal(t, f.onlyFork().Pending, c.pending)
		equal(t, f.travel(applying(g)).ChangeCount, c.pending)
		f.holds(g.files())
		f.rewind(origin)
	}
}

func TestAnApplyInConflictWritesNothingAndHasWaysOn(t *testing.T) {
	f := start(t, tree{"a": digits, ".gitignore": "*.env\n"})
	f.write(tree{"x.env": "old"})
	f.git("config sprawl.skip /w")
	g := f.forked()
	g.write(tree{"a": respelt("1", "theirs"), "b": "b", "c": "c", "x.env": "theirs", "w": large})
	ours := f.edit(tree{"a": respelt("1", "ours"), "x.env": "ours"})
	req := applying(g)
	refused(t, f.conflicts(req, conflicts{"a": restore.ExternalChange}), errs.Conflict, ours.ID)

	req.Paths = paths{"b"}
	equal(t, f.travel(req).ChangeCount, 1)
	req.Paths, req.Keep = nil, paths{"a"}
	trip := f.travel(req)
	equal(t, trip.Left, []restore.Left{
		{Path: "w", Reason: stage.Large, Lost: true},
		{Path: "x.env", Reason: stage.Ignored, Detail: "it has been changed since"},
	})
	f.holds(tree{"a": respelt("1", "ours"), "b": "b", "c": "c", "x.env": "ours", ".gitignore": "*.env\n"})
	equal(t, f.onlyFork().Pending, 2)

	f.travel(timeline.Travel{Kind: timeline.TakeBack, Target: trip.Target, Paths: paths{"a", "x.env"}})
	g.remove("w")
	g.write(tree{"a": respelt("1", "theirs again")})
	f.travel(applying(g))
	f.holds(g.files())
}

func TestAnApplyTakesTheIdsOfAForkAndNoOthers(t *testing.T) {
	f := start(t, tree{"a": "old"})
	g := f.forked()
	first, second := g.edit(tree{"a": "first"}), g.edit(tree{"b": "second"}, "b")
	unended := g.begin(timeline.StepOptions{})
	g.write(tree{"c": "unsaved"})
	f.travel(applyingID(first.ID))
	f.holds(tree{"a": "first"})
	f.travel(applyingID(second.After[:12]))
	f.holds(tree{"a": "first", "b": "second"})

	stale := applying(g)
	stale.Reviewed = f.preview(stale).Digest
	g.write(tree{"c": "changed since"})
	guarded := f.with(timeline.Options{Authorize: func(_ context.Context, a timeline.Action) error { return errors.New("not " + a.Dir) }})
	refused(t, failure(guarded.tl.Apply(f.ctx, g.dir, plainly)), errs.Denied, g.dir)
	refused(t, failure(f.tl.Travel(f.ctx, stale)), errs.Conflict, "since the preview")
	refused(t, failure(f.tl.Travel(f.ctx, applyingID(unended.ID))), errs.Precondition, "folder")
	refused(t, failure(f.tl.Travel(f.ctx, applyingID(f.checkpoint()))), errs.Invalid, "not of another fork")
	refused(t, failure(f.tl.Travel(f.ctx, applyingID(""))), errs.Invalid, "either")
	refused(t, failure(f.tl.Apply(f.ctx, t.TempDir(), plainly)), errs.NotFound, "not a fork")
	refused(t, failure(g.tl.Apply(f.ctx, g.dir, plainly)), errs.Invalid, "this very workspace")
	f.holds(tree{"a": "first", "b": "second"})
}

func TestAnApplyThatCrashedIsFinishedOrUndone(t *testing.T) {
	for _, repeat := range []bool{true, false} {
		t.Run("", func(t *testing.T) {
			f := start(t, tree{"a": digits, "b": "old"})
			g := f.forked()
			g.write(tree{"a": respelt("1", "one"), "b": "new"})
			f.write(tree{"a": respelt("9", "nine")})
			before := f.files()
			doomed := f.hooked(after("rename", ".a.sprawl.part", crash))
			if !errors.Is(travelling(applying(g))(doomed), errCrash) {
				t.Fatal("there was no crash")
			}
			ok(t, doomed.tl.Close())
			if !repeat {
				f.checkpoint()
				equal(t, f.onlyFork().Pending, 1)
				f.undo()
				f.holds(before)
			}
			trip, err := f.tl.Travel(f.ctx, applying(g))
			ok(t, err)
			equal(t, trip.Resumed, repeat)
			f.holds(tree{"a": respelt("1", "one", "9", "nine"), "b": "new"})
			equal(t, f.onlyFork().Pending, 0)
		})
	}
}

func TestAForkIsReadFromItsSourceEvenOnceRemoved(t *testing.T) {
	f := start(t, tree{"a": "old\n"})
	g := f.forked()
	step := g.edit(tree{"a": "new\n"})
	g.write(tree{"b": "unsaved\n", "token": secret(2)})
	diff := func() (changed paths) {
		ok(t, f.tl.DiffFork(f.ctx, g.dir, false, func(p timeline.Patch) error {
			changed = append(changed, p.Path)
			return nil
		}))
		return changed
	}
	equal(t, diff(), paths{"a", "b", "token"})
	files, opts := g.files(), timeline.RemoveForkOptions{Dir: g.dir, Preview: true, Key: "k"}
	ok(t, failure(f.tl.RemoveFork(f.ctx, opts)))
	equal(t, f.onlyFork().State, timeline.ForkIdle)

	opts.Preview = false
	removal, err := f.tl.RemoveFork(f.ctx, opts)
	ok(t, err)
	f.hasNoFork(timeline.ForkOptions{Dir: g.dir, Branch: removal.Branch})
	ok(t, failure(f.tl.RemoveFork(f.ctx, opts)))
	ok(t, failure(f.tl.GC(f.ctx)))
	equal(t, f.onlyFork(), removal.ForkStatus)
	equal(t, diff(), paths{"a", "b", "token"})
	changes, err := f.tl.Changes(f.ctx, timeline.Comparison{From: removal.Source, To: step.After})
	ok(t, err)
	equal(t, changes, []timeline.Change{{Path: "a", Kind: timeline.Modified}})
	ok(t, failure(f.tl.Prune(f.ctx, timeline.PruneOptions{Run: removal.Run})))
	f.checkpoint()
	ok(t, failure(f.tl.Prune(f.ctx, timeline.PruneOptions{Keep: 1})))
	f.travel(applyingID(removal.Latest))
	f.holds(files)
	gittest.Fsck(t, f.dir)
}

func TestRemovingAForkLosesNothingUnasked(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.git("config sprawl.skip /w")
	g := f.forked()
	g.write(tree{"a": "new"})
	g.git("commit -qam work")
	g.write(tree{"w": large})
	remove := func(force bool) (*timeline.ForkRemoval, error) {
		return f.tl.RemoveFork(f.ctx, timeline.RemoveForkOptions{Dir: g.dir, Force: force})
	}
	g.begin(timeline.StepOptions{})
	refused(t, failure(remove(true)), errs.Conflict, "open step")
	g.end(timeline.EndOptions{})
	gittest.Git(t, f.dir, "worktree", "lock", g.dir)
	refused(t, failure(remove(true)), errs.Conflict, "locked")
	gittest.Git(t, f.dir, "worktree", "unlock", g.dir)
	refused(t, failure(remove(false)), errs.Conflict, `"w"`)
	g.holds(tree{"a": "new", "w": large})

	g.remove("w")
	g.git("init -q inner")
	refused(t, failure(remove(false)), errs.Conflict, `"inner/.git"`)
	removal, err := remove(true)
	ok(t, err)
	equal(t, removal.BranchKept, "it has commits that no other branch has")
	equal(t, f.git("show try/It:a"), "new")
	refused(t, failure(remove(true)), errs.NotFound, "already")
}

func TestAForkThatIsStillBeingWrittenIsNotRemoved(t *testing.T) {
	f := start(t, tree{"a": "old"})
	g := f.forked()
	g.write(tree{"a": "new"})
	late := f.hooked(after("sync", ".jsonl", func() error { return os.WriteFile(g.path("late"), []byte("late"), 0o644) }))
	refused(t, failure(late.tl.RemoveFork(late.ctx, timeline.RemoveForkOptions{Dir: g.dir})), errs.Busy, `"late"`)
	g.holds(tree{"a": "new", "late": "late"})
}

func TestAForkIsFollowedWhenGitMovesItAndKnownWhenItIsDeleted(t *testing.T) {
	f := start(t, tree{"a": "old"})
	g := f.forked()
	g.edit(tree{"a": "new"})
	moved := filepath.Join(filepath.Dir(g.dir), "moved")
	gittest.Git(t, f.dir, "worktree", "move", g.dir, moved)
	equal(t, f.onlyFork().Dir, moved)
	ok(t, os.RemoveAll(moved))
	equal(t, f.onlyFork().State, timeline.ForkMissing)
	f.travel(timeline.Travel{Kind: timeline.Apply, Fork: moved})
	f.holds(tree{"a": "new"})

	tree{"stranger": "not the fork's"}.Write(t, moved)
	ok(t, failure(f.tl.RemoveFork(f.ctx, timeline.RemoveForkOptions{Dir: moved})))
	tree{"stranger": "not the fork's"}.Check(t, moved)
}
