package fsguard

import (
	"cmp"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// syncWindow is how many syncs overlap, so that a journal commits them
// together. It also bounds the files that are kept open.
const syncWindow = 64

// A window makes many files durable. A few are synced side by side. From the
// first full window on, where that is as sure, one sync of their filesystem
// stands for them all, which is far cheaper.
type window struct {
	// A folder that was open before the first write, since a sync of the
	// filesystem reports the write errors that have occurred since.
	top *Handle

	mu      sync.Mutex
	waiting []unsynced
	whole   bool
	device  uint64 // of top, once whole is set
	failed  error  // a sync failed, so no file can be trusted

	unsecured atomic.Bool // something was written out to top's drive
}

// unsynced is an open file and the sync that it still needs.
type unsynced struct {
	handle *Handle
	sync   func() error
}

// add takes over u's file, and syncs the window if that fills it.
func (w *window) add(u unsynced) error {
	if w.covers(u.handle) {
		return u.handle.Close()
	}
	// Holding the lock makes other writers wait instead of opening more files.
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = append(w.waiting, u)
	if len(w.waiting) == syncWindow {
		if top, err := w.top.Stat(); err == nil && !w.top.faults.cached() && syncsWhole(w.top.file) {
			w.whole, w.device = true, top.Device
		}
		w.syncWaiting()
	}
	return w.failed
}

// covers reports whether h is left to the sync of the filesystem.
func (w *window) covers(h *Handle) bool {
	w.mu.Lock()
	whole, device := w.whole, w.device
	w.mu.Unlock()
	return whole && h.onDevice(device)
}

// onDevice is false for a file on another filesystem mounted inside.
func (h *Handle) onDevice(device uint64) bool {
	st, err := h.Stat()
	return err == nil && st.Device == device
}

func (w *window) syncWaiting() {
	w.failed = cmp.Or(w.failed, overlap(w.waiting, func(u unsynced) error {
		if w.whole && u.handle.onDevice(w.device) {
			return u.handle.Close()
		}
		return cmp.Or(u.sync(), w.written(u.handle), u.handle.Close())
	}))
	w.waiting = nil
}

// written takes note of a file or folder that has been written out. All that are on
// top's drive are secured at once.
func (w *window) written(h *Handle) error {
	if !h.faults.cached() {
		return nil
	}
	if top, err := w.top.Stat(); err != nil || !h.onDevice(top.Device) {
		return h.secure()
	}
	w.unsecured.Store(true)
	return nil
}

// flush makes durable all that was added, and all that the window covers.
func (w *window) flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.syncWaiting()
	if w.failed == nil && w.unsecured.Swap(false) {
		w.failed = w.top.secure()
	}
	if w.failed != nil || !w.whole {
		return w.failed
	}
	return w.top.faults.do(w.top.op("syncfs"), func() error { return syncFilesystem(w.top.file) })
}

// reset closes the waiting files unsynced, and starts afresh.
func (w *window) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, u := range w.waiting {
		u.handle.release()
	}
	w.waiting, w.whole, w.failed = nil, false, nil
}

// overlap calls sync for every item, whatever fails, and returns the first error.
func overlap[T any](items []T, sync func(T) error) error {
	if len(items) == 1 {
		return sync(items[0])
	}
	var group errgroup.Group
	group.SetLimit(syncWindow)
	for _, item := range items {
		group.Go(func() error { return sync(item) })
	}
	return group.Wait()
}

// A Syncer makes a new tree in a [Store] durable in one go, as a [Batch] does
// in a workspace. Add is safe for concurrent use. A Syncer must be closed.
type Syncer struct {
	store  Store
	top    Handle
	window window
}

// NewSyncer returns a syncer for the folder s, which must exist.
func (s *Store) NewSyncer() (*Syncer, error) {
	top, err := openDirPath(s.path)
	if err != nil {
		return nil, s.op("open", "").failed(err)
	}
	y := &Syncer{store: *s, top: Handle{file: top, faults: s.faults}}
	y.window.top = &y.top
	return y, nil
}

// Add takes over a file that has been written.
func (y *Syncer) Add(h *Handle) error {
	if h == nil || y.top.file == nil {
		return fs.ErrInvalid
	}
	return y.window.add(unsynced{h, h.writeOut})
}

// Sync makes the added files and the named folders durable.
func (y *Syncer) Sync(folders []string) error {
	if err := y.window.flush(); err != nil || y.window.whole {
		return err
	}
	err := overlap(folders, func(name string) error {
		// As in a batch, a folder that is closed to its owner cannot be synced.
		if err := y.store.syncDir(name, y.window.written); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		return nil
	})
	return cmp.Or(err, y.window.flush())
}

// Close releases what is still open, without syncing it. It is harmless to
// call it again.
func (y *Syncer) Close() {
	y.window.reset()
	y.top.release()
}
