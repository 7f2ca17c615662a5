package upkeep

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/repocopy"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
)

// Space is what upkeep did to the bytes that count against the quota.
type Space struct {
	Before int64 `json:"before"`
	After  int64 `json:"after"`
	// Deferred, if set, is why some could not be freed yet. A later
	// gc frees it.
	Deferred string `json:"deferred,omitempty"`
}

// Reclaim removes the pins, content, private files and objects that no checkpoint needs, merges
// and packs what is left, sweeps temporaries and takes the account afresh.
func Reclaim(ctx context.Context, tx *store.Tx, own *store.Log) (Space, error) {
	return (&reclaimer{Tx: tx}).reclaim(ctx, own)
}

func (r *reclaimer) reclaim(ctx context.Context, own *store.Log) (space Space, err error) {
	space.Before, err = r.Used()
	if err != nil {
		return space, err
	}
	// What is removed must not be needed by any ledger that a crash could leave.
	if err := own.Sync(); err != nil {
		return space, err
	}
	r.all, err = readCatalogs(ctx, r.Tx, own)
	if err != nil {
		return space, err
	}
	for _, step := range []func(context.Context) error{r.survey, r.settlePins, r.sweepVault, r.sweepStates, r.Release, r.compact, r.account} {
		if err := cmp.Or(ctx.Err(), step(ctx)); err != nil {
			return space, err
		}
	}
	space.After, err = r.Used()
	space.Deferred = r.deferred
	return space, err
}

// Vacate removes a retired store from the owner's repository: the pins, the
// objects that only they held, and the state. Objects that git is too busy to let
// go of are left to git gc.
func Vacate(ctx context.Context, tx *store.Tx) error {
	pins, err := tx.Git.Refs(history.Pins)
	if err != nil {
		return err
	}
	var names []string
	for _, pin := range pins {
		names = append(names, pin.Name)
	}
	if err := tx.Git.DeleteRefs(ctx, names); err != nil {
		return err
	}
	tx.Git.RemoveOwnRefFolders(ctx)
	if err := (&reclaimer{Tx: tx}).compact(ctx); err != nil {
		return err
	}
	return tx.Empty()
}

type reclaimer struct {
	*store.Tx
	all catalogs

	pins   []owner.Ref
	strays []string           // the manifests of pins that no ledger knows
	wanted map[string]pack.ID // the pins that checkpoints need
	kept   map[string]bool    // and those that they keep if they are there
	needed map[*catalog]map[string]bool
	// unsure is set if a manifest cannot be read. Until it is mended or pruned,
	// any content may be its.
	unsure bool

	inVault map[vault.Name]fsguard.Address // a path that has each needed content
	copies  map[repocopy.Record]bool
	unswept error // why the vault may still have what is not needed

	held     pack.Set // what the checkpoints hold, without their history
	stored   int64    // bytes in the content stores
	deferred string
}

const manifestTrailer = "\nSprawling-Manifest: "

// survey works out which pins and content are needed.
func (r *reclaimer) survey(ctx context.Context) (err error) {
	if r.pins, err = r.Git.Refs(history.Pins); err != nil {
		return err
	}
	for _, pin := range r.pins {
		if known, _ := r.all.lookUp(pin.ID.String()); known {
			continue
		}
		c, err := r.Objects.Commit(pin.ID)
		if _, digest, found := strings.Cut(c.Message, manifestTrailer); found {
			digest, _, _ = strings.Cut(digest, "\n")
			r.strays = append(r.strays, digest)
		} else if failedToLook(err) {
			return err
		}
	}
	r.wanted, r.kept, r.needed = map[string]pack.ID{}, map[string]bool{}, map[*catalog]map[string]bool{}
	for _, b := range r.all {
		r.needed[b] = map[string]bool{}
		for _, c := range b.checkpoints {
			if err := cmp.Or(ctx.Err(), r.need(b, c.Checkpoint)); errors.Is(err, errs.NotFound) || errors.Is(err, errs.Corrupt) {
				r.unsure, r.deferred = true, "a checkpoint is damaged; `sprawlctl verify` names it"
			} else if err != nil {
				return err
			}
		}
		for _, digest := range r.strays {
			if err := r.need(b, &history.Checkpoint{Manifest: digest}); failedToLook(err) {
				return err
			}
		}
	}
	return nil
}

func (r *reclaimer) need(b *catalog, c *history.Checkpoint) error {
	needs, err := b.Needs(c)
	maps.Copy(r.wanted, needs.Pins)
	r.kept[needs.Kept] = true
	keeper := plumbing.NewHash(strings.TrimPrefix(needs.Kept, history.KeptPins))
	if has, _ := r.Objects.Has(keeper); has { // a bundle has none
		r.wanted[needs.Kept] = keeper
	}
	for _, digest := range needs.Content {
		r.needed[b][digest] = true
	}
	return err
}

// failedToLook is true of an error that says nothing of what is stored.
func failedToLook(err error) bool {
	return slices.Contains([]errs.Code{errs.IO, errs.Interrupted, errs.Other}, errs.CodeOf(err))
}

