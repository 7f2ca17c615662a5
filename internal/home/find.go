package home

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Find returns the store of a folder, whose path has its links resolved, or nil.
func (h *Home) Find(folder string) (*Entry, error) {
	is := fsguard.Identity(folder)
	here, err := h.indexed(byPath(path(folder)))
	if err != nil || here != nil && here.Identity == is {
		return here, err
	}
	if is != "" {
		same, err := h.indexed(byIdentity(is))
		if err != nil || same != nil && !same.snapshotAt(folder) {
			return same, err
		}
	}
	if here == nil || here.renamedTo() != "" {
		return nil, nil
	}
	return here, nil
}

// Within reports whether the store's folder was last seen at or below folder.
func (e *Entry) Within(folder string) bool { return within(folder, string(e.Folder)) }

func within(folder, path string) bool {
	below, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(below)
}

// inPlace reports whether the store's own folder is where the record says.
func (e *Entry) inPlace() bool {
	return e.Identity != "" && fsguard.Identity(string(e.Folder)) == e.Identity
}

// snapshotAt reports whether a folder that has the store's identity is a copy all
// the same, as in a snapshot of the filesystem.
func (e *Entry) snapshotAt(folder string) bool {
	return e.inPlace() && e.home.device(string(e.Folder)) != e.home.device(folder)
}

// renamedTo looks for the store's folder under each other name that it, or one of
// the folders above it, could have been given.
func (e *Entry) renamedTo() string {
	if e.Identity == "" {
		return ""
	}
	at, below := string(e.Folder), ""
	for ; at != string(e.Volume) && at != filepath.Dir(at); at, below = filepath.Dir(at), filepath.Join(filepath.Base(at), below) {
		names, _ := e.Dir.At(filepath.Dir(at)).Names("") // what cannot be listed is not found
		for _, name := range names {
			folder := filepath.Join(filepath.Dir(at), name, below)
			if fsguard.Identity(folder) != e.Identity {
				continue
			}
			if real, err := fsguard.RealPath(folder); err == nil {
				return real
			}
		}
	}
	return ""
}

// Claim returns the store of a folder, having recorded where that is now. If it
// has none, fill makes one in the folder that it is given.
func (h *Home) Claim(ctx context.Context, folder string, fill func(*fsguard.Store) error) (e *Entry, err error) {
	if e, err = h.Find(folder); err != nil || e != nil && e.Current(folder) {
		return e, err
	}
	if err := h.CheckOutside(folder); e == nil && err != nil {
		return nil, err
	}
	err = h.locked(ctx, func() (err error) {
		if e, err = h.Find(folder); e == nil && err == nil {
			e, err = h.draft(folder, fill)
		}
		if err != nil {
			return err
		}
		return e.assign(h.describe(folder))
	})
	return e, err
}

// Current reports whether the record needs no change. A second way to the same
// folder, such as a bind mount, is none.
func (e *Entry) Current(folder string) bool {
	return e.Gone.IsZero() && e.Identity == fsguard.Identity(folder) && (e.Folder == path(folder) || e.inPlace())
}

// Follow records that the entry's folder is now that one.
func (e *Entry) Follow(ctx context.Context, folder string) error {
	if e.Current(folder) {
		return nil
	}
	return e.home.locked(ctx, func() error { return e.assign(e.home.describe(folder)) })
}

// Replace gives a folder a new store, once fill has made it whole. One that it
// had stays in the home until it is dropped.
func (h *Home) Replace(ctx context.Context, folder string, fill func(*fsguard.Store) error) error {
	if err := h.CheckOutside(folder); err != nil {
		return err
	}
	if err := h.create(); err != nil {
		return Explain(err)
	}
	e, err := h.draft(folder, fill)
	if err != nil {
		return err
	}
	return h.locked(ctx, func() error { return e.assign(h.describe(folder)) })
}

// draft makes a store, named after its folder. It has no record yet.
func (h *Home) draft(folder string, fill func(*fsguard.Store) error) (*Entry, error) {
	name := plainName(filepath.Base(folder))
	id := name[:min(len(name), 32)] + "-" + plainName(rand.Text()[:idRandom])
	e := &Entry{ID: id, Dir: h.stores.Sub(id), home: h}
	if err := fill(e.Dir); err != nil {
		return nil, errors.Join(Explain(err), e.Dir.RemoveAll(""))
	}
	return e, nil
}
