package timeline_test

import (
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestAFileManagersLitterBlocksNoTravel(t *testing.T) {
	for name, rule := range map[string]string{"untracked": "", "ignored": ".DS_Store\n._*\n"} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{".gitignore": rule, "a": "1", "b": "a file"})
			origin := f.checkpoint()
			f.step(func() {
				f.remove("b")
				f.write(tree{"a": "2", ".DS_Store": "first", "b/c/d": "", "b/.DS_Store": "first"})
			})
			f.write(tree{".DS_Store": "second", "b/.DS_Store": "second", "b/c/.DS_Store": "", "b/c/._d": ""})
			f.undo()
			f.holds(tree{".gitignore": rule, "a": "1", "b": "a file", ".DS_Store": "second"})
			f.redo()
			f.write(tree{".DS_Store": "third", "b/c/.DS_Store": ""})
			f.travel(rewindTo(origin, plainly))
			equal(t, f.files()["b"], "a file")
		})
	}
}

func TestAFolderWithMoreThanLitterStillBlocks(t *testing.T) {
	f := start(t, tree{"b": "a file"})
	f.step(func() {
		f.remove("b")
		f.write(tree{"b/c": ""})
	})
	f.write(tree{"b/.DS_Store": "", "b/work": "somebody's"})
	_ = f.conflicts(anUndo, conflicts{"b": "external_change"})
}

func TestLitterInGitsFolderBlocksNoTravel(t *testing.T) {
	t.Parallel()
	f := open(t.Context(), t, gittest.Repo(t, tree{"a": "1"}), timeline.Options{})
	f.sh("git switch -qc other && echo 2 >a && git commit -qam 2 && git switch -q main && echo 3 >a && git commit -qam 3")
	before := f.git("status")
	f.run("git branch topic/new; git rebase other || true")
	after := f.git("status")
	f.sh(`find .git -type d -exec sh -c 'for d; do echo x >$d/desktop.ini; echo x >$d/.DS_Store; done' sh {} +`)
	f.undo()
	equal(t, f.git("status"), before)
	f.redo()
	equal(t, f.git("status"), after)
	f.sh(`find .git -name desktop.ini -delete -o -name .DS_Store -delete`) // for git fsck
}

func TestLitterInTheStoreDoesNoHarm(t *testing.T) {
	t.Parallel()
	f := open(t.Context(), t, gittest.Repo(t, tree{".gitignore": ".env\n", "a": "1"}), timeline.Options{})
	f.edit(tree{"a": "2", ".env": "1"})
	f.edit(tree{"a": "3", ".env": "2"})
	if f.inHome() {
		gittest.Litter(t, f.store().Path)
	} else {
		gittest.Litter(t, f.path(".git/sprawling"))
	}
	f = f.with(timeline.Options{})
	f.undo()
	f.holds(tree{".gitignore": ".env\n", "a": "2", ".env": "1"})
	ok(t, failure(f.tl.Verify(f.ctx)))
	ok(t, failure(f.tl.GC(f.ctx)))
	f.redo()
}
