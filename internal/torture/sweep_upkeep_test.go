//go:build unix

package torture_test

import (
	"context"
	"errors"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/timeline"
)

// leak is a file that one checkpoint holds, and nothing else does.
const leak, leaked = "leak", "for nobody's eyes"

// leaking gives upkeep something to do. Only its last checkpoint must outlive a prune.
func leaking(w *world) {
	w.history()
	w.must(func(tl *timeline.Timeline) error {
		w.write(tree{leak: leaked})
		err := w.checkpoint(w.Context(), tl, "")
		for id := range w.saved {
			w.droppable[id] = true
		}
		w.remove(leak)
		return errors.Join(err, w.checkpoint(w.Context(), tl, ""))
	})
}

func sparingAll(w *world) { leaking(w); clear(w.droppable) }

// leakIsGone allows for one gc, which is how a deferred purge is finished.
func leakIsGone(w *world) {
	w.must(func(tl *timeline.Timeline) error { return failure(tl.GC(w.Context())) })
	id := plumbing.ComputeHash(plumbing.BlobObject, []byte(leaked))
	if _, err := gittest.Try(w, stores.Git(w, w.dir), "cat-file", "-e", id.String()); err == nil {
		w.Fatal("the bytes are still in the repository")
	}
}

func gc() scenario {
	return scenario{
		name: "gc", locks: true, prepare: sparingAll,
		call: opened(func(ctx context.Context, _ *world, tl *timeline.Timeline) error { return failure(tl.GC(ctx)) }),
	}
}

func prune() scenario {
	return scenario{
		name: "prune", locks: true, prepare: leaking,
		call: opened(func(ctx context.Context, w *world, tl *timeline.Timeline) error {
			keep := 1
			if w.later != "" {
				keep++
			}
			_, err := tl.Prune(ctx, timeline.PruneOptions{Keep: keep})
			return err
		}),
		done: func(w *world) {
			if err := opened(func(ctx context.Context, w *world, tl *timeline.Timeline) error {
				return failure(tl.Repo().Show(ctx, w.first))
			})(w.Context(), w); !errors.Is(err, timeline.ErrPruned) {
				w.Fatalf("the first checkpoint was not pruned: %v", err)
			}
		},
	}
}

func forget() scenario {
	return scenario{
		name: "forget", locks: true, prepare: sparingAll, done: leakIsGone,
		call: opened(func(ctx context.Context, w *world, tl *timeline.Timeline) error {
			opts := timeline.ForgetOptions{Paths: []timeline.Address{leak}}
			_, err := tl.Forget(ctx, opts)
			if w.collected && strings.Contains(errs.HintOf(err), "git gc") { // git has a copy in its own pack
				w.git("gc -q --prune=now")
				_, err = tl.Forget(ctx, opts)
			}
			return err
		}),
	}
}
