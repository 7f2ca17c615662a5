package timeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/bundle"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// inSHA256 runs a test in a SHA-256 repository with each format of refs, the
// files one both loose and packed, and then has git and Verify check the store.
func inSHA256(t *testing.T, committed tree, test func(f *fixture)) {
	t.Parallel()
	for _, layout := range []string{"loose", "packed", "reftable"} {
		t.Run(layout, func(t *testing.T) {
			dir := t.TempDir()
			if layout == "reftable" {
				dir = gittest.Reftable(t, nil, "--object-format=sha256")
			} else {
				gittest.Git(t, dir, "init", "-q", "--object-format=sha256")
			}
			f := open(t.Context(), t, dir, timeline.Options{})
			if committed != nil {
				f.write(committed)
				f.git("add -Af")
				f.git("commit -qm first")
			}
			if layout == "packed" {
				f.git("gc -q")
			}
			test(f)
			ok(t, failure(f.tl.Verify(f.ctx)))
			gittest.Fsck(t, dir)
			gittest.Fsck(t, f.homeOfSHA256())
			equal(t, gittest.Git(t, f.homeOfSHA256(), "rev-list", "--all", "--min-parents=1"), "")
		})
	}
}

func (f *fixture) homeOfSHA256() string {
	at, err := f.tl.Store(f.ctx)
	ok(f, err)
	equal(f, string(at.Kind), "home")
	return at.Path
}

func (f *fixture) storedOfSHA256(id string) string {
	return strings.ReplaceAll(gittest.Git(f, f.homeOfSHA256(), "ls-tree", "-r", "--name-only", id), "\n", " ")
}

func TestSHA256ChangesCountFromHEADAndTravelLeavesGitAlone(t *testing.T) {
	inSHA256(t, tree{"same": "1", "d/edited": "old\n", "moved": "m", "gone": "g", "link": "-> same", ".gitignore": "*.o", "kept.o": "1"}, func(f *fixture) {
		equal(f, len(f.status().Changes), 0)
		f.remove("moved")
		f.remove("gone")
		f.write(tree{"d/edited": "new\n", "there": "m", "new.o": "1"})
		gits := gittest.Read(f, f.path(".git"))
		want := []repo.Change{{Path: "d/edited", Kind: stage.Modified}, {Path: "gone", Kind: stage.Deleted}, {Path: "there", Kind: stage.Renamed, From: "moved"}}
		equal(f, f.status().Changes, want)
		equal(f, f.status().Head, f.git("rev-parse HEAD"))
		first, before := f.checkpoint(), f.files()
		shown, err := f.tl.Repo().Show(f.ctx, first)
		ok(f, err)
		equal(f, shown.Files, paths{"d/edited", "gone", "moved", "there"})

		f.edit(tree{"kept.o": "2", "same": "2"})
		after := f.files()
		f.undo()
		f.holds(before)
		f.redo()
		f.holds(after)
		f.rewind(first)
		f.holds(before)
		f.gc()
		gits.Check(f, f.path(".git"))
	})
}

func TestSHA256AScopedFirstCheckpointCarriesHEAD(t *testing.T) {
	inSHA256(t, tree{"a": "1", "d/e/b": "1", "d/c": "1"}, func(f *fixture) {
		f.edit(tree{"d/c": "2"}, "d/c")
		equal(f, len(f.status().Changes), 0)
		equal(f, f.storedOfSHA256(f.status().Last), "a d/c d/e/b")
		f.undo()
		equal(f, f.git("status --porcelain"), "")
	})
}

func TestSHA256TheIndexComesBackThoughGitPrunedItsBlobs(t *testing.T) {
	inSHA256(t, tree{"a": "1", "d/b": "1"}, func(f *fixture) {
		for _, setup := range []string{"--index-version 2", "--index-version 4", "--split-index"} {
			f.git("update-index " + setup)
			f.stage(tree{"a": "staged " + setup, "d/new": setup})
			f.write(tree{"a": "unstaged", "intended": "i"})
			f.git("add -N intended")
			id, index, files := f.checkpoint(), f.index(), f.files()
			f.step(func() {
				f.git("reset -q --hard")
				f.git("gc -q --prune=now")
			})
			f.rewind(id)
			f.holds(files)
			equal(f, f.index(), index)
			equal(f, f.git("show :a"), "staged "+setup)
			gittest.Fsck(f, f.dir)
		}
	})
}

func TestSHA256DriftIsAConflict(t *testing.T) {
	inSHA256(t, tree{"a": "1"}, func(f *fixture) {
		back := rewindTo(f.checkpoint(), timeline.TravelOptions{})
		kinds := func() (kinds []string) {
			for _, c := range f.preview(back).Conflicts {
				kinds = append(kinds, string(c.Kind))
			}
			return kinds
		}
		f.git("checkout -qb other")
		equal(f, kinds(), []string{"branch_drift"})
		f.stage(tree{"b": "1"})
		f.git("commit -qm second")
		f.checkpoint()
		equal(f, kinds(), []string{"branch_drift", "commit_drift"})
		f.git("checkout -q main")
		f.git("merge -q --no-ff --no-commit other")
		f.checkpoint()
		equal(f, kinds(), []string{"operation_drift"})
	})
}

