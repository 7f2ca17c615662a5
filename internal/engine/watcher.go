package engine

import (
	"context"
	"errors"

	"github.com/sprawlctl/sprawl/internal/watch"
	"github.com/sprawlctl/sprawl/stage"
)

// Watcher returns the workspace's watcher, in this process or another, and a
// function to call when done with it. It is errs.NotFound if none runs.
func (tx *Tx) Watcher() (_ stage.Watcher, done func(), err error) {
	if watcher := tx.workspace.watcher.Load(); watcher != nil {
		return watcher, func() {}, nil
	}
	client, err := watch.Dial(tx.Owner.Root(), tx.Log.Folder)
	if err != nil {
		return nil, nil, err
	}
	return client, func() { _ = client.Close() }, nil
}

// Watch starts a watcher in this process. The channel gives the reason it stopped.
func (tx *Tx) Watch(ctx context.Context) (<-chan error, error) {
	req, err := tx.request(ctx, stage.Request{})
	if err != nil {
		return nil, err
	}
	privacy, err := tx.privacyOf(Request{}, Purpose{}, nil)
	if err != nil {
		return nil, err
	}
	req.Vault = privacy.Vault
	watcher, err := watch.Start(ctx, tx.Owner.Root(), tx.Log.Folder)
	if err != nil {
		return nil, err
	}
	req.Watcher = watcher
	stopped := tx.workspace.Use(watcher)
	if err := stage.Cover(ctx, req); err != nil {
		return nil, errors.Join(err, watcher.Close())
	}
	return stopped, nil
}

// Use makes captures ask a watcher in this process, until it stops. The channel
// gives the reason.
func (w *Workspace) Use(watcher *watch.Watcher) <-chan error {
	w.watcher.Store(watcher)
	stopped := make(chan error, 1)
	go func() {
		<-watcher.Done()
		w.watcher.CompareAndSwap(watcher, nil)
		stopped <- watcher.Err()
	}()
	return stopped
}
