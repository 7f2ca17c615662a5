// Package engine is one transaction on a workspace: capture its files, store them,
// and record that. It joins an owner, who has the files, to a store, which has
// their history. Its subpackages plan a restore and do upkeep.
package engine

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/internal/watch"
	"github.com/sprawlctl/sprawl/scan"
)

// Options apply to every transaction on a workspace.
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

// A Workspace is the part that outlives a transaction. Whatever the owner can
// change between two calls is read afresh by each. It is safe for concurrent use.
type Workspace struct {
	opts    Options
	root    string
	reopen  func(context.Context) (owner.Owner, error)
	store   *store.Store
	opened  fsguard.Stat // the root folder when it was opened
	created bool
	watcher atomic.Pointer[watch.Watcher] // the one in this process
	closed  atomic.Bool
}

// Open opens the workspace that dir is in, looking upward as git does. Where there
// is no repository it creates one in dir, unless opts forbid that.
func Open(ctx context.Context, dir string, opts Options) (*Workspace, error) {
	o, err := owner.Locate(ctx, dir)
	if err != nil {
		return nil, err
	}
	_, missing := o.Repository()
	switch {
	case missing == nil:
		return OpenOwner(ctx, o, opts)
	case opts.MustExist:
		return nil, missing
	}
	if err := owner.CheckRoot(o); err != nil {
		return nil, err
	}
	if o, err = owner.Init(ctx, dir); err != nil {
		return nil, err
	}
	w, err := OpenOwner(ctx, o, opts)
	if err == nil {
		w.created = true
	}
	return w, err
}

// OpenOwner opens the workspace of an owner that the caller has found.
func OpenOwner(ctx context.Context, o owner.Owner, opts Options) (w *Workspace, err error) {
	if opts.Clock == nil {
		opts.Clock = time.Now
	}
	w = &Workspace{opts: opts, root: o.Root(), reopen: o.Reopen, store: store.Open(o.Dir(), opts.Clock)}
	w.opened, err = fsguard.OpenStore(ctx, w.root).Info(".")
	return w, err
}

// StateFolder returns where an owner's state is, without opening it.
func StateFolder(o owner.Owner) *fsguard.Store { return store.Open(o.Dir(), nil).Folder(o.StateID()) }

// OpenRoot opens an owner's files, with its git folders closed to writes.
func OpenRoot(ctx context.Context, o owner.Owner) (*fsguard.Root, error) {
	return fsguard.OpenRoot(ctx, o.Root(), o.Dir().Git.Root(), o.Dir().Common.Root())
}

// Root returns the workspace's folder.
func (w *Workspace) Root() string { return w.root }

// Created reports whether [Open] made the repository.
func (w *Workspace) Created() bool { return w.created }

// Now returns the time by the workspace's clock.
func (w *Workspace) Now() time.Time { return w.opts.Clock() }

// Verify checks the store. It needs neither a sound HEAD nor a sound ledger.
func (w *Workspace) Verify(ctx context.Context) (*upkeep.Audit, error) {
	if err := w.checkOpen(); err != nil {
		return nil, err
	}
	return upkeep.Verify(ctx, w.store)
}

// Close stops the watcher and releases the store.
func (w *Workspace) Close() (err error) {
	w.closed.Store(true)
	if watcher := w.watcher.Swap(nil); watcher != nil {
		err = watcher.Close()
	}
	return errors.Join(err, w.store.Close())
}

func (w *Workspace) checkOpen() error {
	if w.closed.Load() {
		return errs.New(errs.Invalid, "the workspace %s: %w", w.root, fs.ErrClosed).WithHint("open it again")
	}
	return nil
}
