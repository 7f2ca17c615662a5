package sealed_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore/sealed"
)

func contentOf(data []byte) sealed.Content {
	return sealed.Content{SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Size: int64(len(data))}
}

func TestRollbackRestoresTheBytesInTheSameFile(t *testing.T) {
	for _, sizes := range [][2]int{{0, 5}, {5, 0}, {block, 2 * block}, {2 * block, block}, {block + 1, block - 1}, {40 * block, 17 * block}} {
		t.Run(fmt.Sprint(sizes), func(t *testing.T) {
			f := newFixture(t)
			f.before, f.after = noise(1, sizes[0]), noise(2, sizes[1])
			f.write(target, f.before)
			was := f.stat(target)

			c := f.succeeds(f.apply())
			if c.Before != contentOf(f.before) || c.After != contentOf(f.after) || c.BackupBytes != c.Before.Size {
				t.Fatalf("applied %+v", c)
			}
			f.rests(sealed.Applied)
			if text := string(f.read(f.evidence("receipt.json"))); !strings.Contains(text, c.Before.SHA256) || !strings.Contains(text, c.After.SHA256) {
				t.Fatalf("the receipt lacks a digest:\n%s", text)
			}

			if c := f.succeeds(f.rollback()); c.BackupBytes != 0 {
				t.Fatalf("%d bytes of backup remain", c.BackupBytes)
			}
			f.rests(sealed.RolledBack)
			if now := f.stat(target); !os.SameFile(was, now) || now.Mode() != was.Mode() {
				t.Fatal("the target lost its inode or mode")
			}
			gittest.Fsck(t, f.repo.Root())
			stores.Fsck(t, f.repo.Root())
		})
	}
}

func TestANameRunsOnce(t *testing.T) {
	f := newFixture(t)
	f.succeeds(f.apply())
	f.succeeds(f.apply())
	other := request()
	other.Command = []string{"./migrate", "--all"}
	f.fails(errs.Conflict)(sealed.Apply(t.Context(), f.repo, other, f.migrate))
	f.succeeds(f.rollback())
	f.fails(errs.Conflict)(f.apply())
	f.fails(errs.Precondition)(f.complete())

	f.write(target, f.after)
	f.succeeds(f.rollback())
	f.holds(target, f.after)
	if f.runs != 1 {
		t.Fatalf("the change ran %d times", f.runs)
	}
}

func TestCompleteFreesTheBackupAndEndsTheRightToRollBack(t *testing.T) {
	f := newFixture(t)
	f.succeeds(f.apply())
	f.succeeds(f.complete())
	f.succeeds(f.complete())
	f.succeeds(f.apply())
	f.fails(errs.Precondition)(f.rollback())
	f.rests(sealed.Completed)
	f.holds(target, f.after)
}

func TestAFailedOrCancelledChangeIsRecordedAndRollsBack(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := sealed.Apply(ctx, f.repo, request(), func(ctx context.Context) error {
		cancel()
		return errors.Join(f.migrate(ctx), ctx.Err())
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the change's error", err)
	}
	f.rests(sealed.Applied)
	if c := f.fails(errs.Precondition)(f.apply()); c.Outcome != sealed.Failed || f.runs != 1 {
		t.Fatalf("after %d runs: %+v", f.runs, c)
	}
	f.succeeds(f.rollback())
	f.rests(sealed.RolledBack)
}

func TestRollbackUndoesAChangeThatRemovedOrReplacedTheFile(t *testing.T) {
	for what, change := range map[string]func(*fixture) error{
		"removed":   func(f *fixture) error { return os.Remove(f.path(target)) },
		"untouched": func(*fixture) error { return nil },
		"renamed over": func(f *fixture) error {
			f.write("new", f.after)
			return os.Rename(f.path("new"), f.path(target))
		},
	} {
		t.Run(what, func(t *testing.T) {
			f := newFixture(t)
			mode := f.stat(target).Mode()
			f.succeeds(f.applyWith(func(context.Context) error { return change(f) }))
			f.rests(sealed.Applied)
			f.succeeds(f.rollback())
			f.rests(sealed.RolledBack)
			if now := f.stat(target).Mode(); now != mode {
				t.Fatalf("mode %v, want %v", now, mode)
			}
		})
	}
}

func TestRollbackRefusesToLoseLaterWork(t *testing.T) {
	f := newFixture(t)
	f.succeeds(f.apply())
	later := noise(3, len(f.after))
	second := sealed.Request{Name: "second", Target: target}
	f.succeeds(sealed.Apply(t.Context(), f.repo, second, func(context.Context) error { f.write(target, later); return nil }))
	f.fails(errs.Conflict)(f.rollback())
	f.fails(errs.Conflict)(f.verify())
	f.holds(target, later)

	f.succeeds(sealed.Rollback(t.Context(), f.repo, second.Name))
	f.succeeds(f.rollback())
	f.rests(sealed.RolledBack)
}

func TestATargetThatEqualsTheBackupIsNotWritten(t *testing.T) {
	f := newFixture(t)
	f.succeeds(f.apply())
	f.write(target, f.before)
	ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "write" && (op.Path == f.path(target) || strings.Contains(op.Path, "restore-")) {
			return errors.New("a needless write")
		}
		return nil
	})
	f.succeeds(sealed.Rollback(ctx, f.repo, name))
	f.rests(sealed.RolledBack)
}

