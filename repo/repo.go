// Package repo keeps checkpoints in git.
//
// A checkpoint is a commit of the workspace's files that is on no branch: its
// parent is HEAD, a ref under refs/sprawling/ pins it, and a line in the ledger
// gives it its place in history. Making one never touches HEAD, a branch, the
// index or the config; only the first commit and [Repo.Land] do.
//
// [Open] has the strict policy: a new secret refuses a checkpoint, and ignored and
// large files are left out. Package timeline saves all three in an encrypted vault.
//
// A wave of work is bracketed by [Repo.WavePre], which saves the files, and
// [Repo.WavePost], which says which of them are gone and how to get them back.
// Package timeline builds steps, undo and rewind on this one, and is the better
// start for most programs.
//
// A Repo is safe for concurrent use, also beside other processes and git.
package repo

import (
	"context"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/store"
)

// A Repo is an open workspace.
type Repo engine.Workspace

type (
	// Options apply to every operation on a [Repo].
	Options = engine.Options
	// Limits override the settings in git config. Zero leaves one as it is there.
	Limits = engine.Limits
	// Provenance says whose work a commit is. It becomes the commit's trailers.
	Provenance = engine.Provenance
)

// DefaultRun is the run of work that names none.
const DefaultRun = history.DefaultRun

// CheckRun reports whether name can be that of a run.
func CheckRun(name string) error { return engine.CheckRun(name) }

// Short abbreviates an id for people.
func Short(id string) string { return history.Short(id) }

var inGit = engine.Placing{Default: store.Git}

// Open opens the workspace that dir is in, looking upward as git does. Where
// there is none it creates a repository in dir, with no commit. One that is
// there but will not open is an error. The checkpoints go in that repository,
// unless the workspace has a store in the home or sprawl.store asks for one.
func Open(ctx context.Context, dir string, opts Options) (*Repo, error) {
	w, err := engine.Open(ctx, dir, opts, inGit)
	return (*Repo)(w), err
}

// OpenFolder is [Open] for reading what may be a plain folder. It creates
// nothing.
func OpenFolder(ctx context.Context, dir string, opts Options) (*Repo, error) {
	o, err := engine.Locate(ctx, dir)
	if err != nil {
		return nil, err
	}
	w, err := engine.OpenOwner(ctx, o, opts, inGit)
	return (*Repo)(w), err
}

func (r *Repo) workspace() *engine.Workspace { return (*engine.Workspace)(r) }

// Root returns the workspace's folder, to which every address is relative.
func (r *Repo) Root() string { return r.workspace().Root() }

// Created reports whether Open made the repository, or a plain folder's store.
func (r *Repo) Created() bool { return r.workspace().Created() }

// Close releases the repository's files.
func (r *Repo) Close() error { return r.workspace().Close() }
