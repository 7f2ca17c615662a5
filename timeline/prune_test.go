package timeline_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/bundle"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

var keepOne = timeline.PruneOptions{Keep: 1}

// prune also checks that a preview foretells it, and writes nothing.
func (f *fixture) prune(opts timeline.PruneOptions) *timeline.Pruning {
	f.Helper()
	dry := opts
	dry.Preview = true
	before := f.state()
	foretold, err := f.tl.Prune(f.ctx, dry)
	ok(f, err)
	equal(f, f.state(), before)
	done, err := f.tl.Prune(f.ctx, opts)
	ok(f, err)
	equal(f, done.Pruned, foretold.Pruned)
	return done
}

// version checkpoints a with that content, and returns the ids of both.
func (f *fixture) version(content string) (checkpoint, blob string) {
	f.Helper()
	f.write(tree{"a": content})
	return f.checkpoint(), f.blobOf("a")
}

func (f *fixture) listedIDs() (ids []string) {
	for _, c := range f.log().Checkpoints {
		ids = append(ids, c.ID)
	}
	return ids
}

func TestPruneFreesWhatOnlyOldCheckpointsHeld(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.write(tree{"staged": "for a while"})
	f.git("add staged")
	old, blob := f.version("old")
	f.git("rm -qf staged")
	step := f.edit(tree{"a": "new"})
	content := len(f.stored().under("sprawling/cas"))

	p := f.prune(keepOne)
	if p.Count != 2 || p.Kept != 1 || p.Space.After >= p.Space.Before || f.hasObject(blob) || len(f.stored().under("sprawling/cas")) >= content {
		t.Errorf("not freed: %+v", p)
	}
	equal(t, f.pinned(), []string{step.After})
	equal(t, f.listedIDs(), []string{step.After})
	equal(t, f.status().Storage.Checkpoints, 1)
	for _, err := range []error{
		failure(f.tl.Repo().Show(f.ctx, old[:8])), failure(f.tl.Rewind(f.ctx, old, fromPresent)), failure(f.tl.Rewind(f.ctx, "", fromPresent)),
		failure(f.tl.Undo(f.ctx, plainly)), failure(f.tl.ShowStep(f.ctx, step.ID)),
	} {
		refused(t, err, errs.Precondition, "was pruned")
		equal(t, errors.Is(err, timeline.ErrPruned), true)
	}
	f.sound()
	f.git("gc -q --prune=now")
	f.edit(tree{"a": "newer"})
	f.undo()
	f.holds(tree{"a": "new"})
	ok(t, failure(bundle.Export(f.ctx, f.dir, filepath.Join(t.TempDir(), "bundle"), bundle.ExportOptions{})))
}

func TestPruneSelectsByAgeCountAndRun(t *testing.T) {
	now := time.Unix(1_700_000_000, 0)
	f := start(t, tree{"a": "0"}).with(timeline.Options{Clock: func() time.Time { return now }})
	var ours, theirs []string
	for day := range 4 {
		id, _ := f.version(fmt.Sprint("day ", day))
		ours, theirs, now = append(ours, id), append(theirs, f.as("other").checkpoint()), now.Add(24*time.Hour)
	}
	equal(t, f.prune(timeline.PruneOptions{OlderThan: 80 * time.Hour}).Count, 2)
	equal(t, f.prune(timeline.PruneOptions{Run: "main", Keep: 2}).Pruned[0].ID, ours[1])
	equal(t, f.prune(timeline.PruneOptions{Run: "other"}).Spared, 1)
	equal(t, f.listedIDs(), []string{ours[3], ours[2]})
	equal(t, f.as("other").listedIDs(), theirs[3:])
	refused(t, failure(f.tl.Prune(f.ctx, timeline.PruneOptions{})), errs.Invalid, "PruneOptions.Keep")
	refused(t, failure(f.tl.Prune(f.ctx, timeline.PruneOptions{Keep: -1})), errs.Invalid, "negative")
	refused(t, failure(f.tl.Prune(f.ctx, timeline.PruneOptions{Run: "typo"})), errs.NotFound, "typo")
}

func TestAPrunedCheckpointCanBeMadeAgain(t *testing.T) {
	f := start(t, tree{"a": "0"}).with(timeline.Options{Clock: func() time.Time { return time.Unix(1_700_000_000, 0) }})
	old, _ := f.version("old")
	f.version("new")
	f.prune(keepOne)
	again, _ := f.version("old")
	equal(t, again, old)
	f.gc()
	equal(t, f.sound().Checkpoints, 2)
}