func TestARunningChangeBlocksOnlyItselfAndItsFile(t *testing.T) {
	f := newFixture(t)
	f.write("other", nil)
	nothing := func(context.Context) error { return nil }
	f.succeeds(f.applyWith(func(ctx context.Context) error {
		if c := f.succeeds(f.lookup()); c.State != sealed.Running || !c.Active {
			t.Errorf("while running: %+v", c)
		}
		f.fails(errs.Busy)(f.apply())
		f.fails(errs.Busy)(f.rollback())
		f.fails(errs.Busy)(f.verify())
		f.fails(errs.Busy)(sealed.Apply(ctx, f.repo, sealed.Request{Name: "same", Target: target}, nothing))
		f.succeeds(sealed.Apply(ctx, f.repo, sealed.Request{Name: "other", Target: "other"}, nothing))
		_, err := f.repo.WavePre(ctx, repo.Request{})
		return err
	}))
	if changes, err := sealed.List(t.Context(), f.repo); err != nil || len(changes) != 2 {
		t.Fatalf("List = %+v, %v", changes, err)
	}
}

func TestABadRequestRunsNothingAndLeavesNothing(t *testing.T) {
	unixOnly(t)
	f := newFixture(t)
	f.write("twin", nil)
	f.write("huge", nil)
	free, err := fsguard.OpenStore(t.Context(), f.repo.Root()).FreeSpace()
	f.ok(errors.Join(err, os.Symlink(target, f.path("link")), os.Link(f.path("twin"), f.path("twin2")),
		os.Mkdir(f.path("dir"), 0o755), os.Truncate(f.path("huge"), int64(free))))
	for a, code := range map[fsguard.Address]errs.Code{
		"absent": errs.NotFound, "link": errs.Alias, "twin": errs.Alias, "dir": errs.Precondition,
		".git/HEAD": errs.Reserved, "../x": errs.Invalid, "huge": errs.Exhausted,
	} {
		if _, err := sealed.Apply(t.Context(), f.repo, sealed.Request{Name: name, Target: a}, f.migrate); errs.CodeOf(err) != code {
			t.Errorf("%s: got %v, want %s", a, err, code)
		}
	}
	for _, bad := range []string{"", "..", "a/b", "Upper", "-x", "x.", "a b", strings.Repeat("n", 65)} {
		f.fails(errs.Invalid)(sealed.Apply(t.Context(), f.repo, sealed.Request{Name: bad, Target: target}, f.migrate))
	}
	f.fails(errs.NotFound)(f.rollback())
	if f.runs != 0 || len(f.layout()) != 0 {
		t.Fatalf("%d runs left %v", f.runs, f.layout())
	}
}

func TestAFileWrittenDuringItsBackupIsRefused(t *testing.T) {
	f := newFixture(t)
	backup := f.evidence("backup/before")
	ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "chmod" && op.Path == backup {
			if os.WriteFile(f.path(target), f.after, 0) != nil {
				t.Skip("locks are mandatory here")
			}
		}
		return nil
	})
	f.fails(errs.Busy)(sealed.Apply(ctx, f.repo, request(), f.migrate))
	if changes, err := sealed.List(t.Context(), f.repo); err != nil || len(changes)+f.runs+len(f.layout()) != 0 {
		t.Fatalf("%d runs left %v, %v, %v", f.runs, f.layout(), changes, err)
	}
	f.before = f.after
	f.succeeds(f.apply())
	f.rests(sealed.Applied)
}

func TestSecretsOfTheCommandAreNotRecorded(t *testing.T) {
	f := newFixture(t)
	secret := fmt.Sprintf("%x", noise(9, 12))
	req := request()
	req.Command = []string{"./migrate", "--password", secret, "caf\xe9"}
	fail := func(context.Context) error { return errors.New("bad --password=" + secret) }
	for range 2 {
		if _, err := sealed.Apply(t.Context(), f.repo, req, fail); errs.CodeOf(err) != errs.Precondition || strings.Contains(err.Error(), secret) {
			t.Fatalf("got %v", err)
		}
	}
	f.rests(sealed.Applied)
	for path, content := range gittest.Read(t, f.state("")) {
		if strings.Contains(content, secret) {
			t.Errorf("%s holds the secret", path)
		}
	}
}

func TestAChangeFromAnotherCopyBlocksNothing(t *testing.T) {
	origin := newFixture(t)
	origin.succeeds(origin.apply())
	arrive := func(content []byte) *fixture {
		f := newFixture(t)
		f.ok(os.CopyFS(f.state("ledger"), os.DirFS(origin.state("ledger"))))
		f.write(target, content)
		if c := f.succeeds(f.verify()); !c.Elsewhere || c.Torn || c.BackupBytes != 0 {
			t.Fatalf("arrived as %+v", c)
		}
		f.fails(errs.NotFound)(f.rollback())
		return f
	}

	f := arrive(origin.before)
	f.succeeds(f.apply())
	f.rests(sealed.Applied)

	f = arrive(origin.after)
	f.succeeds(f.apply())
	if c := f.succeeds(f.complete()); c.State != sealed.Completed || f.runs != 0 {
		t.Fatalf("after %d runs: %+v", f.runs, c)
	}

	f = arrive([]byte("neither"))
	f.fails(errs.Conflict)(f.apply())

	origin.tear()
	f = arrive(nil)
	f.succeeds(sealed.Apply(t.Context(), f.repo, sealed.Request{Name: "next", Target: target}, f.migrate))
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	f := newFixture(t)
	const size = 32 << 20
	f.ok(os.Truncate(f.path(target), size))
	var start, end runtime.MemStats
	runtime.ReadMemStats(&start)
	f.succeeds(f.applyWith(func(context.Context) error { return os.Truncate(f.path(target), size+1) }))
	f.succeeds(f.rollback())
	runtime.ReadMemStats(&end)
	if used := end.TotalAlloc - start.TotalAlloc; used > size/2 {
		t.Fatalf("allocated %d bytes in all for a file of %d", used, size)
	}
}
