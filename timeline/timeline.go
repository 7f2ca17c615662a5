// Package timeline checkpoints a workspace around every step of an agent or a
// script, and gives back any earlier state. It is the one package that most
// programs need.
//
// A workspace is a folder, with git or without. A run is one agent's or
// person's line of work in it, and a [Timeline] acts for one run. A step is one
// change: [Timeline.Step] makes a checkpoint, calls a function, and makes
// another. A checkpoint is a commit on no branch, so the owner's git sees
// nothing of it. Private files (those with a secret, large ones, and what git
// ignores) are part of it too, but lie encrypted in the vault. What it does not
// save, such as a build's output, it lists, with the reason.
//
// Travel brings files back. [Timeline.Undo] reverses the run's latest step that
// changed something, and leaves everyone else's edits alone; [Timeline.Rewind]
// returns the whole workspace to a checkpoint. Each first saves the present,
// writes nothing if there is any conflict, and is itself a step: history only
// grows. [Timeline.Preview] says what one would do.
//
// Whatever a call acknowledges is on disk. After a crash, the next call that
// writes settles what was left and tells [Options.Recovered].
//
// Errors match the Err constants under [errors.Is]. A refused restore also
// matches [*ConflictError] under [errors.As]. A Timeline is safe for concurrent
// use, also beside other processes and git.
package timeline

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
)

// Names from the packages below, so that one import is enough.
type (
	// An Address is a "/"-separated path relative to [Timeline.Root].
	Address = fsguard.Address
	// A Checkpoint is a saved state of the workspace's files.
	Checkpoint = repo.Checkpoint
	// Limits override the settings in git config.
	Limits = repo.Limits
	// Progress is how far a capture has come.
	Progress = stage.Progress
	// Provenance says whose work a checkpoint is.
	Provenance = repo.Provenance
	// A ConflictError carries the conflicts that stopped a restore.
	ConflictError = restore.ConflictError
)

// The errors that a harness most often acts on; package errs has them all.
const (
	ErrConflict = errs.Conflict
	ErrNotFound = errs.NotFound
	ErrDenied   = errs.Denied
	ErrBusy     = errs.Busy
)

// LastActive, as the name of a run, is the run that last changed something. Until
// one has, it is that of the last checkpoint, or "main".
const LastActive = "@"

// Options configure a [Timeline]. The zero value is ready to use.
type Options struct {
	// Run is 1 to 64 of a-z 0-9 . _ -, or [LastActive]. The default is "main".
	Run string
	// Actor, Model, Effort and Predecessor are recorded with each checkpoint.
	Actor, Model, Effort, Predecessor string
	// Strict refuses a whole capture for a new secret or link, instead of
	// leaving out the one and storing the other.
	Strict bool
	// MustExist fails with [ErrNotFound] in a plain folder that has no store yet.
	MustExist bool
	// Authorize, if set, is asked before each restore and fork, also a resumed
	// one. An error from it denies the action. No lock is held meanwhile.
	Authorize func(context.Context, Action) error
	// Recovered, if set, is told in a sentence what was done about a crash. Like
	// Progress, it must not call the timeline.
	Recovered func(what string)
	// Notice is likewise told what is saved otherwise than one would expect, as when
	// the home cannot be written. The default is Recovered.
	Notice func(what string)
	// Progress, if set, is called as a capture reads files.
	Progress func(Progress)
	// Clock is the time of checkpoints and leases. The default is time.Now.
	Clock  func() time.Time
	Limits Limits
	// Rules are more kinds of secret to keep out.
	Rules []scan.Rule
}

func (o Options) engine() engine.Options {
	return engine.Options{Lenient: !o.Strict, MustExist: o.MustExist, Clock: o.Clock, Limits: o.Limits, Rules: o.Rules}
}

// A Timeline is an open workspace, seen from one run.
type Timeline struct {
	*shared
	who Provenance
}

// shared is common to the views of all runs.
type shared struct {
	workspace *engine.Workspace
	opts      Options

	mu     sync.Mutex
	leases map[string]*fsguard.Lock // of the steps that this process holds open
	tried  map[string]bool          // the dead travels that it has tried to finish
}

