package timeline

import (
	"context"
	"io/fs"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

type (
	// A Comparison names two states of the workspace.
	Comparison = repo.Comparison
	// A Change is what happened to one file or link.
	Change = repo.Change
	// A Patch is a change with its unified diff.
	Patch = repo.Patch
	// A ChangeKind is that of a [Change], and of one in a travel's preview.
	ChangeKind = stage.ChangeKind
)

// The kinds of change.
const (
	Added       = stage.Added
	Modified    = stage.Modified
	Deleted     = stage.Deleted
	Renamed     = stage.Renamed
	ModeChanged = stage.ModeChanged
)

// Show returns a checkpoint. Here and wherever a state is meant, id is a name or the
// start of one id, and a step stands for the state before it.
func (t *Timeline) Show(ctx context.Context, id string) (*Checkpoint, error) {
	return t.Repo().Show(ctx, id)
}

// Changes lists the files that differ between two states, in byte order.
func (t *Timeline) Changes(ctx context.Context, c Comparison) ([]Change, error) {
	return t.Repo().Changes(ctx, c)
}

// Diff calls each with the patch of every file that [Timeline.Changes] would list.
func (t *Timeline) Diff(ctx context.Context, c Comparison, each func(Patch) error) error {
	return t.Repo().Diff(ctx, c, each)
}

// FS returns what a checkpoint holds, to read until t is closed; see [repo.Repo.FS].
func (t *Timeline) FS(ctx context.Context, id string) (fs.FS, error) { return t.Repo().FS(ctx, id) }

// A Text is a file of a checkpoint, as far as it is safe to show.
type Text = engine.Text

// Text returns a file or a link's target with the discretion of a patch. [Timeline.FS]
// has the exact bytes.
func (t *Timeline) Text(ctx context.Context, id string, path Address) (*Text, error) {
	return view(ctx, t, func(o *op) (*Text, error) { return o.tx.Text(id, path) })
}
