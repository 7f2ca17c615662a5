package engine

import (
	"cmp"
	"context"
	"time"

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
	Root  *fsguard.Root
	Head  owner.Head
	Store *store.Tx
	Log   *store.Log // this workspace's

	Limits  Limits
	Scanner *scan.Scanner

	workspace *Workspace
	previous  *Saved // the workspace's last checkpoint, once looked up
}

// View calls f with a transaction that only reads. It waits for no writer.
func (w *Workspace) View(ctx context.Context, f func(*Tx) error) error {
	return w.transact(ctx, func(owner.Owner) (*store.Tx, error) { return w.store.Read(ctx), nil }, f)
}

// Update calls f while no other sprawl writer runs in the repository. If f
// succeeds, what it recorded is durable before Update returns.
func (w *Workspace) Update(ctx context.Context, f func(*Tx) error) error {
	var checkout *owner.Checkout
	lock := func(o owner.Owner) (_ *store.Tx, err error) {
		if checkout, err = o.Repository(); err != nil {
			return nil, err
		}
		if err := owner.CheckRoot(o); err != nil {
			return nil, err
		}
		if err := checkout.KeepState(); err != nil {
			return nil, err
		}
		return w.store.Write(ctx)
	}
	return w.transact(ctx, lock, func(tx *Tx) error {
		if tx.Log.Len() == 0 {
			checkout.SweepInit() // in case the repository's maker died first
		}
		if err := f(tx); err != nil {
			return err
		}
		if err := tx.Log.Sync(); err != nil {
			return err
		}
		// The work is acknowledged whatever comes of this; the next writer retries.
		_ = tx.Log.Tidy(ctx)
		return nil
	})
}

func (w *Workspace) transact(ctx context.Context, begin func(owner.Owner) (*store.Tx, error), f func(*Tx) error) (err error) {
	if err := cmp.Or(ctx.Err(), w.checkOpen()); err != nil {
		return err
	}
	tx := &Tx{workspace: w}
	if tx.Owner, err = w.reopen(ctx); err != nil {
		return err
	}
	config := tx.Owner.Dir().Config
	if tx.Limits, err = w.opts.Limits.resolve(config); err != nil {
		return err
	}
	if tx.Scanner, err = scan.New(scan.Options{Rules: w.opts.Rules, Allow: config.All("sprawl.allowSecret")}); err != nil {
		return err
	}
	if tx.Root, err = OpenRoot(ctx, tx.Owner); err != nil {
		return err
	}
	defer tx.Root.Close()
	if tx.Store, err = begin(tx.Owner); err != nil {
		return err
	}
	defer tx.Store.End()
	if tx.Log, err = tx.Store.Log(ctx, tx.Owner.StateID()); err != nil {
		return err
	}
	if tx.Head, err = tx.Owner.Head(); err != nil {
		return err
	}
	return f(tx)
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
	return stage.BlobScanner{Scanner: tx.Scanner, Objects: tx.Store.Objects}
}
