package sealed_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore/sealed"
)

// atEveryWrite runs a scenario once for each operation that changes the disk,
// with a context in which that one and all later ones fail.
func atEveryWrite(t *testing.T, scenario func(crashing context.Context, f *fixture)) {
	t.Parallel()
	for at := int64(1); !t.Failed(); at += faulttest.Stride() {
		crash := faulttest.CrashAt(at)
		t.Run(fmt.Sprint(at), func(t *testing.T) { scenario(crash.In(t.Context()), newFixture(t)) })
		if !crash.Reached() {
			if at < 10 {
				t.Fatalf("only %d writes were seen", at-1)
			}
			return
		}
	}
}

// replaying returns a context that fails the test if a file of the evidence is
// written or made writable, or any folder but the backup's is reopened.
func (f *fixture) replaying() context.Context {
	was, evidence := f.layout(), f.evidence("")
	return fsguard.WithFaults(f.Context(), func(op fsguard.Op) error {
		for part, mode := range was {
			path := filepath.Join(evidence, part)
			switch changes := op.Name != "open" && op.Name != "sync" && op.Name != "remove"; {
			case mode != "400" && mode != "500", part == "backup":
			case changes && op.Path == path, op.NewPath == path:
				f.Errorf("%v on sealed evidence", op)
			}
		}
		return nil
	})
}

func TestApplyConvergesAfterACrashAtEveryWrite(t *testing.T) {
	atEveryWrite(t, func(crashing context.Context, f *fixture) {
		doomed, err := repo.Open(f.Context(), f.repo.Root(), repo.Options{}) // as another process would
		f.ok(err)
		_, _ = sealed.Apply(crashing, doomed, request(), f.migrate)
		f.ok(doomed.Close())
		ctx := f.Context()
		crashed, _ := f.lookup()
		if crashed.Elsewhere || crashed.Torn {
			f.Fatalf("after the crash: %+v", crashed)
		}
		if crashed.State != sealed.Preparing { // which starts afresh
			ctx = f.replaying()
		}
		for range 2 {
			c, err := sealed.Apply(ctx, f.repo, request(), f.migrate)
			if crashed.State == sealed.Running {
				if f.fails(errs.Precondition)(c, err); c.Outcome != sealed.Interrupted || f.runs > 1 {
					f.Fatalf("after %d runs: %+v", f.runs, c)
				}
			} else if f.ok(err); f.runs != 1 {
				f.Fatalf("the change ran %d times", f.runs)
			}
		}
		f.rests(sealed.Applied)
		f.succeeds(f.rollback())
		f.rests(sealed.RolledBack)
	})
}

func TestRollbackConvergesAfterACrashAtEveryWrite(t *testing.T) {
	for what, size := range map[string]int{"shrinking": 3*block + 7, "growing": 9, "removed": -1} {
		t.Run(what, func(t *testing.T) {
			atEveryWrite(t, func(crashing context.Context, f *fixture) {
				f.after = noise(2, max(size, 0))
				f.succeeds(f.applyWith(func(ctx context.Context) error {
					if size < 0 {
						return os.Remove(f.path(target))
					}
					return f.migrate(ctx)
				}))
				_, _ = sealed.Rollback(crashing, f.repo, name)
				now, _ := os.ReadFile(f.path(target))
				if !f.succeeds(f.lookup()).Torn && !bytes.Equal(now, f.before) && !bytes.Equal(now, f.after) {
					f.Fatal("the target is torn, and the change does not say so")
				}
				f.succeeds(sealed.Rollback(f.replaying(), f.repo, name))
				f.rests(sealed.RolledBack)
			})
		})
	}
}

func TestCompleteConvergesAfterACrashAtEveryWrite(t *testing.T) {
	atEveryWrite(t, func(crashing context.Context, f *fixture) {
		f.succeeds(f.apply())
		_, _ = sealed.Complete(crashing, f.repo, name)
		if f.succeeds(f.lookup()).State == sealed.Applied {
			f.rests(sealed.Applied)
		}
		f.succeeds(sealed.Complete(f.replaying(), f.repo, name))
		f.rests(sealed.Completed)
	})
}

