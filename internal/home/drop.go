package home

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// A State is what has become of a store's folder.
type State string

const (
	Present State = "present"
	// Hidden is a folder that is there, and now leads to another store.
	Hidden State = "hidden"
	// Gone is a folder that is deleted, or whose path another folder has taken.
	Gone State = "gone"
	// Unreachable is one that cannot be looked for, as on an absent volume.
	Unreachable State = "unreachable"
)

const (
	sweptFile  = ".swept"
	sweepEvery = 24 * time.Hour
)

// List returns every store, in the order of their ids.
func (h *Home) List() (all []*Entry, err error) {
	ids, err := h.stores.Names("")
	for _, id := range ids {
		e, err := h.Entry(id)
		if err != nil {
			return nil, err
		} else if e != nil {
			all = append(all, e)
		}
	}
	return all, h.unreadable(err)
}

// Locate returns where the store's folder is, or was last seen.
func (e *Entry) Locate() (folder string, _ State) {
	folder = string(e.Folder)
	if folder == "" {
		return "", Unreachable
	}
	_, err := e.Dir.At(folder).Stat("")
	if err == nil {
		if found, _ := e.home.Find(folder); found != nil && found.ID == e.ID {
			return folder, Present
		}
		if fsguard.Identity(folder) == e.Identity {
			return folder, Hidden
		}
	}
	if renamed := e.renamedTo(); renamed != "" && renamed != folder {
		return renamed, Present
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) || !e.mounted() {
		return folder, Unreachable
	}
	return folder, Gone
}

// mounted reports whether the folder's filesystem is where it was.
func (e *Entry) mounted() bool {
	volume := string(e.Volume)
	if _, err := e.Dir.At(volume).Stat(""); err != nil || fsguard.Identity(volume) != e.VolumeIdentity {
		return false
	}
	parent := filepath.Dir(volume)
	return parent == volume || e.home.device(parent) != e.home.device(volume)
}

// Exists reports whether the store is still there.
func (e *Entry) Exists() bool {
	st, err := e.Dir.Info(recordFile)
	return err != nil || st.Kind != fsguard.Missing
}

// Disown ends the store, whose writers the caller holds off, unless its record has
// changed since it was read. Its files are left for [Entry.Remove], or else for
// [Home.Sweep].
func (e *Entry) Disown(ctx context.Context) error {
	return e.home.locked(ctx, func() error {
		if now, err := e.home.Entry(e.ID); now == nil {
			return err
		} else if now.Folder != e.Folder || !now.Gone.Equal(e.Gone) {
			return errs.New(errs.Busy, "the workspace %s has moved or come back meanwhile", e.ID).WithHint("look again with `sprawlctl workspaces`")
		}
		if err := e.Dir.Remove(recordFile); err != nil {
			return Explain(err)
		}
		return e.Dir.SyncDir("")
	})
}

// Remove deletes the files of a store that has no record.
func (e *Entry) Remove() error { return e.Dir.RemoveAll("") }

// RemoveUnrecorded removes what there is of an entry that is half made or half
// removed. id may be any text.
func (h *Home) RemoveUnrecorded(id string) error {
	e := Entry{Dir: h.stores.Sub(id)}
	if !isID(id) || e.Exists() {
		return nil
	}
	return e.Remove()
}

// Sweep, at most once a day, notes the folders that have gone or come back and
// removes what crashes left. It returns the stores whose folders are gone.
func (h *Home) Sweep(ctx context.Context, now time.Time) (gone []*Entry, err error) {
	last, err := h.stores.Info(sweptFile)
	if err != nil || now.Sub(time.Unix(0, last.Mtime)).Abs() < sweepEvery {
		return nil, err
	}
	if st, err := h.stores.Info(""); st.Kind == fsguard.Missing {
		return nil, err
	}
	err = h.locked(ctx, func() error {
		all, err := h.List()
		if err != nil {
			return err
		}
		for _, e := range all {
			if err := e.review(now); err != nil {
				return err
			}
			if !e.Gone.IsZero() {
				gone = append(gone, e)
			}
		}
		return errors.Join(h.stores.WriteCache(sweptFile, nil), h.sweepLeftovers(now))
	})
	return gone, err
}

// GoneFor returns how long the folder has been missing at least: by the clock, and by
// the days on which that was seen.
func (e *Entry) GoneFor(now time.Time) time.Duration {
	return min(now.Sub(e.Gone), time.Duration(e.DaysGone)*sweepEvery)
}

func (e *Entry) review(now time.Time) error {
	r := e.record
	switch folder, state := e.Locate(); {
	case folder != string(e.Folder):
		return e.assign(e.home.describe(folder))
	case state == Gone:
		r.Gone, r.DaysGone = cmp.Or(r.Gone, now.UTC()), r.DaysGone+1
	case r.Gone.IsZero():
		return nil
	default:
		r.Gone, r.DaysGone = time.Time{}, 0
	}
	return e.write(r)
}

// sweepLeftovers removes the index files that lead nowhere, and the stores that
// have no record and that nobody is still making.
func (h *Home) sweepLeftovers(now time.Time) error {
	names, err := h.stores.Names("")
	for _, name := range names {
		if strings.HasPrefix(name, ".by-") {
			err = errors.Join(err, h.sweepIndex(name))
			continue
		}
		st, statErr := h.stores.Info(name)
		e := Entry{Dir: h.stores.Sub(name)}
		if statErr == nil && st.Kind == fsguard.Folder && isID(name) && !e.Exists() && now.Sub(time.Unix(0, st.Mtime)) > sweepEvery {
			err = errors.Join(err, e.Remove())
		}
	}
	return err
}

func (h *Home) sweepIndex(index string) error {
	names, err := h.stores.Names(index)
	for _, name := range names {
		if e, failed := h.indexed(index + "/" + name); e == nil && failed == nil {
			err = errors.Join(err, h.stores.Remove(index+"/"+name))
		}
	}
	return err
}
