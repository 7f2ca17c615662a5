package plan

import (
	"context"
	"path/filepath"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/repocopy"
	"github.com/sprawlctl/sprawl/stage"
)

// A Folder is the workspace's own, which a plan may have to make or remove. Each
// method returns the root to use from then on.
type Folder interface {
	Path() string
	Copies() repocopy.Copies
	// MainCopies returns the main worktree's latest copies of its .git.
	MainCopies(ctx context.Context) []stage.RepositoryCopy
	// ChangeRepository calls change, which makes or removes its .git.
	ChangeRepository(ctx context.Context, change func() error) (*fsguard.Root, error)
	// MakeFolder does nothing if it is there. With no permissions it gets the usual ones.
	MakeFolder(ctx context.Context, perm uint32) (*fsguard.Root, error)
	// RemoveFolder does nothing unless it is empty.
	RemoveFolder(ctx context.Context) (*fsguard.Root, error)
	// Wrote tells of files that the next capture need not read.
	Wrote(files map[fsguard.Address]stage.Written)
}

// pathOf returns the absolute path of an address, even while the workspace is gone.
func (in *Planner) pathOf(a fsguard.Address) string {
	return filepath.Join(in.Folder.Path(), filepath.FromSlash(string(a)))
}

// checkOwnFolder plans a missing root for the writes that need one.
func (p *Plan) checkOwnFolder() error {
	w, planned := p.writes[""]
	ownGit := p.Store.Owner != nil && p.Dir.Git.Root() == p.Dir.Common.Root()
	switch {
	case !planned && len(p.writes) > 0 && p.Live.Manifest.Missing:
		p.writes[""] = stage.Delta{To: stage.Node{Kind: stage.Folder, Perm: p.move.Target.Manifest.Root}}
	case w.From.Kind == stage.Folder && w.To == stage.Node{Kind: stage.Folder}: // whose permissions are unknown
		delete(p.writes, "")
	case w.To.Kind == stage.Absent && ownGit && !p.ReplacesRepository():
		delete(p.writes, "")
	}
	return nil
}

// Apply writes the plan. The caller must have made the live capture durable,
// since that is what saves the content overwritten.
//
// Every path is checked against that capture before the first is written, and
// again just before its own turn. If Apply fails midway, each file is whole,
// old or new.
func (p *Plan) Apply(ctx context.Context) (err error) {
	if err := p.Err(); err != nil {
		return err
	}
	writes := p.Writes()
	own, planned := p.writes[""]
	if len(writes) > 0 || p.ReplacesRepository() {
		if p.Root, err = p.Folder.MakeFolder(ctx, uint32(own.To.Perm)); err != nil {
			return err
		}
	}
	if own.To.Perm != 0 {
		writes[0].From.Kind = stage.Folder // all that is left to give it is its mode
	} else if planned {
		writes = writes[1:]
	}
	if err := p.mendRepositories(ctx); err != nil {
		return err
	}
	if err := p.applyInside(ctx, writes); err != nil {
		return err
	}
	if err := p.replaceRepositories(ctx, true); err != nil {
		return err
	}
	if planned && own.To.Kind == stage.Absent {
		p.Root, err = p.Folder.RemoveFolder(ctx)
	}
	return err
}
