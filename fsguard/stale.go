package fsguard

import "slices"

// A part is stale once the writer that made it has died.

// removeStale clears p's name, unless what has it is another part of this
// batch, whose name the filesystem cannot tell from p's.
func (b *Batch) removeStale(d *Dir, p *part) error {
	st, err := d.Lstat(p.name)
	if err != nil {
		return err
	}
	b.mu.Lock()
	ours, twin := b.inodes[st.identity()], b.folded[p.folded()] > 1
	b.mu.Unlock()
	if ours || twin && b.root.FoldsCase() {
		return sameName(p.target)
	}
	return d.removePart(p.name)
}

// RemovePart deletes at once the parts that a dead writer left beside a, and beside the
// folders on the way. Commit then also syncs those folders, as that writer would have.
func (b *Batch) RemovePart(a Address) error {
	if b.root == nil {
		return errNoRoot
	}
	b.mu.Lock()
	seen := b.touched[a.Dir()]
	b.touched[a.Dir()] = true
	b.mu.Unlock()
	if !seen && a.Dir() != "" {
		if err := b.RemovePart(a.Dir()); err != nil {
			return err
		}
	}
	name := siblingName(a.Base(), ownPart)
	if st, err := b.root.Lstat(a.Dir().Join(name)); err != nil || st.Kind == Missing {
		return err
	}
	return b.change(a, false, false, func(d *Dir) error {
		if !b.stale(d, name) {
			return nil
		}
		return d.removePart(name)
	})
}

// sweep empties a folder if all it holds is stale parts.
func (b *Batch) sweep(parent *Dir, name string) (empty bool, err error) {
	d, err := b.root.enter(parent, name)
	if err != nil {
		return false, err
	}
	defer b.root.leave(d)
	names, err := d.Names()
	if err != nil || slices.ContainsFunc(names, func(name string) bool { return !b.stale(d, name) }) {
		return false, err
	}
	for _, name := range names {
		if err := d.removePart(name); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (b *Batch) stale(d *Dir, name string) bool {
	if !hiddenWith(name, ownPart) {
		return false
	}
	st, _ := d.Lstat(name) // what cannot be examined is kept
	b.mu.Lock()
	defer b.mu.Unlock()
	return (st.Kind == File || st.Kind == Link || st.Kind == Folder) && b.parts[d.address(name)] == nil
}

// removePart removes a file, a link, or a folder with all that is in it.
func (d *Dir) removePart(name string) error {
	if st, _ := d.Lstat(name); st.Kind != Folder {
		return d.remove(name, false)
	}
	folder, err := d.OpenDir(name)
	if err != nil {
		return err
	}
	names, err := folder.Names()
	for i := 0; i < len(names) && err == nil; i++ {
		err = folder.removePart(names[i])
	}
	folder.self.release()
	if err != nil {
		return err
	}
	return d.remove(name, true)
}
