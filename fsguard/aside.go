package fsguard

import (
	"errors"
	"io/fs"
	"runtime"
)

// MkdirAside is [Batch.Mkdir] for a folder that is to be filled. It waits beside a, and
// lands whole at Commit, so what is written in it needs no part or rename of its own. One
// that appears at a meanwhile is [errs.Conflict].
func (b *Batch) MkdirAside(a Address, perm uint32) error {
	// Windows renames no folder in which any program has a file open.
	if _, holder := b.onDisk(a); holder != nil || runtime.GOOS == "windows" {
		return b.Mkdir(a, perm)
	}
	if b.root != nil {
		if st, _ := b.root.Lstat(a); st.Kind != Missing {
			return b.Mkdir(a, perm)
		}
	}
	return b.prepare(a, false, Stat{}, func(parent *Dir, name string, _ Stat) (Stat, error) {
		if err := parent.mkdir(name, perm&0o777|0o700); err != nil {
			return Stat{}, err
		}
		d, err := b.root.enter(parent, name)
		if err != nil {
			return Stat{}, parent.removeIfFailed(name, err)
		}
		defer b.root.leave(d)
		st, err := d.Stat()
		if err == nil {
			err = b.adopt(d, perm)
		}
		return st, parent.removeIfFailed(name, err)
	})
}

// onDisk returns where a lies until Commit, and the waiting folder that holds it, if any.
func (b *Batch) onDisk(a Address) (Address, *part) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for folder := a; folder != "" && len(b.aside) > 0; folder = folder.Dir() {
		if p := b.aside[folder]; p != nil {
			return p.address() + a[len(folder):], p
		}
	}
	return a, nil
}

// createInside makes a under its own name, in d, which lies in the waiting folder holder.
func (b *Batch) createInside(holder *part, d *Dir, a Address, create creator) error {
	made, err := create(d, a.Base(), Stat{})
	if errors.Is(err, fs.ErrExist) {
		return sameName(a)
	} else if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.touched[Address(d.self.name)] = true
	if b.landed != nil && made.Kind == File {
		holder.inside = append(holder.inside, filed{a, made})
	}
	return nil
}

// filed is a file in a waiting folder.
type filed struct {
	target Address
	made   Stat
}