func TestPruneDropsOnlyWhatWasReviewedAndOnceForAKey(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.version("1")
	f.version("2")
	reviewed, err := f.tl.Prune(f.ctx, timeline.PruneOptions{Keep: 1, Preview: true})
	ok(t, err)
	f.version("3")
	first := f.prune(timeline.PruneOptions{Keep: 1, Reviewed: reviewed, Key: "k"})
	equal(t, first.Pruned, reviewed.Pruned)
	equal(t, f.prune(timeline.PruneOptions{Keep: 1, Key: "k"}).Pruned, first.Pruned)
	equal(t, len(f.listedIDs()), 2)
	refused(t, failure(f.tl.Prune(f.ctx, timeline.PruneOptions{Keep: 2, Key: "k"})), errs.Conflict, "key")
}

func TestPruneKeepsAnOpenStepWhole(t *testing.T) {
	f := start(t, tree{"a": "0", "b": "0"})
	f.write(tree{"a": "before", "b": "before"})
	for _, path := range []timeline.Address{"a", "b"} {
		f.begin(timeline.StepOptions{Scope: paths{path}, Call: string(path), Lease: time.Hour})
		f.write(tree{string(path): "after"})
	}
	f.as("other").checkpoint()
	equal(t, f.prune(keepOne).Count, 0)
	f.undo()
	f.undo()
	f.holds(tree{"a": "before", "b": "before"})
}

func TestAPrunedStepStillContestsOnlyItsOwnPaths(t *testing.T) {
	for _, ended := range []bool{true, false} {
		for _, path := range (paths{"theirs", "ours"}) {
			t.Run(fmt.Sprint(path, ended), func(t *testing.T) {
				f := start(t, tree{"ours": "0", "theirs": "0"})
				other := f.as("other")
				f.begin(timeline.StepOptions{})
				f.write(tree{"ours": "1"})
				other.edit(tree{string(path): "2"}, path)
				if ended {
					f.end(timeline.EndOptions{})
				}
				other.checkpoint() // so that its step is no cursor
				f.prune(timeline.PruneOptions{Run: "other"})
				if !ended {
					f.end(timeline.EndOptions{})
				}
				_ = f.conflicts(anUndo, conflicts{path: restore.ExternalChange})
			})
		}
	}
}

// Each holder gets its object from one of our packs, as git does when it can.
// What a home store has, git must fetch or make for itself.
func TestPruneKeepsWhatGitHasReused(t *testing.T) {
	for name, commands := range map[string][]string{
		"a commit":            {"commit -qam reused"},
		"the index":           {"add a"},
		"a reflog":            {"commit -qam reused", "reset -q HEAD~"},
		"a stash":             {"stash -q"},
		"a dropped stash":     {"stash -q", "stash drop -q"},
		"a tag on the commit": {"tag mine CHECKPOINT"},
		"another index":       {"worktree add -q --detach OTHER", "-C OTHER update-index --cacheinfo 100644,BLOB,a"},
		"another HEAD":        {"-c core.logAllRefUpdates=false worktree add -q --no-checkout --detach OTHER CHECKPOINT"},
		"a worktree's ref":    {"worktree add -q --detach OTHER", "-C OTHER update-ref refs/worktree/mine CHECKPOINT"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"a": "0"})
			_, unused := f.version("never reused")
			id, blob := f.version("reused")
			fill := strings.NewReplacer("CHECKPOINT", id, "BLOB", blob, "OTHER", filepath.Join(t.TempDir(), "other"))
			if last := commands[len(commands)-1]; f.inHome() && fill.Replace(last) != last {
				gittest.Git(t, f.dir, "fetch", "-q", "--no-write-fetch-head", f.store().Path, "refs/sprawling/runs/main/"+id)
			}
			for _, command := range commands {
				f.git(fill.Replace(command))
			}
			// The cursor must not keep it as staged content.
			if name == "the index" {
				ok(t, os.Rename(f.path(".git/index"), f.path(".git/aside")))
			}
			f.version("last")
			_ = os.Rename(f.path(".git/aside"), f.path(".git/index"))
			f.agePacks()
			f.prune(keepOne)
			equal(t, [2]bool{f.gitHas(blob), f.hasObject(unused)}, [2]bool{true, false})
			f.sound()
		})
	}
}

func TestPruneKeepsTheTreesThatTheIndexHasCached(t *testing.T) {
	f := start(t, tree{"d/a": "0"})
	f.write(tree{"d/a": "1"})
	f.checkpoint()
	f.git("add d")
	cached := f.git("write-tree")
	f.write(tree{"d/a": "2"})
	f.checkpoint()
	f.agePacks()
	f.prune(keepOne)
	equal(t, f.git("show "+cached+":d/a"), "1")
}

