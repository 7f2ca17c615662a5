// Package workspace holds the open parts of one workspace (its root, git
// folder, objects, ledger and settings) and the lock under which they change.
// The public packages above it share them through a [Handle].
package workspace

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/watch"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
)

// Options are what a caller decides for every operation on a workspace.
type Options struct {
	Now    func() time.Time // nil is time.Now
	Limits Limits           // a zero field leaves the decision to git config
	Rules  []scan.Rule
}

// A Workspace is the part that outlives an operation. Whatever the owner can
// change between two calls is read afresh by each [Session].
type Workspace struct {
	Options
	Path    string
	Objects *pack.Store
	CAS     *ledger.CAS
	// Watcher is the watcher that runs in this process, if any.
	Watcher atomic.Pointer[watch.Watcher]

	ledger *ledger.Ledger
	opened fsguard.Stat // the root folder when it was opened
	plain  bool         // there is no repository
	closed atomic.Bool
}

// Open opens the workspace of a repository.
func Open(ctx context.Context, git *gitdir.Dir, opts Options) (*Workspace, error) {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	opened, err := fsguard.OpenStore(ctx, git.Root).Info(".")
	if err != nil {
		return nil, err
	}
	return &Workspace{
		Options: opts,
		Path:    git.Root,
		Objects: pack.Open(git.Objects, git.Shared),
		CAS:     ledger.OpenCAS(git.State),
		ledger:  ledger.Open(git.State),
		opened:  opened,
	}, nil
}

// OpenPlain opens a folder that has no repository, for reading only. It looks
// like a repository with no commit, index or history.
func OpenPlain(ctx context.Context, path string, opts Options) (*Workspace, error) {
	git, err := gitdir.Plain(ctx, path)
	if err != nil {
		return nil, err
	}
	w, err := Open(ctx, git, opts)
	if err == nil {
		w.plain = true
	}
	return w, err
}

// Plain reports whether the folder has no repository.
func (w *Workspace) Plain() bool { return w.plain }

// Close stops the watcher and releases the object store.
func (w *Workspace) Close() error {
	w.closed.Store(true)
	var err error
	if watcher := w.Watcher.Swap(nil); watcher != nil {
		err = watcher.Close()
	}
	return errors.Join(err, w.Objects.Close())
}

func (w *Workspace) checkOpen() error {
	if w.closed.Load() {
		return errs.New(errs.Invalid, "the workspace %s: %w", w.Path, fs.ErrClosed).WithHint("open it again")
	}
	return nil
}

// A Handle, embedded in a public type under an unexported alias, lets sibling
// packages reach what the type wraps while its API names nothing internal.
type Handle[T any] struct{ held *T }

// Holder is any type that embeds a [Handle].
type Holder[T any] interface{ handle() *T }

// Hold wraps v.
func Hold[T any](v *T) Handle[T] { return Handle[T]{v} }

func (h Handle[T]) handle() *T { return h.held } //nolint:unused // called through Holder

// Of returns the workspace behind a public handle.
func Of(h Holder[Workspace]) *Workspace { return h.handle() }

// SessionOf returns the session behind a public transaction.
func SessionOf(h Holder[Session]) *Session { return h.handle() }
