//go:build unix

package torture_test

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

// repository lists what git knows of the repository at dir: HEAD, each ref and the index.
func (w *world) repository(dir string) []string {
	w.Helper()
	var lines []string
	for _, command := range []string{"symbolic-ref HEAD", "for-each-ref refs/heads refs/tags refs/stash", "ls-files --stage"} {
		lines = append(lines, strings.Split(gittest.Git(w, dir, strings.Fields(command)...), "\n")...)
	}
	return lines
}

// repositoryIsBack checks the one in folder against what [undoing] noted of it.
func (w *world) repositoryIsBack(folder string) {
	w.Helper()
	dir := w.dir + "/" + folder
	if !exists(dir + "/.git") {
		w.Fatalf("%s has no .git", dir)
	}
	if got := w.repository(dir); !slices.Equal(got, w.gitWanted) {
		w.Fatalf("git has %q, want %q", got, w.gitWanted)
	}
	gittest.Fsck(w, dir)
}

// wholeOrAbsent checks that git never meets half a repository.
func (w *world) wholeOrAbsent(folder string) {
	w.Helper()
	if dir := w.dir + "/" + folder; exists(dir + "/.git") {
		gittest.Fsck(w, dir)
		gittest.Git(w, dir, "rev-parse", "--verify", "HEAD")
	}
}

// branched gives the world a repository with more than one ref.
func branched(w *world) {
	w.clone()
	w.git("branch spare")
	w.git("tag v1")
}

// undoing is the undo of a step that does harm to the repository in folder.
func undoing(name, folder string, prepare, harm func(*world)) scenario {
	s := undo()
	s.name = name
	s.prepare = func(w *world) {
		prepare(w)
		w.gitWanted = w.repository(w.dir + "/" + folder)
		w.want = w.files()
		w.inStep(func() { harm(w) })
	}
	s.between = func(w *world) { w.wholeOrAbsent(folder) }
	s.done = func(w *world) { w.repositoryIsBack(folder) }
	return s
}

func undoRefs() scenario {
	return undoing("undo-refs", "", branched, func(w *world) {
		w.write(tree{"edited": "committed by the step"})
		for _, command := range []string{"commit -qam second", "branch -D spare", "tag -f v1", "switch -qc side"} {
			w.git(command)
		}
	})
}

// undoUnstagedSecret brings back an index, and a blob that git has pruned, from the vault.
func undoUnstagedSecret() scenario {
	prepare := func(w *world) {
		w.clone()
		w.write(tree{".env": "PASSWORD=staged"})
		w.git("add -f .env")
		w.write(tree{".env": "PASSWORD=edited"})
	}
	return undoing("undo-unstaged-secret", "", prepare, func(w *world) {
		w.write(tree{"edited": "by the step"})
		w.git("reset -q")
		w.git("prune")
	})
}

func undoLostGit() scenario {
	return undoing("undo-lost-git", "", branched, func(w *world) { w.remove(".git"); w.remove("gone") })
}

func undoLostNested() scenario {
	prepare := func(w *world) {
		w.clone()
		ok(w, os.CopyFS(w.dir+"/nested", os.DirFS(w.template)))
	}
	return undoing("undo-lost-nested", "nested", prepare, func(w *world) { w.remove("nested") })
}

// recovering brings back what was deleted outside any step.
func recovering(name, lost string) scenario {
	return scenario{
		name: name, locks: true,
		prepare: func(w *world) {
			branched(w)
			w.must(func(tl *timeline.Timeline) error { return w.checkpoint(w.Context(), tl, "") })
			w.gitWanted, w.want = w.repository(w.dir), w.files()
			w.remove(lost)
		},
		call: opened(func(ctx context.Context, _ *world, tl *timeline.Timeline) error {
			return failure(tl.Recover(ctx, timeline.TravelOptions{Key: "k"}))
		}),
		between: func(w *world) { w.wholeOrAbsent("") },
		done:    func(w *world) { w.repositoryIsBack("") },
	}
}
