// Package engine is one transaction on a workspace: capture its files, store them,
// and record that. It joins an owner, who has the files, to a store, which has
// their history. Its subpackages plan a restore and do upkeep.
//
// No call replays history: the ledger indexes its records by key, and the undo and
// redo stacks are lists linked through step records.
//
// # Two repositories
//
// A reader sees both a home store and its owner's repository, as git reads
// alternates. A writer mirrors all the owner's objects when HEAD, the index or the
// packs have changed. That costs a link for each new file, and a walk only when git
// has pruned something. Before writing a ref or index, it gives the owner the objects
// that it lacks, as one pack. The store of a SHA-256 repository is SHA-1, mirrors
// nothing, and its checkpoints have no parent.
//
// # Capture
//
// Where nothing is left out, converted or nested, a checkpoint's tree is that of
// "git add -A && git write-tree". A skip-worktree flag counts only for a file that
// a sparse checkout leaves off the disk, which is kept as the index has it. Under
// core.symlinks=false, a plain file that the index has as a link is stored as one.
// Each file is saved once, under the name that its folder lists: composed (NFC) in a
// plain folder or under core.precomposeUnicode, if the filesystem finds it so too.
//
// The stat cache has a record for each folder, and describes exactly the previous
// checkpoint. A walk brings the records up to date, and the tree and the manifest
// are derived from them alone. A scope or a watcher only narrows the walk.
//
//   - A file is read only if its size, times, inode or mode differs. A folder is
//     listed only if its stamp does, where the filesystem is known or seen to move it.
//   - A stamp is not trusted within one tick of the filesystem's clock, nor while the
//     file is open for writing, since a write through a mapping need not move it.
//     Where Linux will not say, it is trusted after two minutes.
//   - A power cut can keep a new stamp and lose the bytes, so after a restart files
//     changed within five minutes of the last walk are read again.
//   - A file that matches a settled entry of git's index is not read, if HEAD has that
//     blob at the file's size and no filter, encoding or ident may apply.
//   - Records have fingerprints of the ignore rules and the index, so neither is parsed
//     while it is unchanged. A changed index is searched in place.
//   - A walk that has read a twentieth of sprawl.maxPaths counts the rest by name
//     first, so that a refusal is quick.
//   - An object is reused only if HEAD or a pinned checkpoint holds it, since git gc
//     may be about to prune any other.
//
// Reading, hashing, scanning and deflating run on every core, into one pack. Then:
//
//  1. The pack (under a .keep), the manifest and the pin's temporary are synced together.
//  2. The pin is renamed into place and its folder synced, and the .keep goes.
//  3. The ledger's records are appended and synced. Now the call succeeds.
//
// On macOS a full flush takes 5 to 30 ms, so these rounds end in barriers
// (F_BARRIERFSYNC). The drive is flushed before the call succeeds, and before another
// is written to. A checkpoint takes at most 2 flushes and a travel 5, but the
// checkpoint that makes a git store's vault on another drive takes 4.
//
// # The owner's index
//
// An installed index gets the time of its newest entry, so git's racy-timestamp rule
// still holds. A landing installs it before moving the branch: a crash then leaves
// the work staged, where the other order would leave an index that undoes the commit.
package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
	"github.com/sprawlctl/sprawl/internal/home"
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
	// MustExist fails with errs.NotFound in a folder that has neither a
	// repository nor a store, instead of creating one.
	MustExist bool
	// Clock is the time of commits and records. The default is time.Now.
	Clock  func() time.Time
	Limits Limits
	// Rules are more kinds of secret to look for.
	Rules []scan.Rule
}

// A Workspace is the part that outlives a transaction. Whatever the owner can
// change between two calls is read afresh by each, the place of the store too. It
// is safe for concurrent use.
type Workspace struct {
	opts    Options
	placing Placing
	root    string
	reopen  func(context.Context) (owner.Owner, error)
	created atomic.Bool
	watcher atomic.Pointer[watch.Watcher] // the one in this process
	closed  atomic.Bool

	mu     sync.Mutex
	stores map[storeKey]*store.Store
	served served
}

// Open opens the workspace that [Locate] finds, or that dir was deleted from. Unless
// opts forbid it, a plain folder is given a store, or a repository if that is where the
// store is to be.
func Open(ctx context.Context, dir string, opts Options, placing Placing) (*Workspace, error) {
	o, err := Locate(ctx, dir)
	if errors.Is(err, errs.NotFound) {
		if w := openAround(ctx, dir, opts, placing); w != nil {
			return w, nil
		}
	}
	if err != nil {
		return nil, err
	}
	w, err := OpenOwner(ctx, o, opts, placing)
	if err != nil {
		return nil, err
	}
	switch checkout, plain := o.Repository(); {
	case o.Gone():
		err = w.checkGone(ctx, o)
	case plain != nil:
		err = w.startPlain(ctx, o)
	default:
		err = checkout.CheckOriginal()
	}
	if err != nil {
		return nil, err
	}
	at, err := w.find(ctx, o)
	if err == nil { // else it is for whoever needs the store to say
		w.serve(o, w.served.folder, at)
	}
	return w, nil
}

