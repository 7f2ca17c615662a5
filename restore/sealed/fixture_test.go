package sealed_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore/sealed"
)

func TestMain(m *testing.M) { gittest.Main(m) }

const (
	name   = "add-users"
	target = "app.db"
	block  = 64 << 10
)

// A fixture is a workspace with one file, and a change that rewrites it.
type fixture struct {
	testing.TB
	repo          *repo.Repo
	before, after []byte
	runs          int
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func newFixture(t testing.TB) *fixture {
	t.Helper()
	dir := t.TempDir()
	r, err := repo.Open(t.Context(), dir, repo.Options{})
	f := &fixture{TB: t, repo: r, before: noise(1, 2*block+100), after: noise(2, 3*block+7)}
	f.ok(err)
	t.Cleanup(func() {
		at, err := (*engine.Workspace)(r).Location(context.Background())
		f.ok(errors.Join(err, r.Close(), unseal(dir)))
		if at.Path != "" {
			f.ok(unseal(at.Path))
		}
	})
	f.write(target, f.before)
	return f
}

// unseal lets a user who is not root delete dir.
func unseal(dir string) error {
	return filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			err = os.Chmod(path, 0o700)
		}
		return err
	})
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// succeeds and fails judge the two results of a call.
func (f *fixture) succeeds(c sealed.Change, err error) sealed.Change {
	f.Helper()
	f.ok(err)
	return c
}

func (f *fixture) fails(code errs.Code) func(sealed.Change, error) sealed.Change {
	return func(c sealed.Change, err error) sealed.Change {
		f.Helper()
		if err == nil || errs.CodeOf(err) != code || errs.HintOf(err) == "" {
			f.Fatalf("got %s %v (hint %q), want %s with a hint", errs.CodeOf(err), err, errs.HintOf(err), code)
		}
		return c
	}
}

// path takes a name in the workspace, or an absolute one.
func (f *fixture) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.repo.Root(), name)
}

// state returns the absolute name of something in the workspace's state folder.
func (f *fixture) state(part string) string {
	f.Helper()
	folder, err := (*engine.Workspace)(f.repo).MakeFolder(f.Context())
	f.ok(err)
	return filepath.Join(folder.Root(), part)
}

func (f *fixture) evidence(part string) string { return f.state(filepath.Join("sealed", name, part)) }

func (f *fixture) write(name string, data []byte) {
	f.Helper()
	f.ok(os.WriteFile(f.path(name), data, 0o640))
}

func (f *fixture) read(name string) []byte {
	f.Helper()
	data, err := os.ReadFile(f.path(name))
	f.ok(err)
	return data
}

func (f *fixture) stat(name string) fs.FileInfo {
	f.Helper()
	file, err := os.Open(f.path(name))
	f.ok(err)
	defer file.Close()
	info, err := file.Stat()
	f.ok(err)
	return info
}

// tamper runs act with a part of the evidence writable.
func (f *fixture) tamper(part string, act func()) {
	f.Helper()
	mode := f.stat(f.evidence(part)).Mode()
	f.ok(os.Chmod(f.evidence(part), 0o700))
	act()
	f.ok(os.Chmod(f.evidence(part), mode))
}

func (f *fixture) holds(name string, want []byte) {
	f.Helper()
	if got := f.read(name); !bytes.Equal(got, want) {
		f.Fatalf("%s has %d bytes that are not the %d wanted", name, len(got), len(want))
	}
}

func request() sealed.Request {
	return sealed.Request{Name: name, Target: target, Command: []string{"./migrate"}}
}

func (f *fixture) migrate(context.Context) error {
	f.runs++
	return os.WriteFile(f.path(target), f.after, 0o640)
}

func (f *fixture) apply() (sealed.Change, error) { return f.applyWith(f.migrate) }

func (f *fixture) applyWith(change func(context.Context) error) (sealed.Change, error) {
	return sealed.Apply(f.Context(), f.repo, request(), change)
}

func (f *fixture) rollback() (sealed.Change, error) {
	return sealed.Rollback(f.Context(), f.repo, name)
}
func (f *fixture) complete() (sealed.Change, error) {
	return sealed.Complete(f.Context(), f.repo, name)
}
func (f *fixture) lookup() (sealed.Change, error) { return sealed.Lookup(f.Context(), f.repo, name) }

func (f *fixture) verify() (sealed.Change, error) {
	report, err := sealed.Verify(f.Context(), f.repo, name)
	return report.Change, err
}

// layout returns the mode of each entry of the evidence.
func (f *fixture) layout() map[string]string {
	f.Helper()
	modes := map[string]string{}
	err := fs.WalkDir(os.DirFS(f.evidence("")), ".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			modes[path] = fmt.Sprintf("%o", f.stat(f.evidence(path)).Mode().Perm())
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		f.ok(err)
	}
	return modes
}

// rests checks that the change is sealed in a state, with exactly its layout.
func (f *fixture) rests(state sealed.State) {
	f.Helper()
	if c := f.succeeds(f.verify()); c.State != state || !c.Sealed || c.Torn || c.Active {
		f.Fatalf("the change is %+v, want it at rest and %s", c, state)
	}
	want := map[string]string{".": "500", "backup": "500", "rollback-work": "500", "intent.json": "400", "receipt.json": "400"}
	switch state {
	case sealed.Applied:
		want["backup/before"], want["rollback-work"] = "400", "700"
		f.holds(f.evidence("backup/before"), f.before)
	case sealed.RolledBack:
		want["rollback-work/receipt.json"] = "400"
		f.holds(target, f.before)
	}
	if runtime.GOOS == "windows" {
		for path, mode := range want {
			want[path] = map[string]string{"400": "444", "500": "777", "700": "777"}[mode]
		}
	}
	if diff := cmp.Diff(want, f.layout()); diff != "" {
		f.Fatalf("layout (-want +got):\n%s", diff)
	}
}

func unixOnly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix modes, links or sparse files")
	}
}
