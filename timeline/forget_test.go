package timeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

const slipped = "a passphrase that no rule knows"

func (f *fixture) tryForget(what ...timeline.Address) (*timeline.Forgotten, error) {
	return f.tl.Forget(f.ctx, timeline.ForgetOptions{Paths: what})
}

// forget also checks that a preview foretells it, and that the bytes are gone.
func (f *fixture) forget(what ...timeline.Address) *timeline.Forgotten {
	f.Helper()
	foretold, err := f.tl.Forget(f.ctx, timeline.ForgetOptions{Paths: what, Preview: true})
	ok(f, err)
	done, err := f.tryForget(what...)
	ok(f, err)
	equal(f, done.Rewritten, foretold.Rewritten)
	const everything = "cat-file --batch-all-objects --batch"
	if strings.Contains(f.git(everything)+f.stored().git(everything), slipped) {
		f.Fatal("an object still has the bytes")
	}
	f.sound()
	return done
}

// ignore keeps files out of git and of the vault.
func (f *fixture) ignore(patterns string) {
	f.write(tree{".git/info/exclude": patterns + "\n"})
	for pattern := range strings.Lines(patterns) {
		f.git("config --add sprawl.skip " + pattern)
	}
}

func TestForgetRewritesEveryCheckpointAndOldIdsStillLead(t *testing.T) {
	f := start(t, tree{"a": "0"})
	clean := f.checkpoint()
	f.write(tree{"conf/deep/key": slipped})
	asked := timeline.CheckpointOptions{Title: "asked", Key: "k"}
	first, err := f.tl.Checkpoint(f.ctx, asked)
	ok(t, err)
	f.edit(tree{"conf/deep/key": slipped + "2"})
	step := f.edit(tree{"a": "1"}, "a")
	before := f.log()

	f.ignore("key")
	done := f.forget("conf/deep/key")
	equal(t, done.Versions, 2)
	after := f.log()
	equal(t, len(done.Rewritten), len(before.Checkpoints)-1)
	for i, was := range before.Checkpoints[:len(done.Rewritten)] {
		now := after.Checkpoints[i]
		equal(t, []any{now.ID, now.Seq, now.Time, now.Title}, []any{done.Rewritten[was.ID], was.Seq, was.Time, was.Title})
	}
	equal(t, [2]string{after.Cursor, after.Steps[0].After}, [2]string{done.Rewritten[step.After], done.Rewritten[step.After]})
	equal(t, f.status().Storage.Checkpoints, int64(len(before.Checkpoints)))
	replayed, err := f.tl.Checkpoint(f.ctx, asked)
	ok(t, err)
	equal(t, replayed.ID, done.Rewritten[first.ID])
	equal(t, replayed.Excluded, []stage.Exclusion{{Path: "conf/deep/key", Reason: stage.Forgotten}})

	f.git("gc -q --prune=now")
	f.travel(timeline.Travel{Kind: timeline.Undo, TravelOptions: timeline.TravelOptions{Expect: step.After}})
	f.rewind(clean)
	f.holds(tree{"a": "0", "conf/deep/key": slipped + "2"})
}

func TestARewindNeverTakesAForgottenPathForAbsent(t *testing.T) {
	for _, path := range []timeline.Address{"d/e/key", "d/e", "d"} {
		t.Run(string(path), func(t *testing.T) {
			f := start(t, nil)
			f.write(tree{"d/e/key": slipped})
			id := f.checkpoint()
			f.remove("d")
			f.forget(path)
			f.write(tree{"d/e/key": "made anew", "other": ""})
			f.checkpoint("other")
			f.rewind(id)
			f.holds(tree{"d/e/key": "made anew"})
			equal(t, f.stored().git("show "+f.checkpoint()+":d/e/key"), "made anew")
		})
	}
}

func TestIdsFollowTwoForgetsAndThenAPrune(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.write(tree{"one": slipped, "two": "another"})
	id := f.checkpoint()
	f.ignore("one\ntwo")
	second := f.forget("one").Rewritten[id]
	third := f.forget("two").Rewritten[second]
	shown, err := f.tl.Repo().Show(f.ctx, id)
	ok(t, err)
	equal(t, shown.ID, third)
	last := f.checkpoint()
	f.prune(keepOne)
	for _, name := range []string{id, second, third} {
		refused(t, failure(f.tl.Repo().Show(f.ctx, name)), errs.Precondition, "pruned")
	}
	equal(t, f.pinned(), []string{last})
}

func TestForgetUnstagesThePathInSavedIndexes(t *testing.T) {
	f := start(t, tree{"tracked": "0"})
	f.write(tree{"key": slipped, "other": "staged"})
	f.git("add key other")
	f.remove("key")
	f.write(tree{"other": "on disk"})
	id := f.checkpoint()
	refused(t, failure(f.tryForget("key")), errs.Precondition, "git rm --cached")
	f.git("rm -q --cached -f key other")
	refused(t, failure(f.tryForget("key")), errs.Precondition, "git gc --prune=now")
	f.git("gc -q --prune=now")
	f.forget("key")
	f.rewind(id)
	equal(t, f.git("ls-files"), "other\ntracked")
	equal(t, f.git("show :other"), "staged")
}

