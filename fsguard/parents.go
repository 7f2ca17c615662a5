package fsguard

import (
	"errors"
	"io/fs"

	"github.com/sprawlctl/sprawl/errs"
)

// change checks a and calls act with the folder that holds it, which is
// created first if create is set. Every change of a batch starts here.
func (b *Batch) change(a Address, link, create bool, act func(*Dir) error) error {
	if b.root == nil {
		return errNoRoot
	}
	if err := a.check(link, b.nestedState); err != nil {
		return err
	}
	b.turn.RLock()
	defer b.turn.RUnlock()
	folder, _ := b.onDisk(a.Dir())
	d, entered := b.reenter(folder)
	if d != nil {
		defer b.root.leave(d)
		return explain(d, act(d))
	}
	step := b.root.enter
	if create {
		step = func(parent *Dir, name string) (*Dir, error) {
			d, _, err := b.ensure(parent, name, 0o777)
			return d, err
		}
	}
	if entered {
		return b.inFolder(folder, step, act)
	}
	return b.inFolder(folder, step, func(d *Dir) error {
		b.noteEntered(folder, d)
		return act(d)
	})
}

func (b *Batch) noteEntered(folder Address, d *Dir) {
	if st, err := d.Stat(); err == nil {
		b.entered.Store(folder, st.identity())
	}
}

// reenter opens, in one call, a folder that the batch has entered step by step before.
// d is nil if the system has no such call, or another folder stands there now.
func (b *Batch) reenter(folder Address) (d *Dir, entered bool) {
	was, entered := b.entered.Load(folder)
	if entered {
		d = b.root.beneath(folder)
	}
	if d == nil {
		return nil, entered
	}
	if st, err := d.Stat(); err != nil || st.identity() != was {
		b.root.leave(d)
		return nil, true
	}
	return d, true
}

// inFolder calls act with folder open, and explains the failures that a user
// can mend.
func (b *Batch) inFolder(folder Address, step func(*Dir, string) (*Dir, error), act func(*Dir) error) error {
	d, err := b.root.descend(folder, step)
	if err == nil {
		defer b.root.leave(d)
		return explain(d, act(d))
	}
	if absent(err) && errs.CodeOf(err) == errs.IO {
		return errs.New(errs.Conflict, "the folder %q is gone: %w", folder, err).
			WithHint("something else is changing the workspace; try again")
	}
	return err
}

// explain names d as the cause of err if its mode is what forbids the change.
func explain(d *Dir, err error) error {
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if st, _ := d.Stat(); st.Kind != Folder || st.Perm&0o200 != 0 {
		return err
	}
	return errs.New(errs.IO, "the folder %q is read-only: %w", d.self.path(), fs.ErrPermission).
		WithHint("make it writable with chmod u+w, then try again")
}

// ensure enters a subfolder, and reports whether it had to create it.
func (b *Batch) ensure(parent *Dir, name string, perm uint32) (d *Dir, fresh bool, err error) {
	d, err = b.root.enter(parent, name)
	if !absent(err) {
		return d, false, err
	}
	b.touch(Address(parent.self.name))
	err = parent.mkdir(name, perm)
	fresh = err == nil
	if !fresh && !errors.Is(err, fs.ErrExist) {
		return nil, false, explain(parent, err)
	}
	d, err = b.root.enter(parent, name)
	if errors.Is(err, errParentIsFile{}) {
		err = errs.New(errs.Conflict, "%q is a file where a folder is needed", parent.address(name)).
			WithHint("move the file away, then try again")
	}
	return d, fresh, err
}

// recheck looks at a, in its folder d, one more time.
func (b *Batch) recheck(d *Dir, a Address, was Stat) (now Stat, err error) {
	now, err = d.Lstat(a.Base())
	if err != nil {
		return now, err
	}
	return now, b.checkTarget(a, now, was)
}

// checkTarget decides whether a, which is now and was last seen as was, may
// be changed.
func (b *Batch) checkTarget(a Address, now, was Stat) error {
	if err := b.root.checkIdentity(a, now); err != nil {
		return err
	}
	if now.Kind == Junction || now.Kind == Link && was.Kind != Link {
		return aliased(a, now.Kind)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if was.Kind == File && !b.breaksLinks {
		if err := soleName(a, now); err != nil {
			return err
		}
	}
	if b.unlinked[was.identity()] {
		now.Ctime = was.Ctime
	}
	if !now.unchangedSince(was) {
		return changed(a)
	}
	return nil
}

// unlinking notes that a file is about to lose one of its names. That moves
// the ctime under all the others, which is then no sign of another writer.
func (b *Batch) unlinking(was Stat) {
	if was.Links > 1 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.unlinked[was.identity()] = true
	}
}

func (b *Batch) touch(folder Address) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.touched[folder] = true
}
