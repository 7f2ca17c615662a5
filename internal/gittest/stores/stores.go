// Package stores finds a workspace's store, for tests that run on both kinds.
package stores

import (
	"testing"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/store"
)

func locate(t testing.TB, dir string) (at engine.Location, state string) {
	t.Helper()
	w, err := engine.Open(t.Context(), dir, engine.Options{MustExist: true}, engine.Placing{})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	at, err = w.Location(t.Context())
	if err != nil || at.Path == "" {
		t.Fatalf("%s has no store: %v", dir, err)
	}
	folder, err := w.Folder(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return at, folder.Root()
}

// Git returns the git folder that holds the checkpoints of the workspace at dir.
// Git can be run in it.
func Git(t testing.TB, dir string) string {
	t.Helper()
	at, _ := locate(t, dir)
	return at.Path
}

// State returns the workspace's state folder, which has its ledger.
func State(t testing.TB, dir string) string {
	t.Helper()
	_, state := locate(t, dir)
	return state
}

// InHome reports whether the workspace's store is in the home.
func InHome(t testing.TB, dir string) bool {
	t.Helper()
	at, _ := locate(t, dir)
	return at.Kind == store.Home
}
