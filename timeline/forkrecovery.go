package timeline

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/stage"
)

// errHalfMadeFork sends a writer back to settle the fork, which takes the
// writer's lock for the fork's own workspace and so cannot be done under it.
var errHalfMadeFork = errors.New("a fork was left half made")

// pendingFork returns the fork that has begun and not ended, if any, and
// whether its maker is still at work.
func (o *op) pendingFork() (f *history.ForkBegun, alive bool, err error) {
	f, err = history.Get[history.ForkBegun](o.tx.Log.View, history.ForkKey)
	if f == nil || err != nil {
		return nil, false, err
	}
	alive, err = o.tx.Log.Folder.Locked(forkLease)
	return f, alive, err
}

func (t *Timeline) settleFork(ctx context.Context) error {
	state, err := view(ctx, t, func(o *op) (*fsguard.Store, error) { return o.tx.Log.Folder, nil })
	if err != nil {
		return err
	}
	lease, err := state.Lock(ctx, forkLease, probeWait)
	if errors.Is(err, errs.Busy) {
		return nil // another writer is settling it, so it no longer looks dead
	} else if err != nil {
		return err
	}
	defer func() { _ = lease.Unlock() }()
	what, err := t.closeFork(ctx, true)
	if what != "" && err == nil {
		t.recovered("%s", what)
	}
	return err
}

// closeFork ends the pending fork, for a caller that holds its lease. One that
// nobody has edited is removed. Any other is kept and, with finish, completed.
func (t *Timeline) closeFork(ctx context.Context, finish bool) (what string, err error) {
	var source *engine.Saved
	pending, err := view(ctx, t, func(o *op) (*history.ForkBegun, error) {
		f, _, err := o.pendingFork()
		if f != nil && err == nil {
			source, _ = o.tx.Borrow(o.ctx, f.Source) // without it the folder is left alone
		}
		return f, err
	})
	if pending == nil || err != nil {
		return "", err
	}
	f := &pending.Fork
	var whole, untouched bool
	opened := t.inFork(ctx, f, func(tx *engine.Tx) (err error) {
		whole, untouched, err = inspectFork(ctx, tx, f, source)
		return err
	})
	what = "left the half-made fork in " + f.Dir + " as it is"
	switch {
	case opened != nil, untouched:
	case whole:
		what = "found the fork in " + f.Dir + " complete"
	case finish && source != nil && t.authorize(ctx, Action{Kind: "fork", Target: f.Source, Dir: f.Dir, Branch: f.Branch}) == nil &&
		t.fill(ctx, f, source.Snapshot, false) == nil:
		whole, what = true, "finished the fork in "+f.Dir+", keeping the edits made there"
	}
	var id operation
	if whole {
		id = operation{pending.Key, pending.Request}
	}
	err = t.workspace.Update(ctx, t.in(ctx, func(o *op) error {
		if untouched || opened != nil && o.holdsNothing(f) {
			if err := o.removeFork(f); err != nil {
				return err
			}
			what = "removed the half-made fork in " + f.Dir + ", which nobody had edited"
		}
		return o.endFork(f, id)
	}))
	return what, err
}

// holdsNothing reports whether the fork's folder has at most a worktree's .git
// file, whole or in the writing. A .git folder is somebody's repository.
func (o *op) holdsNothing(f *Fork) bool {
	folder := fsguard.OpenStore(o.ctx, f.Dir)
	names, err := folder.Names("")
	return err == nil && !slices.ContainsFunc(names, func(name string) bool {
		st, _ := folder.Info(name)
		return name != ".git" && name != owner.GitFilePart || st.Kind != fsguard.File
	})
}

// inspectFork reports whether the fork has its first checkpoint, and else
// whether it holds nothing but what we wrote.
func inspectFork(ctx context.Context, tx *engine.Tx, f *Fork, source *engine.Saved) (whole, untouched bool, err error) {
	count, err := tx.Count()
	if err != nil || count > 0 || source == nil {
		first, cursorErr := tx.Latest(history.CursorKey(f.Run))
		f.Checkpoint = first.ID
		err = errors.Join(err, cursorErr)
		if first.ID != "" && err == nil {
			err = markFork(tx, f, first.Actor, true)
		}
		return first.ID != "", false, err
	}
	live, err := tx.Look(ctx, nil)
	if err != nil {
		return false, false, err
	}
	deltas, err := stage.Diff(live, source.Snapshot)
	if err != nil {
		return false, false, err
	}
	excluded, err := live.Excluded()
	now, then := live.Manifest, source.Snapshot.Manifest
	index, statErr := tx.Owner.Dir().IndexStat()
	untouched = !slices.ContainsFunc(excluded, func(x stage.Exclusion) bool { return !x.Private }) && now.Head == f.Base && now.Branch == branchRef(f.Branch) &&
		(index.Size == 0 || now.Index.Entries == then.Index.Entries) &&
		!slices.ContainsFunc(deltas, func(d stage.Delta) bool {
			return d.From.Kind != stage.Absent && (d.From.Kind != d.To.Kind || !live.SameContent(d.From, d.To))
		})
	return false, untouched && err == nil && statErr == nil, errors.Join(err, statErr)
}

// removeFork undoes makeWorktree. The files go before the .git file, so that a
// crash here leaves what the next writer can still recognise as ours.
func (o *op) removeFork(f *Fork) error {
	parent, name := o.parentOf(f), filepath.Base(f.Dir)
	names, err := parent.Names(name)
	if err != nil {
		return err
	}
	for _, child := range slices.DeleteFunc(names, func(n string) bool { return n == ".git" }) {
		if err := parent.RemoveAll(name + "/" + child); err != nil {
			return err
		}
	}
	if err := o.tx.Owner.Dir().RemoveWorktree(f.Dir); err != nil {
		return err
	}
	if err := parent.RemoveAll(name); err != nil {
		return err
	}
	// Or a power cut could bring the folder back after the ledger has let it go.
	if err := parent.SyncDir(""); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A branch that has moved, or that the owner has checked out, is theirs now.
	at, found, err := o.tx.Owner.Dir().Ref(branchRef(f.Branch))
	if !found || err != nil || at != plumbing.NewHash(f.Base) || o.tx.Head.Branch == branchRef(f.Branch) {
		return err
	}
	return o.tx.Owner.Dir().DeleteRefs(o.ctx, []string{branchRef(f.Branch)})
}