// Open opens the workspace that dir is in, looking upward as git does. A plain
// folder stays one. The checkpoints go in the user's home; see [Timeline.Store].
// They outlive the folder there, so dir may have been deleted: to every call it
// is then empty, and a travel that brings files back makes it again.
func Open(ctx context.Context, dir string, opts Options) (*Timeline, error) {
	who := Provenance{Run: opts.Run, Actor: opts.Actor, Model: opts.Model, Effort: opts.Effort, Predecessor: opts.Predecessor}
	if who.Run != "" && who.Run != LastActive {
		if err := repo.CheckRun(who.Run); err != nil {
			return nil, err
		}
	}
	if opts.Notice == nil {
		opts.Notice = opts.Recovered
	}
	w, err := engine.Open(ctx, dir, opts.engine(), engine.Placing{Say: opts.Notice})
	if err != nil {
		return nil, err
	}
	return &Timeline{&shared{workspace: w, opts: opts, leases: map[string]*fsguard.Lock{}, tried: map[string]bool{}}, who}, nil
}

// As returns the same workspace seen from another run or actor. Closing either
// closes both.
func (t *Timeline) As(who Provenance) *Timeline { return &Timeline{t.shared, who} }

// Root returns the workspace's folder, which may lie above the one opened.
func (t *Timeline) Root() string { return t.workspace.Root() }

// Repo returns the repository beneath the timeline, for packages restore and sealed.
func (t *Timeline) Repo() *repo.Repo { return (*repo.Repo)(t.workspace) }

// Close releases the workspace. A step that this process still holds open is
// closed as interrupted by the next writer.
func (t *Timeline) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var err error
	for _, lease := range t.leases {
		err = errors.Join(err, lease.Unlock())
	}
	clear(t.leases)
	return errors.Join(err, t.workspace.Close())
}

// An op is one call's transaction, for one run.
type op struct {
	*shared
	ctx    context.Context
	tx     *engine.Tx
	who    Provenance
	anyRun bool // the caller named no run, but [LastActive]
}

func (t *Timeline) in(ctx context.Context, f func(*op) error) func(*engine.Tx) error {
	return func(tx *engine.Tx) (err error) {
		o := &op{t.shared, ctx, tx, t.who, t.who.Run == LastActive}
		if o.anyRun {
			o.who.Run, err = o.lastActive()
		}
		o.who.Run = cmp.Or(o.who.Run, repo.DefaultRun)
		if err := cmp.Or(err, repo.CheckRun(o.who.Run)); err != nil {
			return err
		}
		return f(o)
	}
}

// view runs f in a transaction that reads, and repairs nothing.
func view[T any](ctx context.Context, t *Timeline, f func(*op) (T, error)) (result T, err error) {
	err = t.workspace.View(ctx, t.in(ctx, func(o *op) (err error) {
		result, err = f(o)
		return err
	}))
	return result, err
}

// update runs f as the only writer, having settled what a crash left. The
// run's own open steps are left for f to judge; see [op.makeWay].
func update[T any](ctx context.Context, t *Timeline, f func(*op) (T, error)) (result T, err error) {
	for {
		// Update is ordered by itself, but the op works with this context.
		err = fsguard.Ordered(ctx, func(ctx context.Context) error {
			return t.workspace.Update(ctx, t.in(ctx, func(o *op) (err error) {
				if err := o.settle(); err != nil {
					return err
				}
				result, err = f(o)
				return err
			}))
		})
		if half, found := errors.AsType[halfTravel](err); found {
			t.finishTravel(ctx, half.stepRecord)
			continue
		}
		if !errors.Is(err, errHalfMadeFork) {
			break
		}
		if err = t.settleFork(ctx); err != nil {
			break
		}
	}
	if err != nil {
		var none T
		return none, err
	}
	return result, nil
}

func (o *op) request(title string, scope stage.Scope) engine.Request {
	return engine.Request{Provenance: o.who, Title: title, Scope: scope, Progress: o.opts.Progress}
}

// openWorktree opens another worktree of the repository. Git's record of it, and
// not who owns its folder, is the reason to trust it.
func (s *shared) openWorktree(ctx context.Context, root string) (*engine.Workspace, error) {
	checkout, err := owner.Open(ctx, root)
	if err != nil {
		return nil, err
	}
	opts := s.opts.engine()
	opts.Lenient = true
	return engine.OpenOwner(ctx, checkout, opts, engine.Placing{})
}
