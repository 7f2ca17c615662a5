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

// The halves of the home: one has whole stores, and one the vaults of those in git.
const (
	storesHalf = "home/"
	vaultsHalf = "vault/"
)

// entry returns a half of the home, the folder as that knows it, and its entry or nil.
func entry(t testing.TB, half, dir string) (*home.Home, string, *home.Entry) {
	t.Helper()
	h, homeErr := home.Open(context.Background()) // the test's own has ended by its cleanups
	folder, err := fsguard.RealPath(dir)
	if err := errors.Join(homeErr, err); err != nil {
		t.Fatal(err)
	}
	if half == vaultsHalf {
		h = h.Annexes()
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
	if _, _, e := entry(t, storesHalf, dir); e != nil {
		gittest.Fsck(t, e.Dir.Root())
	}
}

// Copy gives a copy of a workspace the checkpoints of its original, as copying
// .git does. They last until the test ends.
func Copy(t testing.TB, original, copied string) {
	t.Helper()
	_, _, e := entry(t, storesHalf, original)
	if e == nil {
		return
	}
	h, folder, _ := entry(t, storesHalf, copied)
	err := h.Replace(t.Context(), folder, func(to *fsguard.Store) error {
		t.Cleanup(func() { _ = os.RemoveAll(to.Root()) })
		return os.CopyFS(to.Root(), os.DirFS(e.Dir.Root()))
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Read returns the files of a main worktree's .git; under "home/", those of its
// store in the home; and under "vault/", what the home keeps for its store in git.
func Read(t testing.TB, dir string) gittest.Tree {
	t.Helper()
	files := gittest.Read(t, filepath.Join(dir, ".git"))
	for _, half := range []string{storesHalf, vaultsHalf} {
		if _, _, e := entry(t, half, dir); e != nil {
			for name, content := range gittest.Read(t, e.Dir.Root()) {
				files[half+name] = content
			}
		}
	}
	return files
}
