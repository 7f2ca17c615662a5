package engine

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/stage"
)

// A HomeEntry is a workspace whose store is in the home, or the private folder of one whose
// store is in git.
type HomeEntry struct {
	ID string `json:"id"`
	// Folder is where it is, or was last seen.
	Folder string     `json:"folder"`
	State  home.State `json:"state"`
	// GoneSince is when upkeep first found the folder gone, if it has.
	GoneSince time.Time `json:"gone_since,omitzero"`
	// Kind is where its checkpoints are, and Store its folder in the home.
	Kind  store.Kind `json:"kind"`
	Store string     `json:"store"`
	// Bytes leaves out the files that the store shares with git.
	Bytes int64 `json:"bytes"`
}

func describeEntry(ctx context.Context, e *home.Entry) HomeEntry {
	k := HomeEntry{ID: e.ID, Kind: store.Home, Store: e.Dir.Root()}
	if k.Folder, k.State = e.Locate(); k.State == home.Gone {
		k.GoneSince = e.Gone
	} else if k.State == home.Present && !leadsTo(ctx, k.Folder, e) {
		k.State = home.Hidden
	}
	if e.Annex() {
		k.Kind = store.Git
		k.Bytes, _ = store.PrivateSize(e.Dir)
		return k
	}
	// A store that is damaged, or being written, must not hide the others.
	if s, err := store.OpenHome(ctx, k.Store, nil, time.Now); err == nil {
		defer s.Close()
		k.Bytes, _ = s.Size()
	}
	return k
}

// leadsTo reports whether a command in folder would use that folder's entry, and not
// another store of a repository there or above. In doubt, it would.
func leadsTo(ctx context.Context, folder string, e *home.Entry) bool {
	checkout, err := owner.Find(ctx, folder)
	if err != nil || checkout.Root() != folder && (refused(checkout) || standsApart(ctx, folder)) {
		return true
	}
	if e.Annex() {
		s := store.Open(checkout.GitDir, time.Now)
		defer s.Close()
		id, err := s.Annex()
		return id == e.ID || err != nil
	}
	inGit, _, _ := store.Probe(checkout.GitDir)
	main, _ := checkout.MainRoot()
	return !inGit && main == folder
}

// Hidden returns the stores of the workspace's folder, and of those in it, that no
// command reaches any more, since another store has taken their place.
func (w *Workspace) Hidden(ctx context.Context) ([]HomeEntry, error) {
	o, err := w.owner(ctx)
	if err != nil {
		return nil, err
	}
	main, err := o.MainRoot()
	hidden := []HomeEntry{}
	entries, _ := homeEntries(ctx) // a store in git works without a home
	for _, e := range entries {
		if !e.Within(w.root) && !e.Within(main) {
			continue
		}
		if k := describeEntry(ctx, e); k.State == home.Hidden {
			hidden = append(hidden, k)
		}
	}
	return hidden, err
}

// Holds reports whether a checkpoint of a store in the home has a path.
func (k HomeEntry) Holds(ctx context.Context, path fsguard.Address) (bool, error) {
	s, err := store.OpenHome(ctx, k.Store, nil, time.Now)
	if err != nil {
		return false, err
	}
	defer s.Close()
	pins, err := s.Git.Refs(history.RunPins)
	for _, pin := range pins {
		files, err := stage.OfCommit(s.Objects, pin.ID)
		if err != nil {
			return false, err
		}
		if node, err := files.Node(path); err != nil || node.Kind != stage.Absent {
			return err == nil, err
		}
	}
	if err != nil {
		return false, err
	}
	return upkeep.HoldsPrivate(ctx, s, path)
}

func homeEntries(ctx context.Context) ([]*home.Entry, error) {
	h, err := home.Open(ctx)
	if err != nil {
		return nil, err
	}
	return h.List()
}

// entriesAndAnnexes is homeEntries, and those that are no store.
func entriesAndAnnexes(ctx context.Context) ([]*home.Entry, error) {
	h, err := home.Open(ctx)
	if err != nil {
		return nil, err
	}
	stores, err := h.List()
	annexes, annexErr := h.Annexes().List()
	return append(stores, annexes...), cmp.Or(err, annexErr)
}

func isAt(e *home.Entry, folder string) bool {
	at, _ := e.Locate()
	return at == folder
}

// ListHome returns what the home holds. It writes nothing.
func ListHome(ctx context.Context) ([]HomeEntry, error) {
	entries, err := entriesAndAnnexes(ctx)
	all := []HomeEntry{}
	for _, e := range entries {
		all = append(all, describeEntry(ctx, e))
	}
	return all, cmp.Or(err, ctx.Err())
}

// FindInHome returns the workspace with that id, or the only one with that folder.
func FindInHome(ctx context.Context, name string) (HomeEntry, error) {
	e, err := namedEntry(ctx, name)
	if err != nil {
		return HomeEntry{}, err
	}
	return describeEntry(ctx, e), nil
}

func namedEntry(ctx context.Context, name string) (*home.Entry, error) {
	entries, err := entriesAndAnnexes(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(entries, func(e *home.Entry) bool { return e.ID == name }); i >= 0 {
		return entries[i], nil
	}
	folder, err := fsguard.RealPath(name)
	if err != nil { // it may be gone
		folder, _ = filepath.Abs(name)
	}
	entries = slices.DeleteFunc(entries, func(e *home.Entry) bool { return name == "" || !isAt(e, folder) })
	switch len(entries) {
	case 0:
		return nil, errs.New(errs.NotFound, "the home has no workspace %q", name).WithHint("`sprawlctl workspaces` lists them")
	case 1:
		return entries[0], nil
	}
	return nil, errs.New(errs.Invalid, "%d workspaces have had the folder %q", len(entries), folder).WithHint("give an id from `sprawlctl workspaces`")
}

// DropFromHome removes the store that [FindInHome] finds, for good.
func DropFromHome(ctx context.Context, name string) (HomeEntry, error) {
	e, err := namedEntry(ctx, name)
	if err != nil {
		return HomeEntry{}, err
	}
	entry := describeEntry(ctx, e)
	return entry, drop(ctx, e)
}

func drop(ctx context.Context, e *home.Entry) error {
	lock, err := store.Lock(ctx, e.Dir)
	if err != nil {
		return home.Explain(err)
	}
	if err := errors.Join(e.Disown(ctx), lock.Unlock()); err != nil {
		return err
	}
	return e.Remove()
}

const defaultKeepGone = "30d"

// sweepHome drops the workspaces that have long been gone. They are not the
// caller's, so it goes by the user's own settings and by the real clock.
func sweepHome(ctx context.Context) error {
	h, err := home.Open(ctx)
	if err != nil {
		return err
	}
	gone, err := h.Sweep(ctx, time.Now())
	annexes, annexErr := h.Annexes().Sweep(ctx, time.Now())
	gone, err = append(gone, annexes...), cmp.Or(err, annexErr)
	if err != nil || len(gone) == 0 {
		return err
	}
	user, err := owner.OpenPlain(ctx, h.Path())
	if err != nil {
		return err
	}
	setting, _ := user.Dir().Config.Get("sprawl.keepGone")
	keep, err := ParseAge(cmp.Or(setting, defaultKeepGone))
	if err != nil { // such as "never"
		return err
	}
	due, err := h.FollowMoved(ctx, slices.DeleteFunc(gone, func(e *home.Entry) bool { return e.GoneFor(time.Now()) < keep }))
	if err != nil {
		return err
	}
	for _, e := range due {
		err = errors.Join(err, drop(ctx, e))
	}
	return err
}
