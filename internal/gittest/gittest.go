// Package gittest builds fixtures for tests and runs real git as their oracle.
package gittest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/internal/gittest/sandbox"
)

// homeVariable repeats HOME once [Main] has set it.
const homeVariable = "GITTEST_HOME"

// Main runs a package's tests in a [sandbox] and returns their exit status.
// Every package's TestMain calls it.
func Main(m *testing.M) int {
	home := os.Getenv(homeVariable)
	if home != "" && home == os.Getenv("HOME") {
		return m.Run() // a test has started this process, and chosen its variables
	}
	temp, err := filepath.Abs(os.TempDir())
	if err == nil {
		home, err = os.MkdirTemp(temp, "home")
	}
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(home) }()
	err = errors.Join(sandbox.Enter(home), os.Setenv(homeVariable, home))
	if err != nil {
		panic(err)
	}
	return m.Run()
}

// Try runs git in dir and returns its output without the final newline. The
// test is skipped on a machine with no git.
func Try(t testing.TB, dir string, args ...string) (string, error) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	cmd := exec.Command("git", append([]string{
		"-c", "user.name=Owner", "-c", "user.email=owner@example.com", "-c", "init.defaultBranch=main",
		"-c", "protocol.file.allow=always", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
	}, args...)...)
	cmd.Dir = dir
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("git %s: %w\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// Git is [Try] for a command that must succeed.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	out, err := Try(t, dir, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// Fsck fails the test unless git finds the repository sound.
func Fsck(t testing.TB, dir string) {
	t.Helper()
	Git(t, dir, "fsck", "--strict", "--no-dangling")
}

// Repo returns a new repository with files committed (no commit if there are
// none). The test ends with [Fsck].
func Repo(t testing.TB, files Tree) string {
	t.Helper()
	return repo(t, files, nil)
}

func repo(t testing.TB, files Tree, options []string) string {
	t.Helper()
	dir := t.TempDir()
	Git(t, dir, append([]string{"init", "-q"}, options...)...)
	if len(files) > 0 {
		files.Write(t, dir)
		Git(t, dir, "add", "-A")
		Git(t, dir, "commit", "-qm", "first")
	}
	t.Cleanup(func() { Fsck(t, dir) })
	return dir
}

// A Tree maps slash-separated paths to content. One literal both builds a
// fixture and checks a result. A path ending in "/" is an empty folder, and
// content starting with "-> " is a symlink.
type Tree map[string]string

// Write creates or overwrites the tree's paths under dir.
func (tree Tree) Write(t testing.TB, dir string) {
	t.Helper()
	for name, content := range tree {
		path := filepath.Join(dir, filepath.FromSlash(name))
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		target, link := strings.CutPrefix(content, "-> ")
		switch {
		case err != nil:
		case strings.HasSuffix(name, "/"):
			err = os.MkdirAll(path, 0o755)
		case link:
			_ = os.Remove(path)
			Symlink(t, target, path)
		default:
			err = os.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// NeedUnix skips the test on Windows, which lacks what is named.
func NeedUnix(t testing.TB, what string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skipf("needs %s", what)
	}
}

// Symlink makes a symbolic link. The test is skipped on a Windows that makes
// none, which Wine does while reporting success.
func Symlink(t testing.TB, target, path string) {
	t.Helper()
	err := os.Symlink(target, path)
	if _, unmade := os.Readlink(path); unmade != nil && runtime.GOOS == "windows" {
		t.Skip("symbolic links cannot be made here")
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Check fails the test unless dir holds exactly the tree.
func (tree Tree) Check(t testing.TB, dir string) {
	t.Helper()
	if diff := cmp.Diff(tree, Read(t, dir)); diff != "" {
		t.Fatalf("files differ (-want +got):\n%s", diff)
	}
}

// Read returns what lies under dir, apart from any .git.
func Read(t testing.TB, dir string) Tree {
	t.Helper()
	tree := Tree{}
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		name := filepath.ToSlash(path[len(dir)+1:])
		delete(tree, name[:strings.LastIndexByte(name, '/')+1])
		switch {
		case d.Name() == ".git" && d.IsDir():
			return filepath.SkipDir
		case d.Name() == ".git":
		case d.IsDir():
			tree[name+"/"] = ""
		case d.Type()&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(path)
			tree[name] = "-> " + filepath.ToSlash(target)
		case d.Type().IsRegular():
			var content []byte
			content, err = os.ReadFile(path)
			tree[name] = string(content)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}
