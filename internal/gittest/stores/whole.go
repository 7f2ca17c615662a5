package stores

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/home"
)

// entry returns the home, the folder as the home knows it, and its store or nil.
func entry(t testing.TB, dir string) (*home.Home, string, *home.Entry) {
	t.Helper()
	h, homeErr := home.Open(context.Background()) // the test's own has ended by its cleanups
	folder, err := fsguard.RealPath(dir)
	if err := errors.Join(homeErr, err); err != nil {
		t.Fatal(err)
	}
	e, err := h.Find(folder)
	if err != nil {
		t.Fatal(err)
	}
	return h, folder, e
}

// Repo is [gittest.Repo], and the test ends with [Fsck] as well.
func Repo(t testing.TB, files gittest.Tree) string {
	t.Helper()
	dir := gittest.Repo(t, files)
	t.Cleanup(func() { Fsck(t, dir) })
	return dir
}

// Fsck fails the test unless git finds sound the store, if any, that the home has
// for a main worktree or plain folder.
func Fsck(t testing.TB, dir string) {
	t.Helper()
	if _, _, e := entry(t, dir); e != nil {
		gittest.Fsck(t, e.Dir.Root())
	}
}

// Copy gives a copy of a workspace the checkpoints of its original, as copying
// .git does. They last until the test ends.
func Copy(t testing.TB, original, copied string) {
	t.Helper()
	_, _, e := entry(t, original)
	if e == nil {
		return
	}
	h, folder, _ := entry(t, copied)
	err := h.Replace(t.Context(), folder, func(to *fsguard.Store) error {
		t.Cleanup(func() { _ = os.RemoveAll(to.Root()) })
		return os.CopyFS(to.Root(), os.DirFS(e.Dir.Root()))
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Read returns the files of a main worktree's .git and, under "home/", those of
// its store in the home.
func Read(t testing.TB, dir string) gittest.Tree {
	t.Helper()
	files := gittest.Read(t, filepath.Join(dir, ".git"))
	if _, _, e := entry(t, dir); e != nil {
		for name, content := range gittest.Read(t, e.Dir.Root()) {
			files["home/"+name] = content
		}
	}
	return files
}
