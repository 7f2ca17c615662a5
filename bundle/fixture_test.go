package bundle

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
)

func TestMain(m *testing.M) { gittest.Main(m) }

type tree = gittest.Tree

var git = gittest.Git

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func unixOnly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a Unix filesystem")
	}
}

func secret() string { return "token = ghp_" + "q7Zr2LmX9vKd4TbW8nYc" + "3HfJ6sPa1GeU5oRi\n" }

// workspace opens dir as the command line does, with either kind of store.
func workspace(t testing.TB, dir string) *repo.Repo {
	t.Helper()
	w, err := engine.Open(t.Context(), dir, engine.Options{Lenient: true}, engine.Placing{})
	must(t, err)
	return (*repo.Repo)(w)
}

func checkpoint(t testing.TB, dir string) *repo.Checkpoint {
	t.Helper()
	r := workspace(t, dir)
	defer r.Close()
	c, err := r.WavePre(t.Context(), repo.Request{})
	must(t, err)
	return c
}

// small returns a workspace whose bundle has every kind of file.
func small(t testing.TB) string {
	dir := gittest.Repo(t, tree{"a.txt": "first\n", "src/b.txt": "second\n"})
	tree{"new.txt": "not committed\n"}.Write(t, dir)
	checkpoint(t, dir)
	return dir
}

func export(t testing.TB, dir string, opts ExportOptions) (string, *Manifest) {
	t.Helper()
	dest := filepath.Join(t.TempDir(), "bundle")
	m, err := Export(t.Context(), dir, dest, opts)
	must(t, err)
	return dest, m
}

func restore(t testing.TB, bundle string) string {
	t.Helper()
	_, err := Verify(t.Context(), bundle, VerifyOptions{})
	must(t, err)
	dest := filepath.Join(t.TempDir(), "restored")
	_, err = Restore(t.Context(), bundle, dest, RestoreOptions{})
	must(t, err)
	same(t, "beside the destination", []string{"restored"}, names(t, filepath.Dir(dest)))
	return dest
}

// roundTrip moves a repository, and checks that git sees no difference.
func roundTrip(t *testing.T, dir string) string {
	t.Helper()
	bundle, _ := export(t, dir, ExportOptions{})
	dest := restore(t, bundle)
	sameRepository(t, dir, dest)
	return dest
}

func sameRepository(t *testing.T, dir, dest string) {
	t.Helper()
	gittest.Read(t, dir).Check(t, dest)
	same(t, "modes", modes(t, dir), modes(t, dest))
	gittest.Fsck(t, dest)
	gittest.Fsck(t, stores.Git(t, dest))
	if stores.InHome(t, dest) {
		same(t, "objects that git has no use for", "", git(t, dest, "fsck", "--unreachable", "--no-progress", "--no-reflogs"))
		if slices.Contains(names(t, filepath.Join(dest, ".git")), "sprawling") {
			t.Error("the repository has a state folder")
		}
	}
	for _, args := range [][]string{
		{"for-each-ref", "--format=%(refname) %(objectname) %(*objectname) %(symref)"},
		{"rev-list", "--exclude=" + history.KeptPins + "*", "--all", "--objects", "--no-object-names"},
		{"status", "--porcelain", "--branch", "--no-ahead-behind"},
		{"ls-files", "-t", "--stage"},
	} {
		want := travelling(git(t, dir, args...))
		if branch, rest, _ := strings.Cut(want, "..."); args[0] == "status" && rest != "" { // the upstream is config
			_, rest, more := strings.Cut(rest, "\n")
			if want = branch; more {
				want += "\n" + rest
			}
		}
		same(t, "git "+args[0], want, travelling(git(t, dest, args...)))
	}
}

// travelling is a list of refs, less those that keep what the owner has dropped.
func travelling(refs string) string {
	lines := slices.DeleteFunc(strings.Split(refs, "\n"), func(line string) bool { return strings.Contains(line, history.KeptPins) })
	return strings.Join(lines, "\n")
}

func modes(t testing.TB, dir string) map[string]fs.FileMode {
	t.Helper()
	found := map[string]fs.FileMode{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		switch {
		case err != nil || path == dir:
		case info.Name() != ".git":
			found[path[len(dir):]] = info.Mode()
		case info.IsDir():
			return filepath.SkipDir
		}
		return err
	}))
	return found
}

func names(t testing.TB, dir string) (list []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, e := range entries {
		list = append(list, e.Name())
	}
	return list
}

func clone(t testing.TB, dir string) string {
	t.Helper()
	dest := filepath.Join(t.TempDir(), "copy")
	must(t, os.CopyFS(dest, os.DirFS(dir)))
	return dest
}

func edit(t testing.TB, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(data), 0o644))
}

// reseal changes a manifest as its author could, so that its digest holds.
func reseal(t testing.TB, bundle string, change func(*Manifest)) {
	t.Helper()
	m, err := ReadManifest(t.Context(), bundle)
	must(t, err)
	change(m)
	data, err := m.encode()
	must(t, err)
	tree{"MANIFEST.json": string(data)}.Write(t, bundle)
}

func fails(t testing.TB, err error, code errs.Code, naming string) {
	t.Helper()
	if err == nil || errs.CodeOf(err) != code || !strings.Contains(filepath.ToSlash(err.Error()), naming) || errs.HintOf(err) == "" {
		t.Fatalf("got %s %v (hint %q), want %s naming %q with a hint", errs.CodeOf(err), err, errs.HintOf(err), code, naming)
	}
}

// refused checks that neither Verify nor Restore accepts the bundle, and that
// nothing is left at or beside the destination.
func refused(t testing.TB, bundle string, code errs.Code, naming string) {
	t.Helper()
	_, err := Verify(t.Context(), bundle, VerifyOptions{})
	fails(t, err, code, naming)
	parent := t.TempDir()
	_, err = Restore(t.Context(), bundle, filepath.Join(parent, "dest"), RestoreOptions{})
	fails(t, err, code, naming)
	same(t, "left behind", nil, names(t, parent))
}
