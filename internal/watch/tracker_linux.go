package watch

import (
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

const (
	gitName = ".git"

	// Work on many files reads the queue after each batch, lest it overflow.
	batch = 64

	// After giving up with this many watches placed, a tracker rests before it
	// tries again.
	costlyWatches = 1000
	rest          = 5 * time.Minute
)

// A tracker keeps a tree true to the disk. It belongs to one goroutine at a
// time.
type tracker struct {
	tree
	queue  *queue
	mounts *mounts
	proc   *fsguard.Store

	// The root and the socket. The tracker ends when either path names
	// something else, and keeps a watch that wakes it to look.
	root, socket anchor
	gitGone      bool

	rootFD   int         // open during a turn only, or the root could not die
	budget   int         // of watches
	reliable set[uint64] // devices whose filesystem has been checked
	round    uint64      // counts the calls of since, from 1
	overdue  int         // about how many opened files must wait for the next

	trouble string // why nothing is covered, if covering was tried
	retry   time.Time

	progress atomic.Uint64 // grows while a long turn is getting somewhere
}

type anchor struct {
	path  string
	id    identity
	watch int32
}

func (t *tracker) anchor(path, folder string, mask uint32) (a anchor, err error) {
	a.path = path
	a.watch, err = t.queue.add(folder, mask)
	if err == nil {
		a.id, err = identify(path)
	}
	return a, err
}

// turn catches up with the events, then does work. If that fails the tracker
// gives up its watches; an error from turn itself means that it has ended.
func (t *tracker) turn(work func() error) (err error) {
	t.rootFD, err = pinFolder(t.root.path)
	if vanished(err) {
		return t.gone()
	} else if err != nil {
		return err
	}
	defer release(t.rootFD)
	// Even a mount that has gone again may have been seen by a walk.
	const why = "a filesystem was mounted or unmounted"
	if anywhere, near := t.mounts.changed(); near {
		t.reset(why)
		clear(t.reliable)
	} else if anywhere {
		t.journal.restart(why)
	}
	if err := t.drain(); err != nil {
		return err
	}
	if err := work(); err != nil {
		t.giveUp(err)
	}
	if err := t.drain(); err != nil {
		return err
	}
	root, _ := identify(t.root.path) // no identity is not the one we had
	socket, _ := identify(t.socket.path)
	if t.gitGone || root != t.root.id || socket != t.socket.id {
		return t.gone()
	}
	return nil
}

func (t *tracker) gone() error {
	return errs.New(errs.NotFound, "the workspace %s, its .git or its store was moved or removed", t.root.path)
}

// giveUp returns every watch, since a part of them is of no use to us and
// other programs draw on the same supply.
func (t *tracker) giveUp(cause error) {
	if len(t.inodes) >= costlyWatches {
		t.retry = time.Now().Add(rest)
	}
	t.trouble = cause.Error()
	t.reset(t.trouble)
}

// drain applies the queued events and removes the watches that are unused.
// Any entry or inode may be gone afterwards.
func (t *tracker) drain() error {
	for {
		t.progress.Add(1)
		err := t.queue.read(func(ev event) {
			if ev.watch == t.root.watch && ev.name == gitName && ev.mask&(unix.IN_DELETE|unix.IN_MOVED_FROM) != 0 {
				t.gitGone = true
			}
			t.apply(ev)
		})
		if err != nil || len(t.unused) == 0 {
			return err
		}
		keep := max(len(t.unused)-batch, 0) // each removal queues an event
		for _, watch := range t.unused[keep:] {
			if t.inodes[watch] == nil && watch != t.root.watch && watch != t.socket.watch {
				t.queue.remove(watch)
			}
		}
		t.unused = t.unused[:keep]
	}
}

// idle is the work between calls: it keeps memory bounded, and spreads the
// probes that a large search calls for over the time that the search takes.
func (t *tracker) idle() error {
	if len(t.unwatched) > 4*maxHeld {
		if err := t.watchFiles(take(&t.unwatched), true); err != nil {
			return err
		}
	}
	return t.probeAhead()
}

// settle watches the new files and learns which files are open for writing.
func (t *tracker) settle() error {
	if err := t.watchFiles(take(&t.unwatched), true); err != nil {
		return err
	}
	for n := range t.held {
		t.opened.add(n)
	}
	return t.probe(take(&t.opened))
}

func (t *tracker) since(token string) (stage.Events, error) {
	if err := t.turn(t.settle); err != nil {
		return stage.Events{}, err
	}
	t.round, t.overdue = t.round+1, 0
	c := t.journal.since(token)
	for n := range t.held {
		for _, e := range n.names {
			c.Paths = append(c.Paths, e.address())
		}
	}
	slices.Sort(c.Paths)
	c.Paths = slices.Compact(c.Paths)
	if len(c.Paths) > 0 && c.Paths[0] == "" {
		c.Known, c.Why, c.Paths = false, "the top folder is newly watched or has changed", c.Paths[1:]
	}
	switch {
	case t.trouble != "":
		c.Known, c.Why = false, t.trouble
	case t.top == nil && c.Known:
		c.Known, c.Why = false, "no folder is watched yet"
	}
	return c, nil
}
