// Package repo keeps checkpoints in git.
//
// A checkpoint is a commit of the workspace's files that is on no branch: its
// parent is HEAD, a ref under refs/sprawling/ pins it, and a line in the ledger
// gives it its place in history. Making one never touches HEAD, a branch, the
// index or the config; only the first commit and [Repo.Land] do.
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
	"errors"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/scan"
)

// Options apply to every operation on a [Repo].
type Options struct {
	// Lenient leaves out a file with a new secret and stores new links. Without
	// it the policy is strict: either one refuses the whole capture.
	Lenient bool
	// MustExist fails with errs.NotFound instead of creating a repository.
	MustExist bool
	// Clock is the time of commits and records. The default is time.Now.
	Clock  func() time.Time
	Limits Limits
	// Rules are more kinds of secret to look for.
	Rules []scan.Rule
}

// Limits override the settings in git config. Zero leaves one as it is there.
type Limits struct {
	FileSize         int64 // sprawl.maxFileSize: larger new content is left out
	Paths            int64 // sprawl.maxPaths in one checkpoint
	Depth            int64 // sprawl.maxDepth of folders
	Bytes            int64 // sprawl.maxBytes that checkpoints add to the repository
	Checkpoints      int64 // sprawl.maxCheckpoints
	OpenSteps        int64 // sprawl.maxOpenSteps
	PreviewChanges   int64 // sprawl.maxPreviewChanges listed
	PreviewConflicts int64 // sprawl.maxPreviewConflicts listed
}

func (o Options) internal() workspace.Options {
	return workspace.Options{Now: o.Clock, Limits: workspace.Limits(o.Limits), Rules: o.Rules}
}

// A Repo is an open workspace.
type Repo struct {
	handle
	lenient, created bool
}

type handle = workspace.Handle[workspace.Workspace]

// Open opens the workspace that dir is in, looking upward as git does. Where
// there is none it creates a repository in dir, with no commit. One that is
// there but will not open is an error.
func Open(ctx context.Context, dir string, opts Options) (*Repo, error) {
	git, err := gitdir.Find(ctx, dir)
	create := errors.Is(err, errs.NotFound) && !opts.MustExist
	if create {
		if git, err = gitdir.Plain(ctx, dir); err == nil {
			err = workspace.CheckRoot(git)
		}
		if err == nil {
			git, err = gitdir.Init(ctx, dir)
		}
	}
	if err != nil {
		return nil, err
	}
	ws, err := workspace.Open(ctx, git, opts.internal())
	if err != nil {
		return nil, err
	}
	return &Repo{workspace.Hold(ws), opts.Lenient, create}, nil
}

// OpenFolder is [Open] for reading what may be a plain folder. It creates
// nothing; a folder with no repository has no history and takes no checkpoint.
func OpenFolder(ctx context.Context, dir string, opts Options) (*Repo, error) {
	opts.MustExist = true
	r, err := Open(ctx, dir, opts)
	if !errors.Is(err, errs.NotFound) {
		return r, err
	}
	ws, err := workspace.OpenPlain(ctx, dir, opts.internal())
	if err != nil {
		return nil, err
	}
	return &Repo{handle: workspace.Hold(ws), lenient: opts.Lenient}, nil
}

// Root returns the workspace's folder, to which every address is relative.
func (r *Repo) Root() string { return workspace.Of(r).Path }

// Created reports whether Open made the repository.
func (r *Repo) Created() bool { return r.created }

// Close releases the repository's files.
func (r *Repo) Close() error { return workspace.Of(r).Close() }
