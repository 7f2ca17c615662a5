//go:build unix

package torture_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/sprawlctl/sprawl/bundle"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/sandbox"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/restore/sealed"
	"github.com/sprawlctl/sprawl/timeline"
)

// A scenario is one call to put faults into.
type scenario struct {
	name    string
	prepare func(*world)
	// call must be fit to repeat, whatever became of the last attempt.
	call func(context.Context, *world) error
	// between checks what a fault left, and done what success brought.
	between, done func(*world)
	travels       bool
	locks         bool   // it takes git's locks
	inPlace       string // a file that may be torn until the call is repeated
}

func opened(call func(context.Context, *world, *timeline.Timeline) error) func(context.Context, *world) error {
	return func(ctx context.Context, w *world) error {
		return within(ctx, w.dir, func(tl *timeline.Timeline) error { return call(ctx, w, tl) })
	}
}

func scenarios() []scenario {
	capture := opened(func(ctx context.Context, w *world, tl *timeline.Timeline) error { return w.checkpoint(ctx, tl, "k") })
	all := []scenario{
		{name: "first-capture", prepare: (*world).clone, call: capture},
		{name: "capture", prepare: func(w *world) { w.history(); w.git("add same") }, call: capture},
		base(), land(), takeBack(), undo(), undoMany(), undoFolder(), undoRefs(), undoUnstagedSecret(), undoLostNested(), rewind(),
		fork(), apply(), removeFork(), export(), unbundle(),
		guardApply(), guardRollback(), guardComplete(), guardSecret(guardApply()), guardSecret(guardRollback()),
		gc(), prune(), forget(),
	}
	if os.Getenv(sandbox.StoreVariable) == string(timeline.InGit) {
		return all
	}
	return append(all,
		scenario{name: "plain-capture", prepare: func(w *world) { w.write(tree{"a": "1", "src/b": "2"}) }, call: capture},
		scenario{name: "mirror", prepare: func(w *world) { w.history(); w.git("commit -qam second") }, call: capture},
		scenario{name: "release", prepare: rewritten, call: capture},
		undoLostGit(), recovering("recover-git", ".git"), recovering("recover-folder", ""),
		giveIndex(), move(timeline.InGit), move(timeline.InHome), drop(),
	)
}

func base() scenario {
	return scenario{
		name: "base", locks: true,
		prepare: func(w *world) { w.write(tree{"a": "1", "src/b": "2"}) },
		call: opened(func(ctx context.Context, w *world, tl *timeline.Timeline) error {
			c, err := tl.Init(ctx, timeline.CheckpointOptions{Key: "k"})
			if err == nil {
				w.saved[c.ID] = w.old
			}
			return err
		}),
		done: func(w *world) {
			if n, status := w.git("rev-list --count HEAD"), w.git("status --porcelain -uno"); n != "1" || status != "" {
				w.Fatalf("%s commits, and the status %q", n, status)
			}
		},
	}
}

func land() scenario {
	return scenario{
		name: "land", locks: true, prepare: (*world).history,
		call: opened(func(ctx context.Context, w *world, tl *timeline.Timeline) error {
			_, err := tl.Land(ctx, timeline.LandOptions{Message: "landed", Key: "k"})
			if err != nil && strings.Contains(err.Error(), "nothing to") {
				return nil // the branch moved before the last attempt failed
			}
			return err
		}),
		between: func(w *world) {
			if w.git("log -1 --format=%s") == "landed" && w.git("diff --cached --name-only") != "" {
				w.Fatal("the index undoes the commit")
			}
		},
		done: func(w *world) {
			if log, status := w.git("log --format=%s"), w.git("status --porcelain"); log != "landed\nfirst" || status != "" {
				w.Fatalf("the log %q, and the status %q", log, status)
			}
		},
	}
}

func travel(name string, want func(*world) tree, request func(*world) timeline.Travel) scenario {
	return scenario{
		name: name, travels: true, locks: true,
		prepare: func(w *world) { w.history(); w.want = want(w) },
		call: opened(func(ctx context.Context, w *world, tl *timeline.Timeline) error {
			req := request(w)
			// An undo that stopped midway is a step, which the next one takes back.
			for i := 0; ; i++ {
				req.Key = fmt.Sprint("k", i)
				if trip, err := tl.Travel(ctx, req); err != nil || trip.Subject == nil || trip.Subject.ID == w.step {
					return err
				}
			}
		}),
	}
}

func takeBack() scenario {
	s := travel("take-back", func(w *world) tree {
		return with(w.files(), tree{"same": "same", "gone": "gone", "src/deep/code": "code 0", "src/edited.db": "rows 0", "dropped.db": "rows"})
	}, func(w *world) timeline.Travel {
		return timeline.Travel{Kind: timeline.TakeBack, Target: w.first, Paths: []timeline.Address{"same", "gone", "src", "dropped.db"}}
	})
	s.locks = false
	return s
}

func undo() scenario {
	return travel("undo", func(w *world) tree { return with(w.saved[w.first], tree{"same": w.files()["same"]}) },
		func(*world) timeline.Travel { return timeline.Travel{Kind: timeline.Undo} })
}

// undoMany restores enough files for one sync of the filesystem to stand for them all.
func undoMany() scenario {
	many := func(content string) tree {
		files := tree{}
		for i := range 66 {
			files[fmt.Sprintf("many/%d/%d", i%2, i)] = content
		}
		return files
	}
	s := undo()
	s.name = "undo-many"
	s.prepare = func(w *world) {
		w.write(many("old"))
		w.want = w.files()
		w.inStep(func() { w.write(many("new")) })
	}
	return s
}

