package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
)

// Placing says where a workspace that has no store yet gets one.
type Placing struct {
	// Default applies where sprawl.store is not set. The zero value is the home.
	Default store.Kind
	// Say, if set, is told in a sentence when the home cannot be used, or the like.
	Say func(string)
}

func (p Placing) say(sentence string) {
	if p.Say != nil {
		p.Say(sentence)
	}
}

func (p Placing) kind(o owner.Owner) (store.Kind, error) {
	setting, _ := o.Dir().Config.Get("sprawl.store")
	kind := cmp.Or(store.Kind(strings.ToLower(setting)), p.Default, store.Home)
	if kind != store.Home && kind != store.Git {
		return "", errs.New(errs.Invalid, "sprawl.store is %q, which is neither home nor git", setting).
			WithHint("set it with `git config sprawl.store home`, or unset it")
	}
	return kind, nil
}

// A place is where an owner's store is. If there is none, it is an empty one in the
// owner's git folder.
type place struct {
	*store.Store
	entry      *home.Entry // of a home store
	exists     bool
	unfinished bool // a move has left something in the owner's git folder
}

// inHome returns a folder's entry, or nil. A home that cannot be used has none.
func inHome(ctx context.Context, folder string) (e *home.Entry, err error) {
	h, err := home.Open(ctx)
	if err == nil {
		e, err = h.Find(folder)
	}
	if errors.Is(err, home.ErrUnusable) {
		return nil, nil
	}
	return e, err
}

// find only reads. A store in the owner's git wins over one in the home.
func (w *Workspace) find(ctx context.Context, o owner.Owner) (at place, err error) {
	if at.exists, at.unfinished, err = store.Probe(o.Dir()); err != nil {
		return at, err
	}
	if !at.exists {
		folder, err := o.MainRoot()
		if err == nil {
			at.entry, err = inHome(ctx, folder)
		}
		if kind, _ := w.placing.kind(o); errors.Is(err, home.ErrClosed) && kind == store.Git {
			err = nil // whoever asks for a store in git need not have a home
		}
		if err != nil {
			return at, err
		}
		at.exists = at.entry != nil
	}
	at.Store, err = w.open(ctx, o, at.entry)
	return at, err
}

// claim is find for a writer, who needs the store to exist or to be free to make.
func (w *Workspace) claim(ctx context.Context, o owner.Owner) (place, error) {
	at, err := w.find(ctx, o)
	if err == nil && at.unfinished {
		if err = w.finishMove(ctx, o); err == nil {
			at, err = w.find(ctx, o)
		}
	}
	if err != nil || at.exists {
		return at, err
	}
	_, plain := o.Repository()
	mayBeInGit := plain == nil && !o.Dir().SHA256
	kind, err := w.placing.kind(o)
	if err != nil {
		return at, err
	}
	// Package repo keeps no store in the home unless it is told to.
	if kind == store.Git && (mayBeInGit || plain != nil && w.placing.Default == store.Git) {
		return at, plain
	}
	entry, err := claimInHome(ctx, o, nil)
	if errors.Is(err, home.ErrUnusable) && mayBeInGit {
		w.placing.say(fmt.Sprintf("checkpoints go in %s, because %v", at.Path(), err))
		return at, nil
	} else if err != nil {
		return at, err
	}
	at.entry, at.exists = entry, true
	at.Store, err = w.open(ctx, o, entry)
	return at, err
}

// claimInHome makes the owner's store or, given the one that was found, notes that
// it is this folder's now.
func claimInHome(ctx context.Context, o owner.Owner, found *home.Entry) (*home.Entry, error) {
	folder, err := o.MainRoot()
	if err != nil || found != nil && found.Current(folder) {
		return found, err
	}
	h, err := home.Open(ctx)
	if err == nil && found == nil {
		err = h.CheckOutside(o.Root()) // which may be a linked worktree
	}
	if err != nil {
		return nil, err
	}
	return h.Claim(ctx, folder, owner.InitBare)
}

