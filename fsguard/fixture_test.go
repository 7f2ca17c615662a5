package fsguard_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

// The tests skip what the temporary folder's filesystem cannot do, so they can
// be pointed at another one with TMPDIR.

type (
	tree = gittest.Tree
	stat = fsguard.Stat
)

func TestMain(m *testing.M) { gittest.Main(m) }

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("error is %v, want %v", err, want)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func folder(t testing.TB, files tree) string {
	t.Helper()
	dir := t.TempDir()
	files.Write(t, dir)
	return dir
}

func open(ctx context.Context, t testing.TB, dir string, reserved ...string) *fsguard.Root {
	t.Helper()
	root, err := fsguard.OpenRoot(ctx, dir, reserved...)
	ok(t, err)
	t.Cleanup(func() { ok(t, root.Close()) })
	return root
}

func workspace(t testing.TB, files tree) (*fsguard.Root, *fsguard.Batch) {
	t.Helper()
	root := open(t.Context(), t, folder(t, files))
	batch := root.NewBatch()
	t.Cleanup(batch.Abort)
	return root, batch
}

func look(t testing.TB, root *fsguard.Root, a fsguard.Address) stat {
	t.Helper()
	st, err := root.Lstat(a)
	ok(t, err)
	return st
}

func write(b *fsguard.Batch, a fsguard.Address, content string, was stat) error {
	return b.Write(a, strings.NewReader(content), 0o644, was)
}

// everyWrite tries each way of changing a, and returns the errors by method.
func everyWrite(root *fsguard.Root, a fsguard.Address, was stat) map[string]error {
	b := root.NewBatch()
	defer b.Abort()
	_, removeFolder := b.RemoveFolder(a)
	h, inPlace := root.OpenInPlace(a)
	if inPlace == nil {
		inPlace = h.Close()
	}
	return map[string]error{
		"Write": write(b, a, "new", was), "Symlink": b.Symlink(a, "x", was), "Chmod": b.Chmod(a, 0o600, was),
		"Remove": b.Remove(a, was), "Mkdir": b.Mkdir(a, 0o755), "RemoveFolder": removeFolder, "OpenInPlace": inPlace,
	}
}

func refused(t *testing.T, results map[string]error, want error) {
	t.Helper()
	for method, err := range results {
		if !errors.Is(err, want) {
			t.Errorf("%s: error is %v, want %v", method, err, want)
		}
	}
}

func needLinks(t *testing.T) {
	t.Helper()
	link := filepath.Join(t.TempDir(), "link")
	_ = os.Symlink("x", link) // Wine reports success and does nothing
	if _, err := os.Readlink(link); err != nil {
		t.Skip("no symbolic links here")
	}
}

func needModes(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	_ = os.Chmod(dir, 0o751)
	if modeOf(t, dir) != 0o751 {
		t.Skip("no permission bits here")
	}
}

func modeOf(t *testing.T, path ...string) fs.FileMode {
	t.Helper()
	info, err := os.Stat(filepath.Join(path...))
	ok(t, err)
	return info.Mode() &^ fs.ModeType
}

var errInjected = faulttest.ErrInjected

// failing returns a context in which operation n fails, and with crash all
// later ones, and a function that tells whether operation n was reached.
func failing(ctx context.Context, n int64, crash bool) (context.Context, func() bool) {
	fault := &faulttest.Fault{At: n, Crash: crash}
	return fault.In(ctx), fault.Reached
}