// settlePins deletes the pins that are done with, puts back those that were
// lost, and packs the rest.
func (r *reclaimer) settlePins(ctx context.Context) error {
	var dead []string
	lost := maps.Clone(r.wanted)
	for _, pin := range r.pins {
		if id, wanted := r.wanted[pin.Name]; wanted {
			if id == pin.ID {
				delete(lost, pin.Name)
			}
			continue
		}
		if id := pin.ID.String(); r.all.retired(id) || history.Auxiliary(pin.Name, pin.ID) && !r.kept[pin.Name] && !r.unsure {
			dead = append(dead, pin.Name)
		}
	}
	if err := r.Git.DeleteRefs(ctx, dead); err != nil {
		return err
	}
	if err := r.Git.PackRefs(ctx, history.Pins); err != nil || len(lost) == 0 {
		return err
	}
	// A ref to what is not whole would stop git gc.
	shallow, err := r.Git.Shallow()
	if err == nil {
		_, err = r.Objects.Reachable(ctx, pack.Walk{Tips: slices.Collect(maps.Values(lost)), Shallow: shallow})
	}
	if errors.Is(err, errs.Corrupt) {
		return nil
	} else if err != nil {
		return err
	}
	return r.Git.PinAll(ctx, lost)
}

func (r *reclaimer) sweepStates(ctx context.Context) error {
	for _, b := range r.all {
		if err := sweepParts(b.Folder); err != nil {
			return err
		}
		for digest, err := range b.Content.All() {
			err = cmp.Or(err, ctx.Err())
			if err == nil {
				err = r.sweepContent(b, digest)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reclaimer) sweepContent(b *catalog, digest ledger.Digest) error {
	if !r.unsure && !r.needed[b][string(digest)] {
		return b.Content.Remove(digest)
	}
	size, err := b.Content.Size(digest)
	r.stored += size
	return err
}

// sweepParts goes through a state folder, apart from the evidence of guarded
// changes, which is never altered, and the states of other worktrees.
func sweepParts(folder *fsguard.Store) error {
	names, err := folder.Names("")
	if err != nil {
		return err
	}
	for _, name := range names {
		if name == "sealed" || name == "worktrees" {
			continue
		}
		st, err := folder.Info(name)
		if st.Kind == fsguard.Folder {
			err = sweepParts(folder.Sub(name))
		}
		if err != nil {
			return err
		}
	}
	return folder.SweepParts("")
}

// compact merges our packs, and drops what nothing reaches. The owner's history
// is walked only if they have an object that no checkpoint holds.
func (r *reclaimer) compact(ctx context.Context) (err error) {
	tips := slices.Collect(maps.Values(r.wanted))
	if r.held, err = r.Reach(ctx, tips, tips); err != nil {
		return err
	}
	if r.Git.Precious {
		r.deferred = "extensions.preciousObjects forbids deleting objects; `sprawlctl store move home` keeps new ones out of git"
		return r.Objects.Tidy(ctx)
	}
	var failure error
	// The roots are read once Compact has begun, so that it notices any object
	// that git reuses after that.
	alive := sync.OnceValue(func() (alive pack.Set) {
		alive, failure = r.alive(ctx, tips)
		return alive
	})
	err = r.Objects.Compact(ctx, func(id pack.ID) bool { return r.held.Has(id) || alive().Has(id) || failure != nil })
	err = cmp.Or(err, failure)
	if errors.Is(err, errs.Busy) {
		r.deferred = err.Error()
		return nil
	} else if err != nil {
		return err
	}
	reused, err := r.Objects.Reused()
	if slices.ContainsFunc(reused, func(id pack.ID) bool { return r.all.retired(id.String()) }) {
		r.deferred = "git has reused an object of these checkpoints in the last few minutes"
	}
	return err
}

// alive returns what git can reach, or may be about to. Git keeps a loose object
// for weeks after its last ref has gone, as a dropped stash shows, and expects
// what that object names to stay as long.
func (r *reclaimer) alive(ctx context.Context, tips []pack.ID) (pack.Set, error) {
	if err := r.awaitGit(ctx); err != nil {
		return nil, err
	}
	roots, err := r.Roots()
	if err != nil {
		return nil, err
	}
	loose, err := r.Objects.Loose()
	if err != nil {
		return nil, err
	}
	reused, err := r.Objects.Reused()
	if err != nil {
		return nil, err
	}
	tips = slices.Concat(tips, roots.Staged, roots.Logged, loose, reused, owner.Tips(roots.Refs))
	return r.Reach(ctx, tips, nil)
}

// awaitGit outlasts a git status, which locks the index for a moment.
func (r *reclaimer) awaitGit(ctx context.Context) error {
	err := r.Git.Idle()
	for tries := 0; tries < 10 && errors.Is(err, errs.Busy) && ctx.Err() == nil; tries++ {
		time.Sleep(50 * time.Millisecond)
		err = r.Git.Idle()
	}
	return err
}

// account counts the content stores, the vault, and of the objects that git gc has taken
// over, those that checkpoints hold and the commits they were made on do not.
func (r *reclaimer) account(ctx context.Context) error {
	var heads []pack.ID
	for _, b := range r.all {
		for _, c := range b.checkpoints {
			heads = append(heads, plumbing.NewHash(c.Head))
		}
	}
	owners, err := r.Reach(ctx, heads, heads)
	if err != nil {
		return err
	}
	maps.DeleteFunc(r.held, func(id pack.ID, _ plumbing.ObjectType) bool { return owners.Has(id) })
	taken, err := r.Objects.Footprint(r.held)
	if err != nil {
		return err
	}
	return r.Account(r.stored + taken + r.VaultSize(ctx))
}
