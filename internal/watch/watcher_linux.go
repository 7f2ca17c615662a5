package watch

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

const (
	lockName = "watch.lock"

	// gather is the pause in which a burst of events becomes one read.
	gather = 2 * time.Millisecond
)

// A Watcher is a [stage.Watcher] in this process that also answers other processes of
// the same user.
type Watcher struct {
	mu      sync.Mutex
	tracker tracker
	failure error

	life context.Context // its cause is why the watcher ends
	end  context.CancelCauseFunc
	done chan struct{}
}

// Start starts the watcher of a workspace, with no folder covered. It is
// [errs.Conflict] if one is running.
func Start(ctx context.Context, root string, state *fsguard.Store) (_ *Watcher, err error) {
	var undo []func()
	cleanUp := func() {
		for i := range undo {
			undo[len(undo)-1-i]()
		}
	}
	defer func() {
		if err != nil {
			cleanUp()
		}
	}()

	root, err = fsguard.RealPath(root)
	if err != nil {
		return nil, err
	}
	here, err := viewOf(root)
	if err != nil {
		return nil, err
	}
	lock, err := state.Lock(ctx, lockName, 0)
	if errors.Is(err, errs.Busy) {
		return nil, errs.New(errs.Conflict, "%s is being watched already", root).
			WithHint("commands use the running watcher by themselves")
	} else if err != nil {
		return nil, err
	}
	undo = append(undo, func() { _ = lock.Unlock() }) // closing the file unlocks it regardless
	listener, err := listen(state)
	if err != nil {
		return nil, err
	}
	undo = append(undo, listener.close)

	w := &Watcher{done: make(chan struct{})}
	t := &w.tracker
	t.proc, t.reliable, t.round = fsguard.OpenStore(ctx, "/proc"), set[uint64]{}, 1
	t.reset("the watcher started after the last walk")
	t.mounts, err = openMounts(t.proc, root)
	if err != nil {
		return nil, err
	}
	undo = append(undo, func() { release(t.mounts.fd) })
	t.queue, err = openQueue()
	if err != nil {
		return nil, err
	}
	undo = append(undo, func() { _ = t.queue.file.Close() })
	t.root, err = t.anchor(root, root, folderEvents)
	if err != nil {
		return nil, err
	}
	t.socket, err = t.anchor(state.Path(socketName), state.Path(""), unix.IN_DELETE|unix.IN_MOVE_SELF)
	if err != nil {
		return nil, err
	}

	w.life, w.end = context.WithCancelCause(ctx)
	go func() {
		var running sync.WaitGroup
		running.Go(w.follow)
		running.Go(func() { w.serve(listener, here) })
		<-w.life.Done()
		_ = t.queue.file.SetReadDeadline(time.Unix(1, 0)) // wakes follow
		running.Wait()
		w.mu.Lock() // waits for a call from this process
		defer w.mu.Unlock()
		cleanUp()
		t.tree = tree{}
		close(w.done)
	}()
	return w, nil
}

// follow keeps the queue short. It sleeps while nothing happens.
func (w *Watcher) follow() {
	for w.life.Err() == nil {
		if err := w.tracker.queue.wait(); err != nil {
			_ = w.do(func(*tracker) error { return err })
			return
		}
		time.Sleep(gather)
		_ = w.do(func(t *tracker) error { return t.turn(t.idle) }) // a failure ends the loop
	}
}

// do lends out the tracker. An error from use ends the watcher.
func (w *Watcher) do(use func(*tracker) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.life.Err() == nil {
		w.failure = use(&w.tracker)
		if w.failure == nil {
			return nil
		}
		w.end(w.failure)
	}
	return errs.New(errs.Precondition, "the watcher has stopped: %w", context.Cause(w.life))
}

// Since implements [stage.Watcher]. A watcher that has stopped knows nothing.
func (w *Watcher) Since(ctx context.Context, token string) (stage.Events, error) {
	var c stage.Events
	err := w.do(func(t *tracker) (err error) {
		c, err = t.since(token)
		return err
	})
	if err != nil {
		c = stage.Events{Why: err.Error()}
	}
	return c, ctx.Err()
}

// Cover implements [stage.Watcher]. Being unable to watch the folders is no error:
// Since reports it.
func (w *Watcher) Cover(ctx context.Context, folders []fsguard.Address, all bool) error {
	for _, a := range folders {
		for name := range strings.SplitSeq(string(a), "/") {
			if a != "" && (name == "" || name == "." || name == ".." || strings.Contains(name, "\x00")) {
				return errs.New(errs.Invalid, "cannot watch %q: it is not a plain path in the workspace", a)
			}
		}
	}
	err := w.do(func(t *tracker) error {
		return t.turn(func() error { return t.cover(ctx, folders, all) })
	})
	if err != nil {
		return err
	}
	return ctx.Err()
}

// Done is closed once the watcher has stopped and released everything: after
// Close, when its context ends, or when the workspace is moved or removed.
func (w *Watcher) Done() <-chan struct{} { return w.done }

// Err returns why the watcher stopped by itself, which is [errs.NotFound] if
// the workspace went. It is nil while it runs and if it was told to stop.
func (w *Watcher) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}

// Close stops the watcher and waits for that.
func (w *Watcher) Close() error {
	w.end(nil)
	<-w.done
	return nil
}
