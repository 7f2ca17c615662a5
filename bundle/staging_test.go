package bundle

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

// Each write fails in turn: alone, or with all later ones as in a crash. The
// next attempt starts from whatever that left.
func TestFailureLeavesTheDestinationAbsentOrEmpty(t *testing.T) {
	dir := small(t)
	bundle, _ := export(t, dir, ExportOptions{})
	for name, c := range map[string]struct{ restore, exists, crash bool }{
		"export":                 {},
		"export, crash":          {crash: true},
		"restore into empty":     {restore: true, exists: true},
		"restore, crash":         {restore: true, crash: true},
		"export to empty, crash": {exists: true, crash: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			parent, err := fsguard.RealPath(t.TempDir())
			must(t, err)
			dest, want := filepath.Join(parent, "dest"), gittest.Read(t, bundle)
			if c.restore {
				want = gittest.Read(t, dir)
			}
			for at := int64(1); ; at += faulttest.Stride() {
				if c.exists {
					must(t, os.MkdirAll(dest, 0o755))
				}
				fault := faulttest.Fault{At: at, Crash: c.crash, Counts: func(op fsguard.Op) bool {
					// Within .git and the home, the failures are those of other packages.
					ours := strings.HasPrefix(op.Path, parent) && !strings.Contains(op.Path, ".git")
					return faulttest.Changes(op) && (ours || op.Name == "rename")
				}}
				ctx := fault.In(t.Context())
				var err error
				if c.restore {
					_, err = Restore(ctx, bundle, dest, RestoreOptions{})
				} else {
					_, err = Export(ctx, dir, dest, ExportOptions{})
				}
				entries, absent := os.ReadDir(dest)
				if err == nil || c.crash && len(entries) > 0 {
					want.Check(t, dest)
					if c.restore {
						same(t, "pins", pins(t, dir), pins(t, dest))
					}
					if !fault.Reached() {
						break
					}
					must(t, os.RemoveAll(dest))
				} else if len(entries) > 0 || c.exists && !c.crash && absent != nil {
					t.Fatalf("failure %d (%v) left %v (%v)", at, err, entries, absent)
				}
			}
			same(t, "beside the destination", []string{"dest"}, names(t, parent))
		})
	}
}

func TestEverythingIsSyncedBeforeTheDestinationAppears(t *testing.T) {
	bundle, _ := export(t, small(t), ExportOptions{})
	parent, err := fsguard.RealPath(t.TempDir())
	must(t, err)
	dest := filepath.Join(parent, "dest")
	var synced sync.Map
	ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "sync" {
			synced.Store(op.Path, true)
		}
		if op.NewPath == dest {
			for _, path := range []string{"", "a.txt", "src", "src/b.txt", ".git", ".git/index"} {
				if _, ok := synced.Load(filepath.Join(op.Path, path)); !ok {
					t.Errorf("%q is not synced", path)
				}
			}
			segment := false
			for path := range synced.Range {
				segment = segment || strings.HasSuffix(filepath.ToSlash(path.(string)), "/sprawling/"+firstSegment)
			}
			if !segment {
				t.Error("the ledger is not synced")
			}
			synced.Clear()
		}
		return nil
	})
	_, err = Restore(ctx, bundle, dest, RestoreOptions{})
	must(t, err)
	if _, ok := synced.Load(parent); !ok {
		t.Error("the rename is not synced")
	}
}

func TestRestoreIntoTheCurrentFolderKeepsThatFolder(t *testing.T) {
	unixOnly(t)
	dir := small(t)
	must(t, os.Chmod(filepath.Join(dir, "src"), 0o555))
	bundle, _ := export(t, dir, ExportOptions{})
	dest := t.TempDir()
	t.Cleanup(func() {
		must(t, errors.Join(os.Chmod(filepath.Join(dir, "src"), 0o755), os.Chmod(filepath.Join(dest, "src"), 0o755)))
	})
	must(t, os.Chmod(dest, 0o750))
	t.Chdir(dest)
	_, err := Restore(t.Context(), bundle, ".", RestoreOptions{})
	must(t, err)
	same(t, "the current folder", []string{".git", "a.txt", "new.txt", "src"}, names(t, "."))
	same(t, "its mode", fs.ModeDir|0o750, modes(t, filepath.Dir(dest))["/"+filepath.Base(dest)])
	sameRepository(t, dir, dest)
}

func TestEmptyFolderThatCannotMoveIsReplacedUnlessCurrent(t *testing.T) {
	unixOnly(t)
	dir, files := t.TempDir(), tree{"a": "1"}
	files.Write(t, dir)
	bundle, _ := export(t, dir, ExportOptions{})
	ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if filepath.Base(op.NewPath) == borrowedName {
			return syscall.EXDEV
		}
		return nil
	})
	dest := t.TempDir()
	t.Chdir(dest)
	_, err := Restore(ctx, bundle, dest, RestoreOptions{})
	fails(t, err, errs.Precondition, "in one step")
	same(t, "the current folder", nil, names(t, dest))
	t.Chdir(dir)
	_, err = Restore(ctx, bundle, dest, RestoreOptions{})
	must(t, err)
	files.Check(t, dest)
}

func TestUnfitDestinationIsRefused(t *testing.T) {
	dir := small(t)
	bundle, _ := export(t, dir, ExportOptions{})
	taken, mine := t.TempDir(), tree{"full/mine": "m", "file": "f", ".staged.sprawl.staging": "s"}
	mine.Write(t, taken)
	for dest, code := range map[string]errs.Code{"full": errs.Conflict, "file": errs.Conflict, "staged": errs.Conflict} {
		_, err := Restore(t.Context(), bundle, filepath.Join(taken, dest), RestoreOptions{})
		fails(t, err, code, dest)
	}
	mine.Check(t, taken)
	_, err := Export(t.Context(), dir, filepath.Join(dir, "new", "bundle"), ExportOptions{})
	fails(t, err, errs.Invalid, "inside")
	_, err = Restore(t.Context(), bundle, filepath.Join(bundle, "city", "new"), RestoreOptions{})
	fails(t, err, errs.Invalid, "inside")
	_, err = Verify(t.Context(), filepath.Join(taken, "none"), VerifyOptions{})
	fails(t, err, errs.NotFound, "none")
	_, err = Verify(t.Context(), filepath.Join(taken, "file"), VerifyOptions{})
	fails(t, err, errs.Invalid, "file")
}

func TestSecondRestoreToTheSamePlaceIsBusy(t *testing.T) {
	bundle, _ := export(t, small(t), ExportOptions{})
	dest := filepath.Join(t.TempDir(), "dest")
	var second error
	meanwhile := sync.OnceFunc(func() { _, second = Restore(t.Context(), bundle, dest, RestoreOptions{}) })
	_, err := Restore(t.Context(), bundle, dest, RestoreOptions{Progress: func(Progress) { meanwhile() }})
	must(t, err)
	fails(t, second, errs.Busy, "dest")
	gittest.Fsck(t, dest)
}

func TestInterruptedRestoreLeavesNothing(t *testing.T) {
	bundle, _ := export(t, small(t), ExportOptions{})
	parent := t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := Restore(ctx, bundle, filepath.Join(parent, "dest"), RestoreOptions{Progress: func(Progress) { interrupt() }})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	same(t, "left behind", nil, names(t, parent))
}
