package fsguard

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
)

// Commit lands what was written and makes all changes durable. Every target is
// checked before the first lands, and again before its own rename. After a
// failure each target is whole, old or new, and the parts that did not land
// are removed. Either way the batch can be used again.
func (b *Batch) Commit() error {
	b.turn.Lock()
	defer b.turn.Unlock()
	defer b.discard()
	if len(b.aside) > 0 { // the names in a folder have to last before it gets its own
		if err := b.syncFolders(); err != nil {
			return err
		}
	}
	if err := b.window.flush(); err != nil {
		return err
	}
	groups := b.byFolder()
	if err := b.each(groups, b.verify); err != nil {
		return err
	}
	return cmp.Or(b.each(groups, b.land), b.syncFolders(), b.window.flush())
}

// Abort removes the parts that have not landed. After Commit it does nothing.
func (b *Batch) Abort() {
	b.turn.Lock()
	defer b.turn.Unlock()
	b.discard()
}

// byFolder returns the parts in landing order, in runs that share a folder.
// Links come last: where case folds, one could take the name of a folder.
func (b *Batch) byFolder() [][]*part {
	type run struct {
		kind   Kind
		folder Address
	}
	runs := map[run][]*part{}
	for _, p := range b.parts {
		in := run{p.made.Kind, p.target.Dir()}
		runs[in] = append(runs[in], p)
	}
	var groups [][]*part
	for _, in := range slices.SortedFunc(maps.Keys(runs), func(a, b run) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.folder, b.folder)) }) {
		slices.SortFunc(runs[in], func(p, q *part) int { return cmp.Compare(p.target, q.target) })
		groups = append(groups, runs[in])
	}
	return groups
}

// each calls act for every part, until it fails. Folders are reached afresh
// from the root, so one that has become a link is noticed.
func (b *Batch) each(groups [][]*part, act func(*Dir, *part) error) error {
	inGroup := func(group []*part) error {
		return b.inFolder(group[0].target.Dir(), b.root.enter, func(d *Dir) error {
			for _, p := range group {
				if err := act(d, p); err != nil {
					return err
				}
			}
			return nil
		})
	}
	// Replacing a file waits on the disk, so a large batch does several at a
	// time. Its links still come after its files.
	together := 0
	for b.window.whole && together < len(groups) && groups[together][0].made.Kind != Link {
		together++
	}
	if err := overlap(groups[:together], inGroup); err != nil {
		return err
	}
	for _, group := range groups[together:] {
		if err := inGroup(group); err != nil {
			return err
		}
	}
	return nil
}

// verify checks that the part is still the one we made, and the target still
// the one the caller saw.
func (b *Batch) verify(d *Dir, p *part) error {
	now, err := d.Lstat(p.name)
	if err != nil {
		return err
	}
	if now.Kind != p.made.Kind || now.Inode != p.made.Inode || now.Kind != Folder && now.Size != p.made.Size {
		return changed(p.address())
	}
	_, err = b.recheck(d, p.target, p.was)
	return err
}

func (b *Batch) land(d *Dir, p *part) error {
	if err := b.verify(d, p); err != nil {
		return err
	}
	b.unlinking(p.was)
	switch err := d.rename(p.name, p.target.Base(), p.was.Kind != Missing); {
	case errors.Is(err, fs.ErrExist):
		return changed(p.target)
	case err != nil:
		return err
	}
	var now Stat
	if b.landed != nil {
		now, _ = d.Lstat(p.target.Base()) // what cannot be examined is not vouched for
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.parts, p.address())
	b.touched[p.target.Dir()] = true
	if p.intact(now) {
		b.landed(p.target, now)
	}
	for _, f := range p.inside {
		if f.made.SettledAt(now.Ctime) { // which is no later than the rename
			b.landed(f.target, f.made)
		}
	}
	return nil
}

// intact reports whether a file that has just landed is as it was made. Nobody had its
// name before the rename, which gave it its ctime.
func (p *part) intact(now Stat) bool {
	same := now.identity() == p.made.identity() && now.Size == p.made.Size && now.Mtime == p.made.Mtime
	return now.Kind == File && same && p.made.SettledAt(now.Ctime)
}

func (b *Batch) syncFolders() error {
	err := overlap(slices.Collect(maps.Keys(b.touched)), func(folder Address) error {
		d, err := b.root.reach(folder)
		if err == nil {
			defer b.root.leave(d)
			if b.window.covers(&d.self) {
				return nil
			}
			if err := d.self.syncEntry(); err != nil {
				return err
			}
			return b.window.written(&d.self)
		}
		// The batch may itself have removed or replaced the folder, which
		// touched its parent, or have closed it to its owner.
		if absent(err) || errors.Is(err, errs.Alias) || errors.Is(err, fs.ErrPermission) {
			return nil
		}
		return err
	})
	if err == nil {
		clear(b.touched)
	}
	return err
}

// discard removes what parts it can. One that stays is stale: never captured,
// and replaced by the next write.
func (b *Batch) discard() {
	b.window.reset()
	for _, group := range b.byFolder() {
		_ = b.each([][]*part{group}, func(d *Dir, p *part) error {
			_ = d.removePart(p.name)
			return nil
		})
	}
	clear(b.parts)
	clear(b.aside)
	clear(b.folded)
	clear(b.inodes)
}
