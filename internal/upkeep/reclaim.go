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
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/pack"
)

// Space mirrors timeline.Space, which documents the fields.
type Space struct {
	Before, After int64
	Deferred      string
}

// Reclaim removes the pins, content and objects that no checkpoint needs, merges
// and packs what is left, sweeps temporaries and takes the account afresh.
func Reclaim(ctx context.Context, s *workspace.Session) (space Space, err error) {
	if space.Before, err = s.Used(); err != nil {
		return space, err
	}
	// What is removed must not be needed by any ledger that a crash could leave.
	if err := s.Sync(); err != nil {
		return space, err
	}
	books, err := openShelf(ctx, s)
	if err != nil {
		return space, err
	}
	defer books.close()
	r := &reclaimer{Session: s, books: books}
	for _, step := range []func(context.Context) error{r.survey, r.settlePins, r.sweepStates, r.compact, r.account} {
		if err := cmp.Or(ctx.Err(), step(ctx)); err != nil {
			return space, err
		}
	}
	space.After, err = s.Used()
	space.Deferred = r.deferred
	return space, err
}

type reclaimer struct {
	*workspace.Session
	books shelf

	pins   []gitdir.Ref
	wanted map[string]pack.ID // the pins that checkpoints need
	needed map[*book]map[string]bool
	// unsure is set if a manifest cannot be read. Until it is mended or pruned,
	// any content may be its.
	unsure bool

	held     pack.Set // what the checkpoints hold, without their history
	stored   int64    // bytes in the content stores
	deferred string
}

const manifestTrailer = "\nSprawling-Manifest: "

// survey works out which pins and content are needed.
func (r *reclaimer) survey(ctx context.Context) (err error) {
	if r.pins, err = r.Git.Refs(workspace.Pins); err != nil {
		return err
	}
	var strays []string // the manifests of pins that no ledger knows
	for _, pin := range r.pins {
		if known, _ := r.books.standing(pin.ID.String()); known {
			continue
		}
		c, err := r.Objects.Commit(pin.ID)
		if _, digest, found := strings.Cut(c.Message, manifestTrailer); found {
			digest, _, _ = strings.Cut(digest, "\n")
			strays = append(strays, digest)
		} else if slices.Contains([]errs.Code{errs.IO, errs.Interrupted, errs.Other}, errs.CodeOf(err)) {
			return err
		}
	}
	r.wanted, r.needed = map[string]pack.ID{}, map[*book]map[string]bool{}
	for _, b := range r.books {
		r.needed[b] = map[string]bool{}
		for _, c := range b.checkpoints {
			r.wanted[c.pin()] = c.commit()
			if err := cmp.Or(ctx.Err(), r.need(b, c.Manifest)); errors.Is(err, errs.NotFound) || errors.Is(err, errs.Corrupt) {
				r.unsure, r.deferred = true, "a checkpoint is damaged; `sprawlctl verify` names it"
			} else if err != nil {
				return err
			}
		}
		for _, digest := range strays {
			if err := r.need(b, digest); slices.Contains([]errs.Code{errs.IO, errs.Interrupted, errs.Other}, errs.CodeOf(err)) {
				return err
			}
		}
	}
	return nil
}

func (r *reclaimer) need(b *book, manifest string) error {
	if r.needed[b][manifest] {
		return nil
	}
	r.needed[b][manifest] = true
	s, err := b.load("", manifest)
	if err != nil {
		return err
	}
	for _, digest := range s.Manifest.Stored() {
		r.needed[b][digest] = true
	}
	if staged := s.Manifest.Index.Staged; staged != "" {
		r.wanted[workspace.StagedPin(staged)] = plumbing.NewHash(staged)
	}
	return nil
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
		if id := pin.ID.String(); r.books.retired(id) || pin.Name == workspace.StagedPin(id) && !r.unsure {
			dead = append(dead, pin.Name)
		}
	}
	if err := r.Git.DeleteRefs(ctx, dead); err != nil {
		return err
	}
	if err := r.Git.PackRefs(ctx, workspace.Pins); err != nil || len(lost) == 0 {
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
	for _, b := range r.books {
		if err := sweepParts(b.Git.State); err != nil {
			return err
		}
		for digest, err := range b.CAS.All() {
			if err = cmp.Or(err, ctx.Err()); err == nil {
				err = r.sweepContent(b, digest)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reclaimer) sweepContent(b *book, digest ledger.Digest) error {
	if !r.unsure && !r.needed[b][string(digest)] {
		return b.CAS.Remove(digest)
	}
	size, err := b.CAS.Size(digest)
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
	if r.held, err = reach(ctx, r.Session, tips, tips); err != nil {
		return err
	}
	var failure error
	// The roots are read once Compact has begun, so that it notices any object
	// that git reuses after that.
	alive := sync.OnceValue(func() (alive pack.Set) {
		alive, failure = r.alive(ctx, tips)
		return alive
	})
	err = r.Objects.Compact(ctx, func(id pack.ID) bool { return r.held.Has(id) || alive().Has(id) || failure != nil })
	if err = cmp.Or(err, failure); errors.Is(err, errs.Busy) {
		r.deferred = err.Error()
		return nil
	} else if err != nil {
		return err
	}
	reused, err := r.Objects.Reused()
	if slices.ContainsFunc(reused, func(id pack.ID) bool { return r.books.retired(id.String()) }) {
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
	roots, err := r.Git.Roots()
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
	tips = slices.Concat(tips, roots.Staged, roots.Logged, loose, reused)
	for _, ref := range roots.Refs {
		tips = append(tips, ref.ID)
	}
	return reach(ctx, r.Session, tips, nil)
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

// account counts the content stores, and of the objects that git gc has taken
// over, those that checkpoints hold and the commits they were made on do not.
func (r *reclaimer) account(ctx context.Context) error {
	var heads []pack.ID
	for _, b := range r.books {
		for _, c := range b.checkpoints {
			heads = append(heads, plumbing.NewHash(c.Head))
		}
	}
	owners, err := reach(ctx, r.Session, heads, heads)
	if err != nil {
		return err
	}
	maps.DeleteFunc(r.held, func(id pack.ID, _ plumbing.ObjectType) bool { return owners.Has(id) })
	taken, err := r.Objects.Footprint(r.held)
	if err != nil {
		return err
	}
	return r.Account(r.stored + taken)
}
