package fsguard

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"sync"
)

// A Syncer makes a new tree durable in one go. A few files are synced side by
// side; for many, one sync of the whole filesystem is far cheaper, where that
// is as sure. It is safe for concurrent use, and must be closed.
type Syncer struct {
	store *Store
	// Open from the start, since a sync of the filesystem reports the write
	// errors that have occurred since.
	top *os.File

	mu      sync.Mutex
	waiting []*Handle
	whole   bool
	failed  error
}

// NewSyncer returns a syncer for the folder s, which must exist.
func (s *Store) NewSyncer() (*Syncer, error) {
	top, err := openDirPath(s.path)
	if err != nil {
		return nil, s.op("open", "").failed(err)
	}
	return &Syncer{store: s, top: top}, nil
}

// Add takes over a file that has been written.
func (y *Syncer) Add(h *Handle) error {
	y.mu.Lock()
	if y.whole {
		y.mu.Unlock()
		return h.Close()
	}
	defer y.mu.Unlock()
	if y.waiting = append(y.waiting, h); len(y.waiting) == syncWindow {
		y.whole = syncsWhole(y.top)
		y.settle()
	}
	return y.failed
}

func (y *Syncer) settle() {
	y.failed = cmp.Or(y.failed, overlap(y.waiting, func(h *Handle) error {
		if y.whole {
			return h.Close()
		}
		return cmp.Or(h.Sync(), h.Close())
	}))
	y.waiting = nil
}

// Sync makes the added files and the named folders durable.
func (y *Syncer) Sync(folders []string) error {
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.settle(); y.failed != nil {
		return y.failed
	}
	if y.whole {
		return y.store.faults.do(y.store.op("sync", ""), func() error { return syncFilesystem(y.top) })
	}
	return overlap(folders, func(name string) error {
		// As in a batch, a folder that is closed to its owner cannot be synced.
		if err := y.store.SyncDir(name); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		return nil
	})
}

// Close releases what is still open, without syncing it. It is harmless to
// call it again.
func (y *Syncer) Close() {
	for _, h := range y.waiting {
		h.release()
	}
	y.waiting = nil
	_ = y.top.Close() // only read
}
