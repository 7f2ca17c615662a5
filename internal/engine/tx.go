package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
)

// A Tx is a transaction: one consistent view of the ledger and, in
// [Workspace.Update], the sole right to add to it. It is for one goroutine.
type Tx struct {
	Owner owner.Owner
	Root  *fsguard.Root // an empty stand-in while the owner is gone
	Head  owner.Head
	Store *store.Tx
	Log   *store.Log // this workspace's

	Limits  Limits
	Scanner *scan.Scanner

	workspace *Workspace
	place     place
	standIn   string // the path of Root, if it is one
	swapped   bool   // the folder is not the one that was opened, and has another store
	previous  *Saved // the workspace's last checkpoint, once looked up
	written   map[fsguard.Address]stage.Written

	leavesOutExcess bool // see [Tx.LeaveOutExcess]
}

// View calls f with a transaction that only reads. It waits for no writer, so it is
// [errs.Busy] if the store is moved from under it.
func (w *Workspace) View(ctx context.Context, f func(*Tx) error) error {
	moved := func() bool { return false }
	err := w.transact(ctx, func(tx *Tx) (err error) {
		tx.place, err = w.find(ctx, tx.Owner)
		if err == nil {
			tx.Store = tx.place.Read(ctx)
		}
		moved = func() bool { return w.left(ctx, tx.Owner, tx.place) }
		return err
	}, func(tx *Tx) error {
		if tx.Log.Len() == 0 && moved() {
			return errMoved
		}
		return f(tx)
	})
	if errors.Is(err, errMoved) || err != nil && moved() {
		return errs.New(errs.Busy, "the store was moved or dropped during the call").WithHint("try again")
	}
	return err
}

// left reports whether the store is no longer where it was found.
func (w *Workspace) left(ctx context.Context, o owner.Owner, was place) bool {
	if was.entry != nil {
		return !was.entry.Exists()
	}
	now, err := w.find(ctx, o)
	return err == nil && was.exists && (!now.exists || now.entry != nil)
}

// Update calls f while no other sprawl writer runs in the store. If f succeeds,
// what it recorded is durable before Update returns.
func (w *Workspace) Update(ctx context.Context, f func(*Tx) error) error {
	return fsguard.Ordered(ctx, func(ctx context.Context) error { return w.update(ctx, f) })
}

func (w *Workspace) update(ctx context.Context, f func(*Tx) error) error {
	err := w.transact(ctx, func(tx *Tx) (err error) {
		if err := owner.CheckRoot(tx.Owner); err != nil {
			return err
		}
		for {
			tx.Store, tx.place, err = w.lock(ctx, tx.Owner)
			if err == nil && owner.Gone(tx.Owner.Root()) != tx.Owner.Gone() {
				tx.Store.End()
				return errCameOrWent
			}
			if err == nil || !w.left(ctx, tx.Owner, tx.place) {
				return err
			}
		}
	}, func(tx *Tx) error { return tx.update(ctx, f) })
	if errors.Is(err, errCameOrWent) {
		return w.update(ctx, f)
	}
	if err == nil {
		_ = sweepHome(ctx) // no concern of this workspace's
	}
	return err
}

func (tx *Tx) update(ctx context.Context, f func(*Tx) error) error {
	if checkout, plain := tx.Owner.Repository(); plain == nil && tx.Log.Len() == 0 {
		checkout.SweepInit() // in case the repository's maker died first
	}
	if tx.Store.Kind == store.Home && tx.Store.Owned != nil {
		// A writer that died may have left files in the owner's git folder. Not before the
		// store is known to stand, since a store that has moved there has live ones.
		if err := tx.Store.Owner.SweepLocks(); err != nil {
			return err
		}
		_ = tx.Store.Owned.Tidy(ctx) // the next writer retries
	}
	err := cmp.Or(tx.place.keepState(tx.Owner), tx.follow(ctx))
	if err == nil {
		err = cmp.Or(tx.keepApart(ctx), tx.noteFolder())
	}
	if err == nil {
		err = f(tx)
	}
	if err == nil {
		err = tx.Log.Sync()
	}
	if entry := tx.place.entry; entry != nil && !errors.Is(err, errMoved) && !entry.Exists() {
		_ = entry.Remove() // what was written since, which is no longer private
		return errs.New(errs.Precondition, "the store %s was deleted during the call, with its checkpoints", entry.Dir.Root()).
			WithHint("try again, which starts a new history")
	}
	if err == nil {
		// The work is acknowledged whatever comes of this; the next writer retries.
		_ = tx.Log.Tidy(ctx)
		// Only now, so that a call which fails takes no store from a folder that has moved.
		if tx.place.entry != nil && !tx.Owner.Gone() {
			_, _ = claimInHome(ctx, tx.Owner, tx.place.entry)
		}
	}
	return err
}

// ReadHead brings Head up to date, for a caller that may have moved it.
func (tx *Tx) ReadHead() error {
	head, err := tx.Owner.Head()
	if err == nil {
		tx.Head = head
	}
	return err
}

// follow gives a home store what HEAD and the index, as they were last read, name.
func (tx *Tx) follow(ctx context.Context) error {
	return tx.Log.Follow(ctx, tx.Owner.Dir(), tx.Head.Commit)
}

func (w *Workspace) transact(ctx context.Context, begin, f func(*Tx) error) (err error) {
	tx := &Tx{workspace: w}
	if tx.Owner, err = w.owner(ctx); err != nil {
		return err
	}
	config := tx.Owner.Dir().Config
	if tx.Limits, err = w.opts.Limits.resolve(config); err != nil {
		return err
	}
	if tx.Scanner, err = scan.New(scan.Options{Rules: w.opts.Rules, Allow: config.All("sprawl.allowSecret")}); err != nil {
		return err
	}
	defer tx.closeRoot()
	if err := tx.openRoot(ctx); err != nil {
		return err
	}
	if err := begin(tx); err != nil {
		return err
	}
	defer tx.Store.End()
	if tx.Log, err = tx.Store.Log(ctx, tx.Owner.StateID()); err != nil {
		return err
	}
	for _, folder := range [...]*fsguard.Store{tx.Log.Folder, tx.Log.Folder.At(tx.Owner.Root())} {
		folder.ProbeFolderTimes(tx.Log.Cache(), tx.Store.Writing())
	}
	if err := tx.ReadHead(); err != nil {
		return err
	}
	folder, err := tx.Root.Lstat("")
	if err != nil {
		return err
	}
	at := tx.place
	at.exists = at.exists || tx.Store.Writing() // which is all it takes to make a git store
	tx.swapped = !w.serve(tx.Owner, folder, at)
	return tx.pointToRecover(f(tx))
}

// In returns the result of f in a transaction that begin runs: a workspace's View
// or Update. On any error it is the zero T.
func In[T any](ctx context.Context, begin func(context.Context, func(*Tx) error) error, f func(*Tx) (T, error)) (T, error) {
	var result, none T
	err := begin(ctx, func(tx *Tx) (err error) {
		result, err = f(tx)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

// Now returns the time by the workspace's clock.
func (tx *Tx) Now() time.Time { return tx.workspace.Now() }

func (tx *Tx) strict() bool { return !tx.workspace.opts.Lenient }

func (tx *Tx) blobs() stage.BlobScanner {
	return stage.BlobScanner{Scanner: tx.Scanner, Objects: tx.Store.Known}
}
