package timeline_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func startReftable(t *testing.T, committed tree) *fixture {
	t.Helper()
	t.Parallel()
	return open(t.Context(), t, gittest.Reftable(t, committed), timeline.Options{})
}

func TestReftableLosesNothingBesideGitCommitAndPackRefs(t *testing.T) {
	f := startReftable(t, tree{"a": "0"})
	other := filepath.Join(t.TempDir(), "other")
	gittest.Git(t, f.dir, "worktree", "add", "-qb", "other", other)
	running, stop := context.WithCancel(t.Context())
	var gits sync.WaitGroup
	defer gits.Wait()
	defer stop()
	commits := 1
	gits.Go(func() {
		for running.Err() == nil {
			_, err := gittest.Try(t, other, "commit", "-qm", "theirs", "--allow-empty")
			if err == nil {
				commits++
			}
		}
	})
	gits.Go(func() {
		for running.Err() == nil {
			_, _ = gittest.Try(t, f.dir, "pack-refs")
		}
	})
	const rounds = 15
	for i := range rounds {
		files := tree{"a": fmt.Sprint("round ", i)}
		f.edit(files)
		f.edit(tree{"b": "unwanted"})
		f.undo()
		f.holds(files)
		ok(t, failure(f.tl.Land(f.ctx, timeline.LandOptions{Message: "ours"})))
	}
	stop()
	gits.Wait()
	equal(t, f.git("rev-list --count other"), fmt.Sprint(commits))
	equal(t, f.git("rev-list --count main"), fmt.Sprint(1+rounds))
	equal(t, strings.Count(f.git("reflog HEAD"), "ours"), rounds)
	f.sound()
}

func TestReftableUndoAbandonsACherryPickInANestedRepository(t *testing.T) {
	f := startReftable(t, nil)
	f.git("clone -q --ref-format=reftable " + gittest.Repo(t, tree{"a": "base\n"}) + " lib")
	diverge(t, f.path("lib"))
	f.edit(tree{"lib/a": "edited\n"})
	f.undo()
	f.holds(tree{"lib/a": "main\n"})
	f.step(func() { _, _ = gittest.Try(t, f.path("lib"), "cherry-pick", "feat") })
	equal(t, f.git("-C lib rev-parse CHERRY_PICK_HEAD"), f.git("-C lib rev-parse feat"))
	f.undo()
	f.holds(tree{"lib/a": "main\n"})
	equal(t, f.git("-C lib status --porcelain"), "")
	equal(t, strings.Contains(f.git("-C lib for-each-ref --include-root-refs"), "CHERRY_PICK_HEAD"), false)
}

func TestReftableMigrationKeepsAnOpenTimeline(t *testing.T) {
	f := startReftable(t, tree{"a": "first"})
	for _, format := range []string{"files", "reftable"} {
		f.edit(tree{"a": "before " + format})
		f.git("refs migrate --ref-format=" + format)
		f.edit(tree{"a": "after " + format})
	}
	f.undo()
	f.undo()
	f.holds(tree{"a": "after files"})
	f.sound()
}

func TestReftableOutlivesACrashAnywhereInALanding(t *testing.T) {
	f := startReftable(t, tree{"a": "first"})
	f.edit(tree{"a": "second"})
	f.write(tree{"a": "third"})
	f.crashEverywhere(func(f *fixture) error {
		return failure(f.tl.Land(f.ctx, timeline.LandOptions{Message: "ours"}))
	}, func(f *fixture) {
		f.checkpoint()
		f.git("commit -qam theirs --allow-empty") // no lock is left in git's way
		equal(f, f.git("show HEAD:a"), "third")
		f.git("refs verify --strict")
		f.sound()
	})
}

func TestReftableBringsADeletedBranchBackWithItsReflog(t *testing.T) {
	for _, hash := range []string{"sha1", "sha256"} {
		t.Run(hash, func(t *testing.T) {
			t.Parallel()
			f := open(t.Context(), t, gittest.Reftable(t, tree{"a": "1"}, "--object-format="+hash), timeline.Options{})
			f.sh("git switch -qc my/feat; echo 2 >a; git commit -qam 'first try'; echo 3 >a; git commit -q --amend -am 'second try'; git switch -q -")
			if f.checkpoint(); !f.inHome() {
				t.Skip("a git store keeps no copy of its .git")
			}
			const show = "git log -g --date=raw --format='%H %gd %gn %ge %gs' my/feat"
			before := f.sh(show)
			f.run("git branch -D my/feat")
			for range 2 {
				f.undo()
				newest, rest, _ := strings.Cut(f.sh(show), "\n")
				equal(t, strings.HasSuffix(newest, "sprawl: undo"), true)
				equal(t, rest, before)
				f.redo()
			}
		})
	}
}