// undoFolder brings back a folder, which lands whole.
func undoFolder() scenario {
	s := undo()
	s.name = "undo-folder"
	s.prepare = func(w *world) {
		w.write(tree{"lost/a": "a", "lost/deep/b": "b", "lost/deep/link": "-> b"})
		w.want = w.files()
		w.inStep(func() { w.remove("lost") })
	}
	return s
}

func rewind() scenario {
	s := travel("rewind", func(w *world) tree { return w.saved[w.first] }, func(w *world) timeline.Travel {
		return timeline.Travel{Kind: timeline.Rewind, Target: w.first, TravelOptions: timeline.TravelOptions{FromPresent: true}}
	})
	s.done = func(w *world) {
		if staged := w.git("diff --cached --name-only"); staged != "" {
			w.Fatalf("%s is still staged", staged)
		}
	}
	return s
}

// bundled is files less the private ones, which no bundle carries.
func bundled(files tree) tree {
	files = maps.Clone(files)
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, ".db") })
	return files
}

// isCopy checks that the folder name is a sound workspace with these files.
func (w *world) isCopy(name string, files tree) {
	w.Helper()
	w.equal("the copy differs", gittest.Read(w, w.path(name)), files)
	ok(w, within(w.Context(), w.path(name), func(tl *timeline.Timeline) error { sound(w, tl); return nil }))
}

// copying is a scenario whose destination is absent or whole.
func copying(name, dest string, prepare func(*world), call func(context.Context, *world) error, whole func(*world)) scenario {
	return scenario{
		name: name, prepare: prepare, done: whole,
		call: func(ctx context.Context, w *world) error {
			ok(w, os.RemoveAll(w.path(dest))) // whole, but not acknowledged
			return call(ctx, w)
		},
		between: func(w *world) {
			if exists(w.path(dest)) {
				whole(w)
			}
		},
	}
}

func exportBundle(ctx context.Context, w *world) error {
	return failure(bundle.Export(ctx, w.dir, w.path("bundle"), bundle.ExportOptions{}))
}

func restoreBundle(ctx context.Context, w *world) error {
	return failure(bundle.Restore(ctx, w.path("bundle"), w.path("copy"), bundle.RestoreOptions{}))
}

func export() scenario {
	return copying("bundle-export", "bundle", (*world).history, exportBundle, func(w *world) {
		ok(w, errors.Join(os.RemoveAll(w.path("copy")), restoreBundle(w.Context(), w)))
		w.isCopy("copy", bundled(w.old))
	})
}

func unbundle() scenario {
	prepare := func(w *world) { w.history(); ok(w, exportBundle(w.Context(), w)) }
	return copying("bundle-restore", "copy", prepare, restoreBundle, func(w *world) {
		w.isCopy("copy", bundled(w.old))
		gittest.Git(w, stores.Git(w, w.path("copy")), "cat-file", "-e", w.first+":draft")
	})
}

const guardName = "migrate"

// guardToken is made up, and in two parts so that no scanner finds it here.
const guardToken = "ghp_" + "x7Qm2Lp9Zr4Tb8Kc1Vn6Hd3Wf5Js0YgA2eUo"

func migrated(w *world) tree { return tree{"app.db": strings.Repeat("new row\n", 30_000) + w.secret} }

func migrate(ctx context.Context, w *world, tl *timeline.Timeline) error {
	c, err := sealed.Apply(ctx, tl.Repo(), sealed.Request{Name: guardName, Target: "app.db"}, func(context.Context) error {
		w.write(migrated(w))
		return nil
	})
	if c.Sealed && c.Outcome == sealed.Interrupted {
		return nil // on record, and fit to roll back
	}
	return err
}

func rollBack(ctx context.Context, _ *world, tl *timeline.Timeline) error {
	return failure(sealed.Rollback(ctx, tl.Repo(), guardName))
}

func (w *world) guardRests(state sealed.State) {
	w.Helper()
	w.must(func(tl *timeline.Timeline) error {
		report, err := sealed.Verify(w.Context(), tl.Repo(), guardName)
		if err == nil && (report.State != state || !report.Sealed) {
			w.Fatalf("the guarded change is %+v", report)
		}
		return err
	})
}

func guardApply() scenario {
	return scenario{
		name: "guard-apply", inPlace: "app.db", prepare: (*world).history, call: opened(migrate),
		done: func(w *world) {
			w.guardRests(sealed.Applied)
			ok(w, opened(rollBack)(w.Context(), w))
			w.equal("the rollback gave other files", w.files(), w.old)
		},
	}
}

func guardRollback() scenario {
	return scenario{
		name: "guard-rollback", inPlace: "app.db", call: opened(rollBack),
		prepare: func(w *world) {
			w.history()
			w.want = w.files()
			ok(w, opened(migrate)(w.Context(), w))
		},
		done: func(w *world) {
			w.guardRests(sealed.RolledBack)
			w.equal("the rollback gave other files", w.files(), w.want)
		},
	}
}

// guardSecret is s with a secret in the file, before the change and after it.
func guardSecret(s scenario) scenario {
	prepare := s.prepare
	s.name += "-secret"
	s.prepare = func(w *world) { w.secret = guardToken; prepare(w) }
	s.between = func(w *world) {
		walk(w.base, func(path string) {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), guardToken) && path != filepath.Join(w.dir, "app.db") {
				w.Fatalf("the secret is in %s", path)
			}
		})
	}
	return s
}

func guardComplete() scenario {
	return scenario{
		name:    "guard-complete",
		prepare: func(w *world) { w.history(); ok(w, opened(migrate)(w.Context(), w)) },
		call: opened(func(ctx context.Context, _ *world, tl *timeline.Timeline) error {
			return failure(sealed.Complete(ctx, tl.Repo(), guardName))
		}),
		done: func(w *world) { w.guardRests(sealed.Completed) },
	}
}
