package stage

import (
	"context"
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A Watcher knows what has changed in the folders that it covers. It is safe for
// concurrent use.
type Watcher interface {
	// Since lists what may have changed between the issue of token and this call.
	// Any number of tokens may be in use. One that is empty, foreign or too old
	// gives Known false, as does anything that makes the events unreliable.
	Since(ctx context.Context, token string) (Events, error)

	// Cover watches these folders, but not those below them; "" is the root.
	// One not watched before counts as changed, since it may have changed
	// before the watch began. With all, other folders stop being watched.
	Cover(ctx context.Context, folders []fsguard.Address, all bool) error
}

// Events say what a walk must look at again.
type Events struct {
	// Token names this moment. Keep it with the results of the walk that
	// follows, whether or not the changes are known, provided that every folder
	// the walk entered was then covered without error.
	Token string

	// Known is false if everything must be walked, and then Why gives the reason.
	Known bool
	Why   string

	// Paths are sorted. A folder is walked whole. A file is reread whatever its
	// stat says, since a write through a mapping may leave that alone; so a file
	// may be listed below a listed folder, and even when Known is false.
	Paths []fsguard.Address
}

// walkAll walks the whole workspace, or only what changed if a watcher can vouch
// for the rest. Any trouble with the watcher just means a whole walk.
func (w *walker) walkAll(ctx context.Context) error {
	token := w.cache.Token
	w.cache.Token = ""
	if w.Watcher == nil {
		return w.walk(ctx, focusOnScope(nil))
	}
	events, err := w.Watcher.Since(ctx, token)
	if err != nil {
		return w.walk(ctx, focusOnScope(nil))
	}
	f := focusOnChanges(events.Paths)
	f.whole = f.whole || !events.Known || w.otherVault || w.relist
	if err := w.walk(ctx, f); err != nil {
		return err
	}
	// The token is good only once every folder we entered is watched.
	if len(w.listed) == 0 || w.Watcher.Cover(ctx, w.listed, slices.Contains(w.listed, "")) == nil {
		w.cache.Token = events.Token
	}
	return nil
}

// Cover tells the request's watcher which folders a capture would enter. It reads
// no file but those of git's rules.
func Cover(ctx context.Context, req Request) error {
	return walkNames(req, func(w *walker) error { return w.walkAll(ctx) })
}
