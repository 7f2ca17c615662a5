package timeline_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

var filesOnly = timeline.Travel{Kind: timeline.Undo, TravelOptions: timeline.TravelOptions{FilesOnly: true}}

// diverge gives the repository in dir a branch feat, whose two commits conflict
// with main's.
func diverge(t *testing.T, dir string) {
	for _, commit := range [][2]string{{"checkout -qb feat", "feat"}, {"status", "more"}, {"checkout -q main", "main"}} {
		gittest.Git(t, dir, strings.Fields(commit[0])...)
		tree{"a": commit[1] + "\n"}.Write(t, dir)
		gittest.Git(t, dir, "commit", "-qam", commit[1])
	}
}

func TestNoOperationOfGitsIsLeftHalfUndone(t *testing.T) {
	t.Parallel()
	for _, command := range []string{
		"merge feat", "merge -s ours --no-commit feat", "cherry-pick feat~1 feat", "revert feat", "rebase feat", "rebase --apply feat", "am -3 .git/patch",
	} {
		t.Run(command, func(t *testing.T) {
			f := start(t, tree{"a": "base\n"})
			diverge(t, f.dir)
			f.git("format-patch -1 feat --output .git/patch")
			first := f.checkpoint()
			f.edit(tree{"good": "stays"})
			before, name := f.git("status"), strings.Fields(command)[0]
			begin := func() { _, _ = gittest.Try(t, f.dir, strings.Fields(command)...) }
			refuses := func(requests ...timeline.Travel) {
				status := f.git("status")
				for _, req := range requests {
					refused(t, failure(f.tl.Travel(f.ctx, req)), timeline.ErrConflict, "a git "+name)
					equal(t, f.git("status"), status)
				}
			}
			f.step(begin)
			refuses(filesOnly, rewindTo(first, timeline.TravelOptions{FromPresent: true, FilesOnly: true}))
			f.undo()
			f.holds(tree{"a": "main\n", "good": "stays"})
			equal(t, f.git("status"), before)

			begin() // outside any step
			refuses(anUndo, rewindTo(first, fromPresent))
		})
	}
}

func TestAnEditDuringAMergeIsUndoneAndSoIsItsEnd(t *testing.T) {
	f := start(t, tree{"a": "base\n"})
	diverge(t, f.dir)
	_, _ = gittest.Try(t, f.dir, "merge", "feat")
	f.step(func() { f.stage(tree{"a": "resolved\n"}) })
	f.undo()
	equal(t, f.git("status --porcelain"), "UU a")
	f.step(func() { f.git("merge --abort") })
	f.undo()
	equal(t, f.git("status --porcelain"), "UU a")
	f.git("merge --abort")
}

func TestAMergeInANestedRepositoryIsNotHalfUndoneEither(t *testing.T) {
	f := start(t, nil)
	f.git("clone -q " + gittest.Repo(t, tree{"a": "base\n"}) + " lib")
	diverge(t, f.path("lib"))
	before := f.git("-C lib status")
	f.step(func() { _, _ = gittest.Try(t, f.path("lib"), "merge", "feat") })
	_ = f.conflicts(filesOnly, conflicts{"lib/a": restore.OperationDrift})
	f.undo()
	equal(t, f.git("-C lib status"), before)
}

func TestWhatWaitsToBeCommittedIsNotHalfUndoneEither(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"merge --squash feat", "cherry-pick -n feat"} {
		t.Run(command, func(t *testing.T) {
			f := start(t, tree{"a": "base\n"})
			diverge(t, f.dir)
			f.step(func() { _, _ = gittest.Try(t, f.dir, strings.Fields(command)...) })
			refused(t, f.conflicts(filesOnly, conflicts{"": restore.OperationDrift}), timeline.ErrConflict, "`git reset --merge`")
			f.undo()
			equal(t, f.git("status --porcelain"), "")
		})
	}
}

func TestAnInstalledIndexDoesNotHideAnEditOfTheSameSecond(t *testing.T) {
	f := start(t, nil)
	// Git then goes by the size and the mtime alone, which a test can set.
	f.git("config core.trustctime false")
	then := time.Now().Add(-time.Hour)
	rewrite := func(content string) {
		f.write(tree{"f": content})
		ok(t, os.Chtimes(f.path("f"), then, then))
	}
	rewrite("old")
	f.git("add f")
	f.git("commit -qm f")
	rewrite("new")
	ok(t, os.Chtimes(f.path(".git/index"), then, then))
	f.step(func() {
		f.write(tree{"other": "1"})
		f.git("add other")
	})
	equal(t, f.undo().Index, true)
	equal(t, f.git("status --porcelain"), " M f")
}

func TestTheBlobOfAnIntentToAddEntryComesBackWithIt(t *testing.T) {
	f := start(t, tree{"a": "1"})
	f.write(tree{"n": "content"})
	f.git("add -N n")
	f.step(func() { f.git("add n") })
	f.git("gc -q --prune=now")
	f.undo()
	_, err := f.tl.GC(f.ctx)
	ok(t, err)
	f.git("gc -q --prune=now")
	equal(t, f.git("status --porcelain"), " A n")
}

func TestASkipWorktreeFileThatIsOnDiskIsAnOrdinaryFile(t *testing.T) {
	t.Parallel()
	for _, sparse := range []string{"false", "true"} {
		t.Run("core.sparseCheckout="+sparse, func(t *testing.T) {
			f := start(t, tree{"conf": "shared"})
			f.git("update-index --skip-worktree conf")
			f.git("config core.sparseCheckout " + sparse)
			f.write(tree{"conf": "mine"})
			equal(t, f.step(func() { f.remove("conf") }).Changed, 1)
			f.undo()
			f.holds(tree{"conf": "mine"})
			f.git("config core.sparseCheckout false")
			equal(t, f.git("ls-files -v"), "S conf")
		})
	}
}
