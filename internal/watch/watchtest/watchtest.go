// Package watchtest forces a watcher's fallbacks without changing any setting
// of the system. It works through fsguard's fault hook: every Cover reads the
// limit on watches, and the watcher reads no events meanwhile.
package watchtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/watch"
	"github.com/sprawlctl/sprawl/stage"
)

// Require skips the test unless its temporary folders can be watched.
func Require(t testing.TB) {
	t.Helper()
	ctx := t.Context()
	w, err := watch.Start(ctx, t.TempDir(), fsguard.OpenStore(ctx, t.TempDir()))
	if errors.Is(err, errs.Unsupported) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	err = w.Cover(ctx, []fsguard.Address{""}, true)
	c, sinceErr := w.Since(ctx, "")
	if err := errors.Join(err, sinceErr, w.Close()); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(c.Why, "no reliable events") {
		t.Skip(c.Why)
	}
}

// Faults act on the watchers started with their context.
type Faults struct {
	exhausted atomic.Bool
	stall     atomic.Pointer[func()]
}

// New returns the context for [watch.Start], and the means to disturb it.
func New(ctx context.Context) (context.Context, *Faults) {
	f := &Faults{}
	return fsguard.WithFaults(ctx, func(op fsguard.Op) error {
		if filepath.Base(op.Path) != "max_user_watches" {
			return nil
		}
		if during := f.stall.Swap(nil); during != nil {
			(*during)()
		}
		if f.exhausted.Load() {
			return syscall.ENOSPC
		}
		return nil
	}), f
}

// Exhaust sets whether a Cover finds that no watch is to be had.
func (f *Faults) Exhaust(exhausted bool) { f.exhausted.Store(exhausted) }

// Stall calls during while the watcher behind source is stuck. A watcher that
// is exhausted cannot be stalled.
func (f *Faults) Stall(t testing.TB, source stage.Watcher, during func()) {
	t.Helper()
	stuck, resume, covered := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	wait := func() {
		close(stuck)
		<-resume
	}
	f.stall.Store(&wait)
	go func() { covered <- source.Cover(t.Context(), nil, false) }()
	select {
	case err := <-covered:
		t.Fatalf("the watcher did not stall: %v", err)
	case <-stuck:
	}
	defer func() {
		close(resume)
		<-covered // a client may well have lost patience
	}()
	during()
}

// Overflow fills the kernel's queue for the workspace at root, then calls
// lost, whose events are really dropped.
func (f *Faults) Overflow(t testing.TB, source stage.Watcher, root string, lost func()) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	check(err)
	capacity, err := strconv.Atoi(strings.TrimSpace(string(text)))
	check(err)
	f.Stall(t, source, func() {
		// Two names, because the kernel merges an event with its like.
		names := [2]string{filepath.Join(root, ".flood0.sprawl.part"), filepath.Join(root, ".flood1.sprawl.part")}
		check(errors.Join(os.Mkdir(names[0], 0o700), os.Mkdir(names[1], 0o700)))
		for i := range capacity {
			check(os.Chmod(names[i%2], 0o700))
		}
		check(errors.Join(os.Remove(names[0]), os.Remove(names[1])))
		lost()
	})
}