func TestAChangeWhoseCallerDiedRollsBackWithoutAReplay(t *testing.T) {
	f := newFixture(t)
	func() {
		defer func() { _ = recover() }()
		_, _ = f.applyWith(func(ctx context.Context) error { panic(fmt.Sprint("died: ", f.migrate(ctx))) })
	}()
	f.fails(errs.Precondition)(f.verify())
	f.fails(errs.Precondition)(sealed.Apply(t.Context(), f.repo, sealed.Request{Name: "next", Target: target}, f.migrate))
	if c := f.succeeds(f.rollback()); c.Outcome != sealed.Interrupted {
		t.Fatalf("got %+v", c)
	}
	f.rests(sealed.RolledBack)
}

func TestARollbackNamesACheckpointOnlyIfThatHoldsTheTarget(t *testing.T) {
	for path, saved := range map[fsguard.Address]bool{"data/app.db": true, "node_modules/app.db": false} {
		t.Run(string(path), func(t *testing.T) {
			f := newFixture(t)
			gittest.Tree{string(path): "before"}.Write(t, f.repo.Root())
			func() {
				defer func() { _ = recover() }()
				_, _ = sealed.Apply(t.Context(), f.repo, sealed.Request{Name: name, Target: path}, func(context.Context) error {
					f.write(string(path), []byte("after"))
					panic("died")
				})
			}()
			if c := f.succeeds(f.rollback()); (c.Saved != "") != saved {
				t.Errorf("the target is said to be saved in %q", c.Saved)
			}
			f.holds(string(path), []byte("before"))
		})
	}
}

// tear stops a rollback after its first write to the target.
func (f *fixture) tear() {
	f.Helper()
	writes := 0
	ctx := fsguard.WithFaults(f.Context(), func(op fsguard.Op) error {
		if op.Name == "write" && strings.HasSuffix(op.Path, target) {
			if writes++; writes > 1 {
				return errors.New("disk failed")
			}
		}
		return nil
	})
	if c := f.fails(errs.IO)(sealed.Rollback(ctx, f.repo, name)); !c.Torn {
		f.Fatalf("got %+v", c)
	}
}

func TestATornFileAdmitsOnlyItsRollbackWhichSparesNewWork(t *testing.T) {
	f := newFixture(t)
	f.succeeds(f.apply())
	f.tear()
	f.fails(errs.Precondition)(f.complete())
	f.fails(errs.Precondition)(f.apply())
	f.fails(errs.Precondition)(f.verify())
	f.fails(errs.Precondition)(sealed.Apply(t.Context(), f.repo, sealed.Request{Name: "next", Target: target}, f.migrate))

	work := append(f.read(target), "new work"...)
	f.write(target, work)
	f.fails(errs.Conflict)(f.rollback())
	f.holds(target, work)

	f.ok(os.Rename(f.path(target), f.path("saved")))
	f.succeeds(f.rollback())
	f.rests(sealed.RolledBack)
}

func TestATornFileIsGivenUpOnlyWhenNoSoundCopyIsLeft(t *testing.T) {
	tornWithoutBackup := func() *fixture {
		f := newFixture(t)
		f.succeeds(f.apply())
		f.tear()
		f.tamper("backup", func() { f.ok(os.Remove(f.evidence("backup/before"))) })
		return f
	}
	f := tornWithoutBackup()
	f.fails(errs.Precondition)(f.complete())
	f.succeeds(f.rollback())
	f.rests(sealed.RolledBack)

	f = tornWithoutBackup()
	f.write(f.evidence("rollback-work/restore-source"), f.after)
	f.fails(errs.Corrupt)(f.rollback())
	f.succeeds(f.complete())
	f.rests(sealed.Completed)
}
