package fsguard

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/sprawlctl/sprawl/errs"
)

// A Batch changes a workspace. Nothing it does is durable before
// [Batch.Commit]; end it with that or with [Batch.Abort].
//
// Where a method takes was, that is what the caller last saw at the address.
// It is checked again just before the change, and a difference is
// [errs.Conflict]. If was is [Missing], a file that appears meanwhile is never
// overwritten. A link is replaced or removed only if was is a [Link]; otherwise
// it is [errs.Alias], as is a hard-linked file without [Batch.BreakHardLinks].
// Permission bits are set exactly; missing parents are created under the umask.
//
// A replaced file or link keeps its owner, group, extended attributes and, on
// Linux, ACL, as far as this user may set them. Attributes that vouch for the
// old content, such as capabilities, are dropped. What root creates takes its
// folder's owner and group, except in a sticky folder that all may write.
//
// A Batch is safe for concurrent use.
type Batch struct {
	root *Root

	turn   sync.RWMutex // shared by changes; Commit and Abort have it alone
	window window

	entered sync.Map // the identity of each folder; see [Batch.reenter]

	mu       sync.Mutex
	parts    map[Address]*part // by the address of the part itself
	aside    map[Address]*part // those that are folders, by target
	folded   map[string]int    // how many parts have each address, under [Fold]
	inodes   map[identity]bool // of the parts
	touched  map[Address]bool  // folders to sync
	unlinked map[identity]bool // files that lost one of several names to this batch
	landed   func(Address, Stat)

	breaksLinks, nestedState bool
}

// A part is a file, link or folder that waits beside its target.
type part struct {
	target Address
	name   string
	was    Stat    // the target
	made   Stat    // the part
	inside []filed // a folder's files, for [Batch.Vouch]
}

var errNoRoot = errs.New(errs.Invalid, "the batch has no workspace").WithHint("start one with Root.NewBatch")

// NewBatch starts a batch.
func (r *Root) NewBatch() *Batch {
	return &Batch{
		root: r, window: window{top: &r.top.self},
		parts: map[Address]*part{}, aside: map[Address]*part{}, folded: map[string]int{}, inodes: map[identity]bool{},
		touched: map[Address]bool{}, unlinked: map[identity]bool{},
	}
}

// AllowNestedState lets the batch write a .sprawling in any folder but the
// root, as unpacking a bundle must. Call it before the first change.
func (b *Batch) AllowNestedState() { b.nestedState = true }

// BreakHardLinks lets Write, Symlink and Remove take a hard-linked file. They
// replace or remove just that name, and its other names keep the old content.
// Call it before the first change.
func (b *Batch) BreakHardLinks() { b.breaksLinks = true }

// Vouch has Commit tell landed of each file that is sure to hold what was written for as
// long as it has that stat. One written just before it lands is not, since a second write
// might leave its times as they are. Calls do not overlap. Call Vouch before the first change.
func (b *Batch) Vouch(landed func(Address, Stat)) { b.landed = landed }

// Write copies content to a sibling of a, which lands on a at Commit.
func (b *Batch) Write(a Address, content io.Reader, perm uint32, was Stat) error {
	if content == nil {
		return errs.New(errs.Invalid, "no content was given for %q", a).WithHint("pass a reader, even for an empty file")
	}
	return b.prepare(a, false, was, func(d *Dir, name string, old Stat) (Stat, error) {
		h, err := d.create(name, 0o600)
		if err != nil {
			return Stat{}, err
		}
		_, err = io.Copy(h, content)
		if err == nil && old.Kind != Missing {
			err = h.inheritFrom(d, a.Base(), old)
		}
		if err == nil {
			err = h.chmod(perm, true)
		}
		var st Stat
		if err == nil {
			st, err = h.Stat()
		}
		if err != nil {
			h.release()
		} else {
			err = b.window.add(unsynced{h, h.writeOut})
		}
		return st, d.removeIfFailed(name, err)
	})
}

func (h *Handle) inheritFrom(d *Dir, name string, old Stat) error {
	st, err := h.Stat()
	if err != nil {
		return err
	}
	return h.op("inherit").failed(inherit(h.file, st, d.self.file, name, old))
}

// Symlink makes a link beside a, which lands on a at Commit, after the files.
func (b *Batch) Symlink(a Address, target string, was Stat) error {
	return b.prepare(a, true, was, func(d *Dir, name string, old Stat) (Stat, error) {
		if err := d.symlink(name, target); err != nil {
			return Stat{}, err
		}
		st, err := d.Lstat(name)
		if err == nil && old.Kind != Missing {
			err = d.op("inherit", name).failed(withEntry(d.self.file, name, Link, func(link *os.File) error {
				return inherit(link, st, d.self.file, a.Base(), old)
			}))
		}
		return st, d.removeIfFailed(name, err)
	})
}

// removeIfFailed returns err. A part that stays is stale, and is replaced next time.
func (d *Dir) removeIfFailed(part string, err error) error {
	if err != nil {
		_ = d.removePart(part)
	}
	return err
}

// A creator makes name in d, to take the place of old.
type creator func(d *Dir, name string, old Stat) (Stat, error)