// lock makes the caller the writer of the owner's store, which may be moved or
// dropped while it waits.
func (w *Workspace) lock(ctx context.Context, o owner.Owner) (*store.Tx, place, error) {
	for {
		at, err := w.claim(ctx, o)
		if err != nil {
			return nil, at, err
		}
		tx, err := at.Write(ctx)
		if at.entry != nil && err != nil {
			return nil, at, home.Explain(err)
		} else if err != nil {
			return nil, at, err
		}
		if still, err := w.stands(ctx, o, at); err != nil {
			tx.End()
			return nil, at, err
		} else if still {
			return tx, at, nil
		}
		tx.End()
	}
}

// stands reports whether the place is still that of the owner's store. Every move
// needs the lock of both places, so to the holder of either the answer is firm.
func (w *Workspace) stands(ctx context.Context, o owner.Owner, at place) (bool, error) {
	now, err := w.find(ctx, o)
	if err != nil || now.unfinished {
		return false, err
	} else if at.entry != nil {
		return now.entry != nil && now.entry.ID == at.entry.ID, nil
	}
	return now.entry == nil && (now.exists || !at.exists), nil
}

// A storeKey tells a workspace's stores apart. Its repository may be made anew
// with another hash.
type storeKey struct {
	entry, owner string // git folders
	sha256       bool
}

// open returns the store in an entry of the home or, without one, in the owner's
// git folder. It stays open, since it keeps its packs mapped.
func (w *Workspace) open(ctx context.Context, o owner.Owner, e *home.Entry) (s *store.Store, err error) {
	key := storeKey{sha256: o.Dir().SHA256}
	var repository *owner.GitDir
	if _, plain := o.Repository(); plain == nil {
		repository, key.owner = o.Dir(), o.Dir().Common.Root()
	}
	if e != nil {
		key.entry = e.Dir.Root()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if s = w.stores[key]; s != nil {
		return s, nil
	}
	ctx = fsguard.AlwaysOrdered(ctx) // only Update writes to it
	if repository != nil {
		repository = repository.In(ctx)
	}
	if e == nil {
		s = store.Open(o.Dir().In(ctx), w.opts.Clock)
		s.KeepPrivateIn(annexOf(o))
	} else if s, err = store.OpenHome(ctx, e.Dir.Root(), repository, w.opts.Clock); err != nil {
		return nil, err
	}
	w.stores[key] = s
	return s, nil
}

// closeStores unmaps their files, which Windows would not let anyone remove. They
// can still be used.
func (w *Workspace) closeStores() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.stores {
		err = errors.Join(err, s.Close())
	}
	return err
}

// A Location is where a workspace's store is. Both are "" until it has one.
type Location struct {
	Kind store.Kind `json:"kind"`
	// Path is a git folder, so `git --git-dir` reads any checkpoint.
	Path string `json:"path"`
}

func (at place) location() Location {
	if !at.exists {
		return Location{}
	}
	return Location{at.Kind, at.Path()}
}

// Location says where the store is. It reads nothing of it.
func (w *Workspace) Location(ctx context.Context) (Location, error) {
	o, err := w.owner(ctx)
	if err != nil {
		return Location{}, err
	}
	at, err := w.find(ctx, o)
	return at.location(), err
}

// Folder returns the workspace's state folder, which may not exist.
func (w *Workspace) Folder(ctx context.Context) (*fsguard.Store, error) { return w.folder(ctx, w.find) }

// MakeFolder is [Workspace.Folder] for one who writes there under a lock of its own.
func (w *Workspace) MakeFolder(ctx context.Context) (*fsguard.Store, error) {
	return w.folder(ctx, func(ctx context.Context, o owner.Owner) (place, error) {
		if err := owner.CheckRoot(o); err != nil {
			return place{}, err
		}
		at, err := w.claim(ctx, o)
		if err == nil {
			err = at.keepState(o)
		}
		return at, err
	})
}

func (w *Workspace) folder(ctx context.Context, locate func(context.Context, owner.Owner) (place, error)) (*fsguard.Store, error) {
	o, err := w.owner(ctx)
	if err != nil {
		return nil, err
	}
	at, err := locate(ctx, o)
	if err != nil {
		return nil, err
	}
	return at.Folder(o.StateID()).In(ctx), nil
}

// keepState is [owner.Checkout.KeepState], where the owner's git may be written.
func (at place) keepState(o owner.Owner) error {
	if at.Kind == store.Home {
		return nil
	}
	checkout, err := o.Repository()
	if err != nil {
		return err
	}
	return checkout.KeepState()
}
