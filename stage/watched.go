package stage

import (
	"context"
	"slices"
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
