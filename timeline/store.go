package timeline

import (
	"context"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/store"
)

type (
	// A Store is where a workspace's checkpoints are.
	Store = engine.Location
	// A StoreKind is [InHome] or [InGit].
	StoreKind = store.Kind
	// A Workspace is one whose store is in the home.
	Workspace = engine.Kept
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

// Workspaces lists what the home holds.
func Workspaces(ctx context.Context) ([]Workspace, error) { return engine.ListHome(ctx) }

// FindWorkspace returns the one of [Workspaces] that has that id, or that folder.
func FindWorkspace(ctx context.Context, name string) (Workspace, error) {
	return engine.FindInHome(ctx, name)
}

// DropWorkspace removes, for good, the checkpoints of the workspace that
// [FindWorkspace] finds. Its folder is not touched.
func DropWorkspace(ctx context.Context, name string) (Workspace, error) {
	return engine.DropFromHome(ctx, name)
}
