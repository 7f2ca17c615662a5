package owner

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

var git = gittest.Git

// must is for setup that cannot fail unless the test is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantCode(t testing.TB, err error, code errs.Code) {
	t.Helper()
	if err == nil || errs.CodeOf(err) != code {
		t.Fatalf("got %v (%s), want %s", err, errs.CodeOf(err), code)
	}
}

func opened(t testing.TB, root string) *Checkout {
	t.Helper()
	d, err := Open(t.Context(), root)
	check(t, err)
	return d
}

// folder returns an empty folder whose path holds no link.
func folder(t testing.TB) string { return must(filepath.EvalSymlinks(t.TempDir())) }

// history returns a repository with two commits, oldest first.
func history(t testing.TB) (root string, first, second plumbing.Hash) {
	t.Helper()
	return twoCommits(t, gittest.Repo(t, historyFiles))
}

// tableHistory is history with the refs in a reftable.
func tableHistory(t testing.TB) (root string, first, second plumbing.Hash) {
	t.Helper()
	return twoCommits(t, gittest.Reftable(t, historyFiles))
}

type historyMaker func(testing.TB) (root string, first, second plumbing.Hash)

// inEachFormat runs test on each of git's formats for refs.
func inEachFormat(t *testing.T, test func(*testing.T, historyMaker)) {
	t.Run("files", func(t *testing.T) { test(t, history) })
	t.Run("reftable", func(t *testing.T) { test(t, tableHistory) })
}

var historyFiles = gittest.Tree{"a": "1\n", "in/b": "2\n", "out/c": "3\n"}

func twoCommits(t testing.TB, repo string) (root string, first, second plumbing.Hash) {
	t.Helper()
	root = must(filepath.EvalSymlinks(repo))
	check(t, os.RemoveAll(filepath.Join(root, ".git", "hooks"))) // samples, slow to copy
	git(t, root, "commit", "-qm", "second", "--allow-empty")
	return root, revision(t, root, "HEAD^"), revision(t, root, "HEAD")
}

func revision(t testing.TB, root, name string) plumbing.Hash {
	t.Helper()
	return plumbing.NewHash(git(t, root, "rev-parse", name))
}

// gitWith runs git on NUL-separated input and splits its output likewise.
func gitWith(t testing.TB, root string, input []string, args ...string) []string {
	t.Helper()
	cmd := exec.Command("git", args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = root, strings.NewReader(strings.Join(input, "\x00")+"\x00"), &stderr
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
		t.Fatalf("git %v: %v\n%s", args, err, &stderr)
	}
	fields := strings.Split(string(out), "\x00")
	return fields[:len(fields)-1]
}

// leftovers lists the locks and drafts in root's repository.
func leftovers(t testing.TB, root string) (names []string) {
	t.Helper()
	check(t, filepath.WalkDir(filepath.Join(root, ".git"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, lockSuffix) || filepath.Base(filepath.Dir(path)) == "drafts" {
			names = append(names, filepath.ToSlash(path[len(root)+1:]))
		}
		return err
	}))
	return names
}

func needUnix(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs links, modes or odd names")
	}
}

type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) pick(from ...string) string { return from[d.IntN(len(from))] }

// some joins up to most results of part, and at least one.
func (d dice) some(most int, separator string, part func() string) string {
	parts := make([]string, 1+d.IntN(most))
	for i := range parts {
		parts[i] = part()
	}
	return strings.Join(parts, separator)
}

// saved returns text as some editor would save it.
func (d dice) saved(text string) string {
	return d.pick("", "", byteOrderMark) + strings.ReplaceAll(text+d.pick("", "\n"), "\n", d.pick("\n", "\n", "\r\n"))
}
