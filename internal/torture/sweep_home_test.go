//go:build unix

package torture_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/timeline"
)

// rewritten has git drop the commit that the checkpoints stand on, and its pack.
func rewritten(w *world) {
	w.history()
	for _, command := range []string{"commit -qa --amend -m again", "reflog expire --expire=now --all", "gc -q --prune=now"} {
		w.git(command)
	}
}

// giveIndex undoes a step that unstaged a file, whose object git has since pruned.
func giveIndex() scenario {
	s := undo()
	s.name = "give-index"
	s.prepare = func(w *world) {
		w.clone()
		w.write(tree{"edited": "only ever staged"})
		w.git("add edited")
		w.write(tree{"edited": "on disk"})
		w.want = w.files()
		w.inStep(func() { w.git("reset -q --hard") })
		w.git("gc -q --prune=now")
	}
	s.done = func(w *world) {
		if staged := w.git("show :edited"); staged != "only ever staged" {
			w.Fatalf("the index holds %q", staged)
		}
	}
	return s
}

// storeIsWhole reads every checkpoint, by the id it has always had, and writes nothing.
func (w *world) storeIsWhole() {
	w.Helper()
	w.must(func(tl *timeline.Timeline) error {
		for id := range w.saved {
			ok(w, failure(tl.Repo().Show(w.Context(), id)))
		}
		return failure(tl.Verify(w.Context()))
	})
}

// storeIsAlone checks that a writer leaves nothing of the store where it is not.
func (w *world) storeIsAlone() {
	w.Helper()
	ok(w, moveOn(w.Context(), w))
	found, err := filepath.Glob(w.path(homeName + "/workspaces/[^.]*"))
	ok(w, err)
	if vaults, _ := filepath.Glob(w.path(homeName + "/*/*/private")); len(vaults) != 1 {
		w.Fatalf("the home has the private folders %q", vaults)
	}
	if stores.InHome(w, w.dir) {
		state, _ := os.ReadDir(w.dir + "/.git/sprawling")
		state = slices.DeleteFunc(state, func(e os.DirEntry) bool { return e.Name() == "lock" })
		if pins := w.git("for-each-ref " + history.Pins); len(found) != 1 || pins != "" || len(state) > 0 {
			w.Fatalf("the home has %q, and git the pins %q and the state %v", found, pins, state)
		}
	} else if len(found) > 0 {
		w.Fatalf("the store is in git, and the home has %q", found)
	}
}

func move(to timeline.StoreKind) scenario {
	return scenario{
		name: "move-to-" + string(to), locks: true,
		prepare: func(w *world) {
			w.history()
			if to == timeline.InHome {
				w.must(func(tl *timeline.Timeline) error { return failure(tl.MoveStore(w.Context(), timeline.InGit)) })
			}
		},
		call: opened(func(ctx context.Context, _ *world, tl *timeline.Timeline) error {
			return failure(tl.MoveStore(ctx, to))
		}),
		between: (*world).storeIsWhole,
		done: func(w *world) {
			if w.storeIsAlone(); stores.InHome(w, w.dir) != (to == timeline.InHome) {
				w.Fatal("the store has not moved")
			}
		},
	}
}

// drop removes the store of another workspace, which is then whole or gone.
func drop() scenario {
	other := func(w *world) string { return w.path("other") }
	listed := func(w *world) bool {
		return slices.ContainsFunc(w.homeStores(), func(k timeline.Workspace) bool { return k.Folder == other(w) })
	}
	return scenario{
		name: "drop",
		prepare: func(w *world) {
			w.history()
			tree{"a": "1"}.Write(w, other(w))
			ok(w, within(w.Context(), other(w), func(tl *timeline.Timeline) error {
				return failure(tl.Checkpoint(w.Context(), timeline.CheckpointOptions{}))
			}))
		},
		call: func(ctx context.Context, w *world) error {
			_, err := timeline.DropWorkspace(ctx, other(w))
			if errors.Is(err, errs.NotFound) {
				return nil // it was gone before the last attempt failed
			}
			return err
		},
		between: func(w *world) {
			if listed(w) {
				ok(w, within(w.Context(), other(w), func(tl *timeline.Timeline) error { sound(w, tl); return nil }))
				gittest.Git(w, stores.Git(w, other(w)), "grep", "-q", "1", gittest.Git(w, stores.Git(w, other(w)), "rev-list", "--all"))
			}
		},
		done: func(w *world) {
			if (tree{"a": "1"}).Check(w, other(w)); listed(w) {
				w.Fatal("the workspace is still listed")
			}
		},
	}
}
