package watch

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/fsguard"
)

// An entry is the name of a covered folder, or of a file in one. It is
// discarded when the name is removed or given to something else.
type entry struct {
	parent   *entry
	name     string
	children map[string]*entry // nil for a file
	inode    *inode            // nil for a file that is not yet watched
}

func (e *entry) address() fsguard.Address {
	if e.parent == nil {
		return ""
	}
	return e.parent.address().Join(e.name)
}

// An inode is what a watch is on. Links and bind mounts give it many names.
type inode struct {
	watch int32
	names []*entry

	probedIn uint64 // the round in which it was last probed unasked
}

type set[T comparable] map[T]struct{}

func (s set[T]) add(v T) { s[v] = struct{}{} }

func (s set[T]) has(v T) bool {
	_, ok := s[v]
	return ok
}

// take empties s. It makes a new map because listing a map takes as long as
// it did when the map was fullest.
func take[T comparable](s *set[T]) []T {
	list := make([]T, 0, len(*s))
	for v := range *s {
		list = append(list, v)
	}
	*s = set[T]{}
	return list
}

// A tree mirrors the covered part of the workspace, and turns events into
// journal entries.
type tree struct {
	journal journal
	top     *entry // nil while the root is not covered
	inodes  map[int32]*inode
	unused  []int32 // watches to remove

	unwatched set[*entry] // files that are new, or that we may not read
	opened    set[*inode] // files opened since they were last probed
	held      set[*inode] // files that may be open for writing
}

// reset forgets everything, and so ends all tokens.
func (t *tree) reset(why string) {
	for watch := range t.inodes {
		t.unused = append(t.unused, watch)
	}
	t.top, t.inodes = nil, map[int32]*inode{}
	t.unwatched, t.opened, t.held = set[*entry]{}, set[*inode]{}, set[*inode]{}
	t.journal.restart(why)
}

// find returns the covered folder at a, or nil.
func (t *tree) find(a fsguard.Address) *entry {
	if a == "" {
		return t.top
	}
	if parent := t.find(a.Dir()); parent != nil {
		if e := parent.children[a.Base()]; e != nil && e.children != nil {
			return e
		}
	}
	return nil
}

// holds reports whether e is still part of the tree.
func (t *tree) holds(e *entry) bool {
	for ; e.parent != nil; e = e.parent {
		if e.parent.children[e.name] != e {
			return false
		}
	}
	return e == t.top
}

// insert puts e in place of whatever had its name.
func (t *tree) insert(e *entry) *entry {
	if e.parent == nil {
		t.top = e
		return e
	}
	t.discard(e.parent.children[e.name])
	e.parent.children[e.name] = e
	return e
}

func (t *tree) attach(e *entry, watch int32) {
	n := t.inodes[watch]
	if n == nil {
		n = &inode{watch: watch}
		t.inodes[watch] = n
	}
	e.inode, n.names = n, append(n.names, e)
}

// discard removes e, which may be nil, and all below it.
func (t *tree) discard(e *entry) {
	if e == nil {
		return
	}
	for _, child := range e.children {
		t.discard(child)
	}
	if e.parent == nil {
		t.top = nil
	} else {
		delete(e.parent.children, e.name)
	}
	delete(t.unwatched, e)
	n := e.inode
	if n == nil {
		return
	}
	if t.held.has(n) {
		t.journal.add(e.address())
	}
	n.names = slices.DeleteFunc(n.names, func(name *entry) bool { return name == e })
	switch {
	case len(n.names) == 0:
		delete(t.inodes, n.watch)
		delete(t.opened, n)
		delete(t.held, n)
		t.unused = append(t.unused, n.watch)
	case e.children == nil:
		t.opened.add(n) // a probe by this name may have met another file
	}
}

// touch lists every name of n as changed.
func (t *tree) touch(n *inode) {
	for _, e := range n.names {
		t.journal.add(e.address())
	}
}

func (t *tree) apply(ev event) {
	n := t.inodes[ev.watch]
	switch {
	case ev.mask&unix.IN_Q_OVERFLOW != 0:
		t.reset("events came faster than they could be read")
	case n == nil: // queued before its watch was removed
	case ev.mask == unix.IN_OPEN:
		t.opened.add(n)
	case ev.mask&unix.IN_IGNORED != 0: // the kernel has ended the watch
		t.touch(n)
		for len(n.names) > 0 {
			t.discard(n.names[0])
		}
	case ev.name == "":
		t.touch(n)
	default:
		for _, folder := range slices.Clone(n.names) {
			if t.holds(folder) {
				t.applyIn(folder, ev)
			}
		}
	}
}

func (t *tree) applyIn(folder *entry, ev event) {
	renamed := ev.mask&nameEvents != 0
	if fsguard.Skipped(ev.name) {
		if ev.name == gitName && renamed { // it starts or stops being a repository
			t.journal.add(folder.address())
		}
		return
	}
	t.journal.add(folder.address().Join(ev.name))
	switch {
	case ev.mask == unix.IN_CREATE, ev.mask&unix.IN_MOVE != 0:
		// Even a name moved from may now be a file's, after an exchange. The
		// watch can wait: most new files are gone again before anyone asks.
		t.unwatched.add(t.insert(&entry{parent: folder, name: ev.name}))
	case renamed:
		t.discard(folder.children[ev.name])
	}
}