func TestSHA256WhatIsCommittedIsNotNew(t *testing.T) {
	large := strings.Repeat("x", 2000)
	inSHA256(t, tree{"key": secret(1), "edited": secret(2), "old": secret(3), "large": large, "grown": large}, func(f *fixture) {
		f.git("mv old moved")
		f.write(tree{"edited": secret(2) + "\nmore\n", "fresh": secret(4), "grown": strings.Repeat("y", 2000)})
		equal(f, f.storedOfSHA256(f.checkpoint()), "edited key large moved")

		f.git("add fresh")
		f.write(tree{"fresh": "clean"})
		id := f.checkpoint()
		found, err := f.tl.Repo().Scan(f.ctx, stage.Scope{"fresh"})
		ok(f, err)
		equal(f, len(found) == 1 && found[0].Staged, true)
		equal(f, strings.Contains(gittest.Git(f, f.homeOfSHA256(), "cat-file", "--batch-all-objects", "--batch"), secret(4)), false)

		// With the index withheld, a fork gets HEAD's.
		fork, err := f.tl.Fork(f.ctx, f.forkOf(id))
		ok(f, err)
		equal(f, gittest.Git(f, fork.Dir, "write-tree"), f.git("rev-parse HEAD^{tree}"))
	})
}

func TestSHA256AForkIsAWorktreeWithItsOwnHistory(t *testing.T) {
	inSHA256(t, tree{"a": "1", "b": "1"}, func(f *fixture) {
		f.stage(tree{"a": "2"})
		f.write(tree{"a": "3"})
		id := f.checkpoint()
		f.git("reset -q --hard")
		f.git("gc -q --prune=now")
		fork, err := f.tl.Fork(f.ctx, f.forkOf(id))
		ok(f, err)
		g := open(f.ctx, f.T, fork.Dir, timeline.Options{})
		equal(f, g.git("status --porcelain"), "MM a")
		equal(f, g.git("log -g --format=%H "+fork.Branch+" --"), f.git("rev-parse HEAD"))
		g.edit(tree{"b": "2"})
		g.undo()
		g.holds(tree{"a": "3", "b": "1"})

		f.git("commit -q --allow-empty -m doomed")
		opts := f.forkOf(f.checkpoint())
		opts.Dir, opts.Branch = opts.Dir+"2", "second"
		f.git("reset -q HEAD^")
		f.git("reflog expire --expire=now --all")
		f.git("update-ref -d ORIG_HEAD")
		f.git("gc -q --prune=now")
		refused(f, failure(f.tl.Fork(f.ctx, opts)), errs.Precondition, "no longer has the commit")
	})
}

func TestSHA256ForgetUnstagesAndNamesWhatGitStillHas(t *testing.T) {
	inSHA256(t, tree{"d/notes": "plain", "b": "1"}, func(f *fixture) {
		f.stage(tree{"d/notes": slipped, "b": "2"})
		id := f.checkpoint()
		f.step(func() { f.git("reset -q --hard") })
		f.remove("d/notes")
		for range 2 {
			refused(f, failure(f.tryForget("d/notes")), errs.Precondition, "your repository has a version of it")
		}
		equal(f, strings.Contains(gittest.Git(f, f.homeOfSHA256(), "cat-file", "--batch-all-objects", "--batch"), slipped), false)
		f.git("gc -q --prune=now")
		f.checkpoint()
		f.rewind(id)
		equal(f, f.git("status --porcelain"), "M  b\n D d/notes")
	})
}

func TestSHA256ASparseCheckoutDeletesNothing(t *testing.T) {
	inSHA256(t, tree{"in/a": "1", "out/deep/b": "1"}, func(f *fixture) {
		f.checkpoint()
		for _, index := range []string{"--no-sparse-index", "--sparse-index"} {
			f.git("sparse-checkout set --cone " + index + " in")
			equal(f, len(f.status().Changes), 0)
			f.stage(tree{"in/a": index})
			id := f.checkpoint()
			f.step(func() { f.git("reset -q --hard") })
			f.rewind(id)
			equal(f, f.git("status --porcelain"), "M  in/a")
			f.git("reset -q --hard")
			f.checkpoint()
		}
		f.write(tree{"in/a": "edited"})
		f.git("update-index --skip-worktree in/a")
		f.step(func() { f.remove("in/a") })
		f.undo()
		f.holds(tree{"in/a": "edited"})
	})
}

func TestSHA256WhatOnlyGitCanDoIsRefused(t *testing.T) {
	inSHA256(t, nil, func(f *fixture) {
		f.git("config sprawl.store git")
		f.write(tree{"a": "1"})
		c, err := f.tl.Init(f.ctx, timeline.CheckpointOptions{})
		ok(f, err)
		equal(f, c.Head+f.git("for-each-ref"), "")
		refused(f, failure(f.tl.Land(f.ctx, timeline.LandOptions{Message: "m"})), errs.Unsupported, "SHA-256")
		refused(f, failure(f.tl.Repo().EnsureBase(f.ctx, repo.Request{})), errs.Unsupported, "SHA-256")
		refused(f, failure(f.tl.MoveStore(f.ctx, "git")), errs.Unsupported, "SHA-256")
		refused(f, failure(bundle.Export(f.ctx, f.dir, filepath.Join(f.TempDir(), "b"), bundle.ExportOptions{})), errs.Unsupported, "SHA-256")
		equal(f, os.IsNotExist(failure(os.Stat(f.path(".git/sprawling")))), true)
	})
}

func TestANestedSHA256RepositoryHasItsHEADAndIndex(t *testing.T) {
	f := start(t, tree{"a": "1"})
	f.write(tree{"in/.gitignore": "*.o", "in/kept.o": "1"})
	for _, command := range []string{"init -q --object-format=sha256", "add -Af", "commit -qm first"} {
		f.git("-C in " + command)
	}
	f.edit(tree{"in/kept.o": "2"})
	f.undo()
	equal(t, f.git("-C in status --porcelain"), "")
	f.step(func() {
		f.write(tree{"in/kept.o": "3"})
		f.git("-C in commit -qam second")
	})
	f.undo()
	equal(t, f.git("-C in log --format=%s")+f.git("-C in status --porcelain"), "first")
}
