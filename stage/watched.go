package stage

import (
	"context"
	"slices"

	"github.com/sprawlctl/sprawl/internal/workspace"
)

// walkWatched walks the whole workspace, or only what changed if a watcher can
// vouch for the rest. Any trouble with the watcher just means a whole walk.
func (w *walker) walkWatched(ctx context.Context) error {
	token := w.cache.Token
	w.cache.Token = ""
	source, done, err := w.s.Changes()
	if err != nil {
		return w.walk(ctx, nil)
	}
	defer done()
	changes, err := source.Since(ctx, token)
	if err != nil {
		return w.walk(ctx, nil)
	}
	f := focusOn(changes.Paths)
	f.named = f.named || !changes.Known
	w.watched = true
	if err := w.walk(ctx, f); err != nil {
		return err
	}
	// The token is good only once every folder we entered is watched.
	if len(w.listed) == 0 || source.Cover(ctx, w.listed, slices.Contains(w.listed, "")) == nil {
		w.cache.Token = changes.Token
	}
	return nil
}

// Cover tells the workspace's watcher which folders a capture would enter. It
// reads no file but those of git's rules.
func Cover(ctx context.Context, tx Tx) error {
	w := &walker{s: workspace.SessionOf(tx), cache: &cache{}, surveying: true, foldersOnly: true}
	if _, err := w.openTop(Manifest{}); err != nil {
		return err
	}
	w.top.sparse = false // what is not on disk needs no watch
	return w.walkWatched(ctx)
}