func (w *Workspace) startPlain(ctx context.Context, o owner.Owner) error {
	at, err := w.find(ctx, o)
	switch {
	case err != nil, at.exists && (w.opts.MustExist || w.placing.Default != store.Git):
		return err
	case w.opts.MustExist:
		return errs.New(errs.NotFound, "no git repository and no checkpoints at %q", w.root).
			WithHint("make one with `sprawlctl checkpoint`; `sprawlctl workspaces` lists the folders that have some; %s", GitStoreHint)
	}
	kind, err := w.placing.kind(o)
	if err := cmp.Or(err, owner.CheckRoot(o)); err != nil {
		return err
	}
	if kind == store.Git || w.placing.Default == store.Git {
		return w.MakeRepository(ctx)
	}
	_, err = w.claim(ctx, o)
	w.created.Store(err == nil)
	if errors.Is(err, home.ErrUnusable) {
		return nil // the first writer says so, unless it makes a repository
	}
	return err
}

// MakeRepository gives a plain folder an empty repository.
func (w *Workspace) MakeRepository(ctx context.Context) error {
	o, err := w.owner(ctx)
	if err != nil {
		return err
	}
	if _, plain := o.Repository(); plain == nil {
		return nil
	}
	if err := cmp.Or(NeedFolder(o), owner.CheckRoot(o)); err != nil {
		return err
	}
	if _, err := owner.Init(ctx, w.root); err != nil {
		return err
	}
	w.created.Store(true)
	return nil
}

// OpenOwner opens the workspace of an owner that the caller has found.
func OpenOwner(ctx context.Context, o owner.Owner, opts Options, placing Placing) (w *Workspace, err error) {
	if opts.Clock == nil {
		opts.Clock = time.Now
	}
	w = &Workspace{opts: opts, placing: placing, root: o.Root(), reopen: o.Reopen, stores: map[storeKey]*store.Store{}}
	w.served.folder, err = fsguard.OpenStore(ctx, w.root).Info(".")
	return w, err
}

// OpenRoot opens an owner's files, with its git folders closed to writes.
func OpenRoot(ctx context.Context, o owner.Owner) (*fsguard.Root, error) {
	if err := NeedFolder(o); err != nil {
		return nil, err
	}
	// A plain folder's names are as they will be once `git init` has set this.
	_, plain := o.Repository()
	precompose, err := o.Dir().Config.Bool("core.precomposeUnicode", plain != nil)
	if err != nil {
		return nil, err
	}
	root, err := fsguard.OpenRoot(ctx, o.Root(), o.Dir().Git.Root(), o.Dir().Common.Root())
	if err == nil && precompose {
		root.Precompose()
	}
	return root, err
}

// Root returns the workspace's folder.
func (w *Workspace) Root() string { return w.root }

// Created reports whether [Open] made the repository, or a plain folder's store.
func (w *Workspace) Created() bool { return w.created.Load() }

// Now returns the time by the workspace's clock.
func (w *Workspace) Now() time.Time { return w.opts.Clock() }

// Verify checks the store. It needs neither a sound HEAD nor a sound ledger.
func (w *Workspace) Verify(ctx context.Context) (*upkeep.Audit, error) {
	o, err := w.owner(ctx)
	if err != nil {
		return nil, err
	}
	at, err := w.find(ctx, o)
	if err != nil {
		return nil, err
	}
	return upkeep.Verify(ctx, at.Alone())
}

// Close stops the watcher and releases the store.
func (w *Workspace) Close() (err error) {
	w.closed.Store(true)
	if watcher := w.watcher.Swap(nil); watcher != nil {
		err = watcher.Close()
	}
	return errors.Join(err, w.closeStores())
}

// owner returns the workspace's owner as it is now.
func (w *Workspace) owner(ctx context.Context) (owner.Owner, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if w.closed.Load() {
		return nil, errs.New(errs.Invalid, "the workspace %s: %w", w.root, fs.ErrClosed).WithHint("open it again")
	}
	o, err := w.reopen(ctx)
	if err == nil && o.Gone() {
		err = w.checkGone(ctx, o)
	} else if err != nil && owner.Gone(w.root) {
		err = cmp.Or(removedAt(ctx, w.root), err)
	}
	return o, err
}
