package watch

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/lease"
	"github.com/sprawlctl/sprawl/internal/park"
)

// maxHeld bounds the files that every walk has to reread. With many more, it
// would do better without a watcher.
const maxHeld = 1000

// probe learns which of these files may be open for writing.
func (t *tracker) probe(files []*inode) error {
	for some := range slices.Chunk(files, batch) {
		if err := t.probeBatch(some); err != nil {
			return err
		}
		if len(t.held) > maxHeld {
			return fmt.Errorf("over %d files are open for writing or belong to another user", maxHeld)
		}
	}
	return nil
}

// probeAhead probes the opened files once there are many. Each is probed ahead
// once a round at most, or two watchers of one file would never stop waking
// each other.
func (t *tracker) probeAhead() error {
	if len(t.opened) < t.overdue+batch {
		return nil
	}
	var files []*inode
	for _, n := range take(&t.opened) {
		if n.probedIn == t.round {
			t.opened.add(n)
		} else {
			n.probedIn, files = t.round, append(files, n)
		}
	}
	t.overdue = len(t.opened) + len(t.opened)/8 // so that the loop above is amortised
	return t.probe(files)
}

// probeBatch has to open the files, which queues the very event that asks for
// a probe. So it reads the queue before it takes the leases: whoever opened a
// file until then is either found by the lease or has queued a close, and
// whoever opens it later queues a new event.
func (t *tracker) probeBatch(files []*inode) error {
	fds := make(map[*entry]int, len(files))
	for _, n := range files {
		if t.inodes[n.watch] != n {
			continue
		}
		if f := t.openToProbe(n.names[0].address()); f != nil {
			fds[n.names[0]] = int(f.Fd())
			defer func() { _ = park.Close(f) }() // only read
		}
	}
	if err := t.drain(); err != nil {
		return err
	}
	for _, n := range files {
		if t.inodes[n.watch] != n {
			continue
		}
		delete(t.opened, n)
		switch fd, ok := fds[n.names[0]]; {
		case !ok || !unwritten(fd):
			t.held.add(n)
		case t.held.has(n):
			delete(t.held, n)
			t.touch(n)
		}
	}
	return nil
}

// openToProbe returns nil for a file that cannot be opened.
func (t *tracker) openToProbe(a fsguard.Address) *os.File {
	parked := park.Reuse(os.O_RDONLY, func() (device, inode uint64) {
		id, _ := identify(pathOf(t.rootFD) + "/" + string(a))
		return id.Device, id.Inode
	})
	if parked != nil {
		return parked
	}
	fd, err := openBelow(t.rootFD, a, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil
	}
	_ = unix.SetNonblock(fd, false) // or package os offers it to the poller
	return os.NewFile(uintptr(fd), string(a))
}

// unwritten reports whether the file is certainly not open for writing.
func unwritten(fd int) bool {
	some, known := lease.Writers(fd)
	return known && !some
}
