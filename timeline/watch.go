package timeline

import (
	"context"
	"errors"

	"github.com/sprawlctl/sprawl/errs"
)

// Watch makes this process watch the workspace until ctx ends, the timeline is
// closed or the workspace goes. Captures here and in the owner's other
// processes then look only at what changed, with the same result as a walk.
//
// The channel gives the reason the watcher stopped: nil, unless the workspace
// has gone. It is errs.Unsupported off Linux, and [ErrConflict] if a watcher is
// running already, which this timeline uses by itself.
func (t *Timeline) Watch(ctx context.Context) (<-chan error, error) {
	if _, err := t.workspace.MakeFolder(ctx); err != nil {
		return nil, err
	}
	return view(ctx, t, func(o *op) (<-chan error, error) { return o.tx.Watch(ctx) })
}

// Watching says whether captures can rely on a watcher.
type Watching struct {
	InUse bool   `json:"in_use"`
	Why   string `json:"why,omitempty"` // if not
}

func (o *op) watching() Watching {
	source, done, err := o.tx.Watcher()
	if errors.Is(err, errs.NotFound) {
		return Watching{Why: "no watcher is running"}
	} else if err != nil {
		return Watching{Why: err.Error()}
	}
	defer done()
	// A token just issued is refused only by a watcher that cannot vouch.
	changes, err := source.Since(o.ctx, "")
	if err == nil {
		changes, err = source.Since(o.ctx, changes.Token)
	}
	if err != nil {
		return Watching{Why: err.Error()}
	}
	return Watching{changes.Known, changes.Why}
}
