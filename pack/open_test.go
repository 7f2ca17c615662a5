package pack

import (
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestAGuestWritesBesideSprawlFromALinkedWorktree(t *testing.T) {
	f := fixtureAt(t, gittest.Repo(t, gittest.Tree{"a": "1"}))
	linked := filepath.Join(t.TempDir(), "linked")
	f.git("worktree", "add", "-q", linked)
	guest, err := OpenGitDir(t.Context(), gittest.Git(t, linked, "rev-parse", "--absolute-git-dir"))
	check(t, err)
	b := guest.NewBatch()
	id := f.add(b, plumbing.BlobObject, noise(1, draftBudget+1))
	check(t, f.Tidy(t.Context())) // the guest's temporary is no remains of a crash
	check(t, errors.Join(b.Flush(), b.Close(), guest.Close()))
	f.pin(id)
	f.git("fsck", "--strict")
	if _, packs, err := f.Usage(); packs != 0 || err != nil {
		t.Fatalf("sprawl counts %d packs as its own: %v", packs, err)
	}
}

func TestOpenGitDirRefusesWhatItWouldDamage(t *testing.T) {
	dir := t.TempDir()
	gittest.Git(t, dir, "init", "-q", "--object-format=sha256")
	for path, want := range map[string]errs.Code{"": errs.NotFound, dir: errs.NotFound, filepath.Join(dir, ".git"): errs.Unsupported} {
		if _, err := OpenGitDir(t.Context(), path); !errors.Is(err, want) {
			t.Errorf("%q: %v", path, err)
		}
	}
}

// callWithZeros passes ctx, which may be nil, and zero values for the rest.
func callWithZeros(ctx context.Context, f reflect.Value) (canFail bool, err error) {
	args := make([]reflect.Value, f.Type().NumIn())
	for i := range args {
		args[i] = reflect.Zero(f.Type().In(i))
		if ctx != nil && f.Type().In(i) == reflect.TypeFor[context.Context]() {
			args[i] = reflect.ValueOf(ctx)
		}
	}
	results := f.Call(args)
	last := results[len(results)-1]
	err, _ = last.Interface().(error)
	return last.Type() == reflect.TypeFor[error](), err
}

func TestZeroValuesGiveErrorsAndNoPanic(t *testing.T) {
	f := newFixture(t)
	for _, ctx := range []context.Context{nil, t.Context()} {
		for _, zero := range []any{(*Store)(nil), new(Store), Open(nil, nil), new(Store).Storer(), new(Batch), new(Store).NewBatch()} {
			for method, value := range reflect.ValueOf(zero).Methods() {
				canFail, err := callWithZeros(ctx, value)
				// There is nothing to close, and the zero id is the empty tree.
				if canFail && err == nil && method.Name != "Close" && method.Name != "Tree" {
					t.Errorf("%T.%s succeeds", zero, method.Name)
				}
			}
		}
		for _, open := range []any{f.Store, f.NewBatch()} {
			for method, value := range reflect.ValueOf(open).Methods() {
				if _, err := callWithZeros(ctx, value); err != nil && errs.CodeOf(err) == errs.IO && !errors.Is(err, plumbing.ErrObjectNotFound) {
					t.Errorf("%T.%s: %v", open, method.Name, err)
				}
			}
		}
		for i, function := range []any{Check, HashBlob, OpenGitDir, ParseID} {
			if _, err := callWithZeros(ctx, reflect.ValueOf(function)); err == nil {
				t.Errorf("function %d succeeds", i)
			}
		}
	}
}
