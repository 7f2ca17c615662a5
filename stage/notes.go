package stage

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
)

// ownNotes appends the notes on the folder e and on what lies directly in it,
// apart from folders with records of their own.
func (r *record) ownNotes(notes []note, e *entry, at fsguard.Address, umask Perm) []note {
	leftOut := 0
	for i := range r.entries {
		leftOut += int(min(r.entries[i].reason|r.entries[i].private, 1))
	}
	notes = slices.Grow(notes, leftOut)
	unusual := func(perm, usual Perm) *Perm {
		if perm == usual {
			return nil
		}
		return new(perm)
	}
	files, programs := r.commonest(false, umask), r.commonest(true, umask)
	self := note{Files: unusual(files, umask.usual(false)), Programs: unusual(programs, umask.usual(true))}
	if at != "" {
		self.Folder, self.Perm = e.id.IsZero(), unusual(Perm(e.perm), umask.usual(true))
		self.Private = e.whyPrivate()
	}
	if r.nested {
		self.Reason, self.Head, self.Operation = Nested, r.head, r.operation
	}
	if self != (note{}) {
		self.Path = at
		notes = append(notes, self)
	}
	for i := range r.entries {
		var n note
		switch e := &r.entries[i]; {
		case e.reason != 0:
			n = note{Reason: e.why(), Folder: e.mode == filemode.Dir, Size: e.stamp.size, Mtime: e.stamp.mtime}
			if n.Folder {
				n.Size = 0
			}
			if e.is(closed) {
				n.Perm = new(Perm(e.perm))
			}
		case e.private != 0 && !e.isFolder():
			n = note{Private: e.whyPrivate(), Name: e.id.String(), Link: e.isLink()}
			if !n.Link {
				n.Size, n.Perm = e.stamp.size, unusual(Perm(e.perm), files)
			}
		case e.is(sparse):
			n.Sparse = true
		case e.is(standIn):
			n.Perm = new(Perm(e.perm))
		case e.mode == filemode.Executable:
			n = note{Perm: unusual(Perm(e.perm), programs), LFS: e.is(asPointer)}
		case e.mode == filemode.Regular:
			n = note{Perm: unusual(Perm(e.perm), files), LFS: e.is(asPointer)}
		}
		if n != (note{}) {
			n.Path = at.Join(r.entries[i].name)
			notes = append(notes, n)
		}
	}
	return notes
}

// commonest returns the permissions that most of the folder's plain or
// executable files have, so that a read-only tree costs a note a folder rather
// than a note a file. It is a majority vote in one pass; with no majority any
// answer is right.
func (r *record) commonest(executable bool, umask Perm) Perm {
	mode := filemode.Regular
	if executable {
		mode = filemode.Executable
	}
	leader, lead := umask.usual(executable), 1
	for i := range r.entries {
		switch e := &r.entries[i]; {
		case e.mode != mode || !e.stored():
		case Perm(e.perm) == leader:
			lead++
		case lead == 0:
			leader, lead = Perm(e.perm), 1
		default:
			lead--
		}
	}
	return leader
}

// summarize makes r the record of e, whose id is already set, and derives what
// the folder above needs to know without reading r.
func (r *record) summarize(e *entry, at fsguard.Address, umask Perm) error {
	e.fresh, e.offset, e.notes, e.paths = r.toUnsaved(), 0, 0, int64(len(r.entries))
	e.set(volatile, r.nested)
	e.set(hasPrivate, false)
	var noted []byte
	if notes := r.ownNotes(nil, e, at, umask); len(notes) > 0 {
		var err error
		if noted, err = json.Marshal(notes); err != nil {
			return err
		}
	}
	for i := range r.entries {
		child := &r.entries[i]
		e.paths += child.paths
		e.flags |= child.flags & (volatile | hasPrivate)
		if child.private != 0 {
			e.flags |= hasPrivate
		}
		if child.notes != 0 {
			noted = binary.LittleEndian.AppendUint64(noted, child.notes)
		}
	}
	if len(noted) > 0 {
		e.notes = fingerprint(0, noted)
	}
	return nil
}

// allNotes appends the notes on the folder e and everything below it.
func (w *walker) allNotes(notes noteList, e *entry, at fsguard.Address) (noteList, error) {
	if e.notes == 0 {
		return notes, nil
	}
	r, err := w.cache.load(e)
	if err != nil {
		return nil, err
	}
	defer w.cache.spare.Put(r)
	notes = r.ownNotes(notes, e, at, w.umask)
	for i := range r.entries {
		if child := &r.entries[i]; child.notes != 0 {
			if notes, err = w.allNotes(notes, child, at.Join(child.name)); err != nil {
				return nil, err
			}
		}
	}
	return notes, nil
}

// fingerprint folds parts into seed. It is never 0, which means "unknown".
func fingerprint(seed uint64, parts ...[]byte) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		h.Write(binary.LittleEndian.AppendUint64(nil, seed+uint64(len(part))))
		h.Write(part)
	}
	return max(h.Sum64(), 1)
}

// noteList is sorted by path.
type noteList []note

// valid checks what the readers of notes rely on, since a manifest may come
// from a bundle.
func (l noteList) valid() bool {
	known := reasons()
	for i, n := range l {
		if i > 0 && l[i-1].Path >= n.Path || n.leftOut() && !slices.Contains(known[:], n.Reason) {
			return false
		}
		if !slices.Contains(known[:], n.Private) || n.Name != "" && (n.Private == "" || n.Folder || n.Reason != "") {
			return false
		}
		if path := string(n.Path); path != "" && strings.Contains("/"+path+"/", "//") {
			return false
		}
	}
	return true
}

func (l noteList) search(a fsguard.Address) (int, bool) {
	return slices.BinarySearchFunc(l, a, func(n note, a fsguard.Address) int { return cmp.Compare(n.Path, a) })
}

func (l noteList) at(a fsguard.Address) note {
	if i, found := l.search(a); found {
		return l[i]
	}
	return note{}
}

// under returns the notes on what lies below the folder a.
func (l noteList) under(a fsguard.Address) noteList {
	if a == "" {
		first, _ := l.search("\x00")
		return l[first:]
	}
	const afterSlash = fsguard.Address('/' + 1)
	first, _ := l.search(a + "/")
	end, _ := l.search(a + afterSlash)
	return l[first:end]
}