func TestPruneKeepsTheSidesOfAResolvedConflict(t *testing.T) {
	f := start(t, tree{"a": "0"})
	_, side := f.version("theirs")
	f.git("checkout -qb side")
	f.git("commit -qam theirs")
	f.git("checkout -q main")
	f.write(tree{"a": "ours"})
	f.git("commit -qam ours")
	_, _ = gittest.Try(t, f.dir, "merge", "side")
	for _, command := range []string{"add a", "merge --quit", "branch -qD side", "reflog expire --expire=now --all", "prune"} {
		f.git(command)
	}
	f.checkpoint()
	f.agePacks()
	f.prune(keepOne)
	equal(t, f.gitHas(side), true)
}

func TestPruneWaitsForAGitThatMayBeAboutToUseAnObject(t *testing.T) {
	for name, begin := range map[string]func(*fixture){
		"it holds the index": func(f *fixture) { f.write(tree{".git/index.lock": ""}) },
		"it has just hashed": func(f *fixture) { f.git("hash-object -w a") },
		"and packs merged since": func(f *fixture) {
			f.git("hash-object -w a")
			f.version("merged")
			for i := range 13 {
				f.version(fmt.Sprint(i))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"a": "0"})
			_, blob := f.version("wanted")
			f.agePacks()
			begin(f)
			f.version("last")
			p := f.prune(keepOne)
			if f.inHome() { // git has made its own, or will, so there is nothing to wait for
				equal(t, p.Space.Deferred, "")
				equal(t, f.gitHas(blob), name != "it holds the index")
				return
			}
			if p.Space.Deferred == "" || !f.hasObject(blob) {
				t.Fatalf("it did not wait: %+v", p.Space)
			}
			f.remove(".git/index.lock")
			f.agePacks()
			for _, note := range f.stored().under("sprawling/packs") {
				ok(t, os.WriteFile(note, nil, 0o644))
			}
			equal(t, f.gc().Deferred, "")
			equal(t, f.hasObject(blob), false)
		})
	}
}

func TestPruneKeepsAnObjectThatGitReusesMidway(t *testing.T) {
	f := start(t, tree{"a": "0"})
	_, blob := f.version("wanted")
	f.version("last")
	f.agePacks()
	f.write(tree{"a": "wanted"})
	g := f.hooked(func(op fsguard.Op) error {
		if strings.HasSuffix(op.NewPath, ".idx") {
			f.git("add a")
		}
		return nil
	})
	p, err := g.tl.Prune(g.ctx, keepOne)
	ok(t, err)
	equal(t, f.gitHas(blob), true)
	equal(t, p.Space.Deferred == "", f.inHome())
}

func TestPruneReleasesTheQuotaAfterGitHasTakenThePacks(t *testing.T) {
	for _, command := range []string{"gc -q --prune=now", "multi-pack-index write", "commit-graph write --reachable"} {
		t.Run(command, func(t *testing.T) {
			f := start(t, tree{"a": "0"})
			for i := range 6 {
				f.version(fmt.Sprint("version ", i))
			}
			f.stored().git(command)
			held := f.gc().After
			if p := f.prune(keepOne); p.Space.Before != held || p.Space.After > held-500 {
				t.Errorf("%+v, of %d", p.Space, held)
			}
			for _, next := range []string{"gc -q", "gc -q --prune=now"} {
				f.sound()
				f.stored().git(next)
			}
		})
	}
}

func TestPruneSparesOtherWorktreesUntilTheyAreRemoved(t *testing.T) {
	f := start(t, tree{"a": "0"})
	dir := filepath.Join(t.TempDir(), "other")
	f.git("worktree add -q --detach " + dir)
	other := open(f.ctx, t, dir, timeline.Options{})
	var theirs string
	for _, w := range []*fixture{f, other} {
		w.write(tree{"b": "staged in both"})
		w.git("add b")
		theirs, _ = w.version("in both")
		w.git("rm -qf b")
		w.version("last")
	}
	equal(t, f.prune(keepOne).Count, 1)
	f.git("gc -q --prune=now")
	other.rewind(theirs)
	equal(t, other.git("show :b"), "staged in both")
	other.version("at the end")
	f.git("worktree remove --force " + dir)
	f.prune(keepOne)
	equal(t, f.sound().Checkpoints, 2)
}

func TestAPruneThatCrashesConverges(t *testing.T) {
	f := start(t, tree{"a": "0"})
	old, blob := f.version("old")
	last, _ := f.version("last")
	f.crashEverywhere(func(f *fixture) error { return failure(f.tl.Prune(f.ctx, keepOne)) }, func(f *fixture) {
		ok(f, failure(f.tl.Verify(f.ctx)))
		if _, err := f.tl.Repo().Show(f.ctx, old); !errors.Is(err, timeline.ErrPruned) {
			ok(f, errors.Join(err, failure(f.tl.Prune(f.ctx, keepOne))))
		}
		f.gc()
		equal(f, f.pinned(), []string{last})
		equal(f, f.hasObject(blob), false)
		f.sound()
	})
}