func TestForgetWithholdsASavedIndexThatHasAConflict(t *testing.T) {
	f := start(t, tree{"a": "0"})
	for _, branch := range []string{"-b side", "main"} {
		f.git("checkout -q " + branch)
		f.write(tree{"a": branch})
		f.git("commit -qam change")
	}
	_, _ = gittest.Try(t, f.dir, "merge", "side")
	f.write(tree{"key": slipped})
	f.git("add key")
	id := f.checkpoint()
	f.git("merge --abort")
	_, _ = f.tryForget("key")
	f.git("gc -q --prune=now")
	f.forget("key")
	_, _ = gittest.Try(t, f.dir, "merge", "side")
	equal(t, f.preview(rewindTo(id, fromPresent)).Left[0].Path, ".git/index")
}

func TestForgetSaysWhatToRunUntilTheBytesAreGone(t *testing.T) {
	type remedy struct{ says, git string }
	for name, c := range map[string]struct {
		commands []string
		remedies []remedy
	}{
		"git gc took them": {[]string{"gc -q"}, []remedy{{"git gc --prune=now", "gc -q --prune=now"}}},
		"they were committed": {[]string{"add key", "commit -qm oops"}, []remedy{
			{"filter-repo", "reset -q HEAD~"},
			{"reflog expire --expire-unreachable=now --all", "reflog expire --expire-unreachable=now --all"},
			{"git gc --prune=now", "gc -q --prune=now"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"a": "0"})
			f.write(tree{"key": slipped})
			f.checkpoint()
			for _, command := range c.commands {
				f.git(command)
			}
			id, _ := f.version("on top")
			refused(t, failure(f.tryForget("key")), errs.Precondition, "would capture it again")
			f.remove("key")
			if f.inHome() && name == "git gc took them" {
				c.remedies = nil // git never had them
			}
			for _, r := range c.remedies {
				refused(t, failure(f.tryForget("key")), errs.Precondition, r.says)
				f.git(r.git)
			}
			f.forget("key")
			f.version("later")
			f.travel(rewindTo(id, timeline.TravelOptions{FromPresent: true, FilesOnly: true}))
			f.holds(tree{"a": "on top"})
		})
	}
}

func TestForgetLeavesTheFirstCommitToItsOwner(t *testing.T) {
	f := start(t, nil)
	f.write(tree{"a": "0", "key": slipped})
	first, err := f.tl.Init(f.ctx, timeline.CheckpointOptions{})
	ok(t, err)
	f.remove("key")
	refused(t, failure(f.tryForget("key")), errs.Precondition, "filter-repo")
	equal(t, f.git("rev-parse HEAD"), first.ID)
	f.version("1")
	f.rewind(first.ID)
	f.holds(tree{"a": "0"})
	f.sound()
}

func TestForgetNamesACopyAndAPinThatNoLedgerKnows(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.write(tree{"key": slipped})
	stray := f.checkpoint()
	f.stored().remove("sprawling/ledger")
	f.write(tree{"old/my copy": slipped})
	f.checkpoint()
	f.remove("key")
	f.remove("old")
	found, err := f.tryForget("key")
	refused(t, err, errs.Precondition, "git --git-dir "+upkeep.Quote(f.store().Path)+" update-ref -d refs/sprawling/runs/main/"+stray)
	equal(t, found.Remnants[1].Fix, "run `sprawlctl forget -- 'old/my copy'`")
	f.stored().git("update-ref -d refs/sprawling/runs/main/" + stray)
	f.forget("key", "old/my copy")
}

func TestForgetReachesEveryWorktree(t *testing.T) {
	f := start(t, tree{"a": "0"})
	others := map[string]*fixture{}
	for _, name := range []string{"live", "removed"} {
		dir := filepath.Join(t.TempDir(), name)
		f.git("worktree add -q --detach " + dir)
		others[name] = open(f.ctx, t, dir, timeline.Options{})
		others[name].write(tree{"key": slipped + name})
		others[name].edit(tree{"a": name})
	}
	f.git("worktree remove --force " + others["removed"].dir)
	refused(t, failure(f.tryForget("key")), errs.Precondition, "live would capture it again")
	others["live"].remove("key")
	f.forget("key")
	others["live"].undo()
	others["live"].holds(tree{"a": "0"})
}

func TestForgetRefusesAPathThatNoCheckpointHad(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.write(tree{"key": slipped})
	id := f.checkpoint()
	refused(t, failure(f.tryForget("key", "kye")), errs.NotFound, "kye")
	refused(t, failure(f.tryForget("")), errs.Invalid, "inside the workspace")
	refused(t, failure(f.tryForget(".git/config")), errs.Reserved, ".git")
	equal(t, f.pinned(), []string{id})
}

func TestAForgetThatCrashesConverges(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.write(tree{"key": slipped})
	id, _ := f.version("1")
	ok(t, os.Remove(f.path("key")))
	f.crashEverywhere(func(f *fixture) error { return failure(f.tryForget("key")) }, func(f *fixture) {
		ok(f, failure(f.tl.Verify(f.ctx)))
		ok(f, failure(f.tl.Repo().Show(f.ctx, id)))
		f.forget("key")
		equal(f, f.pinned(), f.listedIDs())
	})
}