// prepare has create make the part for a, and notes it for Commit.
func (b *Batch) prepare(a Address, link bool, was Stat, create creator) error {
	if was.Kind == Folder {
		return notFile(a, Folder)
	}
	return b.change(a, link, was.Kind == Missing, func(d *Dir) error {
		if _, holder := b.onDisk(a.Dir()); holder != nil && was.Kind == Missing {
			return b.createInside(holder, d, a, create)
		}
		old, err := b.recheck(d, a, was)
		if err != nil {
			return err
		}
		p := &part{target: a, name: siblingName(a.Base(), ownPart), was: was}
		if err := b.claim(p); err != nil {
			return err
		}
		made, err := create(d, p.name, old)
		if errors.Is(err, fs.ErrExist) {
			err = b.removeStale(d, p)
			if err == nil {
				made, err = create(d, p.name, old)
			}
		}
		b.settle(p, made, err == nil)
		return err
	})
}

func (p *part) address() Address { return p.target.Dir().Join(p.name) }
func (p *part) folded() string   { return Fold(string(p.address())) }

func (b *Batch) claim(p *part) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.parts[p.address()] != nil {
		return errs.New(errs.Invalid, "%q is written twice in one batch", p.target)
	}
	b.parts[p.address()] = p
	b.folded[p.folded()]++
	return nil
}

func (b *Batch) settle(p *part, made Stat, keep bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if keep {
		p.made = made
		b.inodes[made.identity()] = true
		if made.Kind == Folder {
			b.aside[p.target] = p
		}
	} else {
		delete(b.parts, p.address())
		b.folded[p.folded()]--
	}
}

func sameName(a Address) error {
	return errs.New(errs.Conflict, "%q and another path are the same name on this filesystem", a).
		WithHint("restore them one at a time, or on a filesystem that tells them apart")
}

// Remove deletes a file or link at once.
func (b *Batch) Remove(a Address, was Stat) error {
	if was.Kind == Folder {
		return notFile(a, Folder)
	}
	err := b.change(a, false, false, func(d *Dir) error {
		if _, err := b.recheck(d, a, was); err != nil || was.Kind == Missing {
			return err
		}
		b.touch(a.Dir())
		b.unlinking(was)
		return d.remove(a.Base(), false)
	})
	if was.Kind == Missing && absent(err) {
		return nil
	}
	return err
}

// RemoveFolder deletes a at once if it is a folder that holds nothing but
// stale parts, and reports whether it did.
func (b *Batch) RemoveFolder(a Address) (removed bool, err error) {
	err = b.change(a, false, false, func(parent *Dir) error {
		if empty, err := b.sweep(parent, a.Base()); err != nil || !empty {
			return err
		}
		b.touch(a.Dir())
		err := parent.remove(a.Base(), true)
		removed = err == nil
		return err
	})
	if absent(err) || errors.Is(err, fs.ErrExist) { // the latter: no longer empty
		return false, nil
	}
	return removed, err
}

// Mkdir creates a folder at once. One that exists is left as it is.
func (b *Batch) Mkdir(a Address, perm uint32) error {
	return b.change(a, false, true, func(parent *Dir) error {
		d, fresh, err := b.ensure(parent, a.Base(), perm&0o777|0o700)
		if err != nil {
			return err
		}
		defer b.root.leave(d)
		if !fresh {
			return nil
		}
		return b.adopt(d, perm)
	})
}

// adopt finishes a folder that the batch has just made.
func (b *Batch) adopt(d *Dir, perm uint32) error {
	b.touch(Address(d.self.name))
	b.noteEntered(Address(d.self.name), d)
	return d.self.chmod(perm, true)
}

// Chmod sets the permission bits of a file or folder at once; "" is the root.
// Commit what was written in a folder before closing it to its owner.
func (b *Batch) Chmod(a Address, perm uint32, was Stat) error {
	if a == "" && b.root != nil {
		b.turn.RLock()
		defer b.turn.RUnlock()
		b.touch(a)
		return b.chmodOpen(&b.root.top.self, perm, was)
	}
	return b.change(a, false, false, func(d *Dir) error {
		now, err := b.recheck(d, a, was)
		if err != nil {
			return err
		}
		if was.Kind != File && was.Kind != Folder {
			return notFile(a, was.Kind)
		}
		if err := soleName(a, now); err != nil {
			return err
		}
		op := d.op("chmod", a.Base())
		file, err := openForChmod(d.self.file, a.Base(), op.Path)
		if errors.Is(err, fs.ErrPermission) {
			return b.chmodUnreadable(d, a, perm)
		} else if err != nil {
			return op.failed(err)
		}
		h := &Handle{file: file, name: string(a), faults: d.self.faults, users: true}
		if err := b.chmodOpen(h, perm, was); err != nil {
			h.release()
			return err
		}
		return b.window.add(unsynced{h, h.syncEntry})
	})
}

// chmodOpen judges the open file, for which nothing can be swapped any more.
func (b *Batch) chmodOpen(h *Handle, perm uint32, was Stat) error {
	a := Address(h.name)
	now, err := h.Stat()
	if err != nil {
		return err
	}
	if err := cmp.Or(b.checkTarget(a, now, was), soleName(a, now)); err != nil {
		return err
	}
	return h.faults.do(h.op("chmod"), func() error { return unlessModeless(chmodOpened(h.file, perm), false) })
}

// chmodUnreadable goes by name, and syncs the result if that can be opened.
func (b *Batch) chmodUnreadable(d *Dir, a Address, perm uint32) error {
	op := d.op("chmod", a.Base())
	if err := d.self.faults.do(op, func() error { return chmodAt(d.self.file, a.Base(), perm) }); err != nil {
		return err
	}
	file, err := openForChmod(d.self.file, a.Base(), op.Path)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return op.failed(err)
	}
	h := &Handle{file: file, name: string(a), faults: d.self.faults, users: true}
	return b.window.add(unsynced{h, h.syncEntry})
}
