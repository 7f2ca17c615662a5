//go:build !linux

package watch

import (
	"context"
	"runtime"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// A Watcher cannot be started on this platform.
type Watcher struct{ absent }

// A Client cannot be connected on this platform.
type Client struct{ absent }

// Start fails with [errs.Unsupported].
func Start(context.Context, string, *fsguard.Store) (*Watcher, error) { return nil, unsupported() }

// Dial fails with [errs.NotFound].
func Dial(string, *fsguard.Store) (*Client, error) {
	return nil, errs.New(errs.NotFound, "there is no watcher for %s", runtime.GOOS)
}

// Done returns a closed channel.
func (*Watcher) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

// Err returns [errs.Unsupported].
func (*Watcher) Err() error { return unsupported() }

type absent struct{}

func (absent) Since(context.Context, string) (stage.Events, error) {
	return stage.Events{}, unsupported()
}
func (absent) Cover(context.Context, []fsguard.Address, bool) error { return unsupported() }
func (absent) Close() error                                         { return nil }

func unsupported() error {
	return errs.New(errs.Unsupported, "there is no watcher for %s", runtime.GOOS).
		WithHint("checkpoints work without one")
}
