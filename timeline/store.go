package timeline

import (
	"context"
	"path/filepath"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/stage"
)

type (
	// A Store is where a workspace's checkpoints are.
	Store = engine.Location
	// A StoreKind is [InHome] or [InGit].
	StoreKind = store.Kind
	// A Workspace is one whose store, or else whose vault alone, is in the home.
	Workspace = engine.HomeEntry
)

const (
	// InHome is a bare repository in the user's home, of which git sees nothing.
	InHome = store.Home
	// InGit is the workspace's own repository.
	InGit = store.Git
)

// The states of a [Workspace]'s folder.
const (
	Present     = home.Present
	Hidden      = home.Hidden
	Gone        = home.Gone
	Unreachable = home.Unreachable
)

// Store says where the checkpoints are. A repository has no store until its first.
func (t *Timeline) Store(ctx context.Context) (Store, error) { return t.workspace.Location(ctx) }

// MoveStore moves the checkpoints of every worktree, whole or not at all. Their
// ids stay the same. It is [ErrBusy] while a process holds a step open.
func (t *Timeline) MoveStore(ctx context.Context, to StoreKind) (Store, error) {
	return t.workspace.MoveStore(ctx, to)
}

// HiddenStores lists the stores of this folder, and of those in it, whose place
// another has taken, as when a checkpoint was made while the home was out of reach.
func (t *Timeline) HiddenStores(ctx context.Context) ([]Workspace, error) {
	return t.workspace.Hidden(ctx)
}

// remnantsHidden finds the paths in those stores.
func (t *Timeline) remnantsHidden(ctx context.Context, scope stage.Scope) (found []Remnant, err error) {
	hidden, err := t.HiddenStores(ctx)
	for _, w := range hidden {
		folder, _ := filepath.Rel(t.Root(), w.Folder)
		for _, path := range scope {
			// Another worktree's store has the same paths, and an inner folder's has fewer.
			inner, _ := filepath.Rel(folder, string(path))
			if !filepath.IsLocal(folder) {
				inner = string(path)
			} else if path.Contains(Address(filepath.ToSlash(folder))) {
				inner = ""
			}
			held, err := w.Holds(ctx, Address(filepath.ToSlash(inner)))
			if err != nil {
				return nil, err
			} else if held {
				found = append(found, Remnant{Path: path, Where: "an earlier store of " + w.Folder + " has it", Fix: "run `sprawlctl workspaces drop " + w.ID + "`"})
			}
		}
	}
	return found, err
}

// Workspaces lists what the home holds.
func Workspaces(ctx context.Context) ([]Workspace, error) { return engine.ListHome(ctx) }

// FindWorkspace returns the one of [Workspaces] that has that id, or that folder.
func FindWorkspace(ctx context.Context, name string) (Workspace, error) {
	return engine.FindInHome(ctx, name)
}

// DropWorkspace removes, for good, the checkpoints of the workspace that
// [FindWorkspace] finds. Its folder is not touched, so one whose store is in git loses
// only its private files.
func DropWorkspace(ctx context.Context, name string) (Workspace, error) {
	return engine.DropFromHome(ctx, name)
}
