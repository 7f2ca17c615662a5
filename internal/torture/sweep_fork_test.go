//go:build unix

package torture_test

import (
	"context"
	"os"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

const forkName = "fork"

func makeFork(ctx context.Context, w *world, tl *timeline.Timeline) error {
	return failure(tl.Fork(ctx, timeline.ForkOptions{Checkpoint: w.first, Dir: w.path(forkName), Branch: "other", Key: "k"}))
}

func fork() scenario {
	return scenario{
		name: "fork", locks: true, prepare: (*world).history, call: opened(makeFork),
		between: func(w *world) { w.git("worktree list") },
		done:    func(w *world) { w.isCopy(forkName, w.saved[w.first]) },
	}
}

// forkWork is what a fork has done, and no checkpoint holds.
func forkWork() tree {
	return tree{"forked/new": "made in the fork", "forked/too": "likewise", ".gitignore": "*.db\n*.o\n"}
}

func forked(w *world) {
	w.history()
	ok(w, opened(makeFork)(w.Context(), w))
	forkWork().Write(w, w.path(forkName))
}

func applyFork(ctx context.Context, w *world, tl *timeline.Timeline) error {
	return failure(tl.Apply(ctx, w.path(forkName), timeline.TravelOptions{Key: "apply"}))
}

func apply() scenario {
	return scenario{
		name: "apply", travels: true, call: opened(applyFork),
		prepare: func(w *world) { forked(w); w.want = with(w.files(), forkWork()) },
	}
}

func removeFork() scenario {
	return scenario{
		name: "fork-remove", locks: true, prepare: forked,
		call: opened(func(ctx context.Context, w *world, tl *timeline.Timeline) error {
			_, err := tl.RemoveFork(ctx, timeline.RemoveForkOptions{Dir: w.path(forkName), Key: "remove"})
			if strings.Contains(errs.HintOf(err), "yours to delete") { // git forgot it before the last attempt failed
				return os.RemoveAll(w.path(forkName))
			}
			return err
		}),
		between: func(w *world) { w.git("worktree list") },
		done: func(w *world) {
			if worktrees := w.git("worktree list"); exists(w.path(forkName)) || strings.Contains(worktrees, "\n") {
				w.Fatalf("the fork is not gone: %q", worktrees)
			}
			want := with(w.files(), forkWork())
			ok(w, opened(applyFork)(w.Context(), w))
			w.equal("the fork's work is lost", w.files(), want)
		},
	}
}
