package timeline

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
)

// ForkOptions describe a fork.
type ForkOptions struct {
	// Checkpoint may be that of any worktree, a removed one too.
	Checkpoint string
	// Dir is the new folder. Its parent must exist.
	Dir string
	// Branch is the short name of the new branch.
	Branch string
	// Run is the new run. The default is made from Branch.
	Run string
	// Expect, if set, is the cursor that the caller reviewed.
	Expect string
	Key    string // see [CheckpointOptions]
}

// A Fork is a new workspace made from a checkpoint.
type Fork = history.Fork

func (o *op) endFork(f *Fork, id operation) error {
	r := id.reply(answer{Fork: f})
	answered, err := r.encode()
	if err != nil {
		return err
	}
	return o.record(history.ForkEnded{Fork: *f, Answered: answered}, r.keys...)
}

// forkLease is held, in the source's state folder, while a fork is made.
const forkLease = "leases/fork"

// Fork makes a linked worktree with a checkpoint's files and index, on a new
// branch at that checkpoint's base commit, with a run of its own. Open it like
// any workspace. The source's cursor does not move.
func (t *Timeline) Fork(ctx context.Context, opts ForkOptions) (*Fork, error) {
	f, err := newFork(opts)
	if err != nil {
		return nil, err
	}
	if err := t.authorize(ctx, Action{Kind: "fork", Target: opts.Checkpoint, Dir: f.Dir, Branch: f.Branch}); err != nil {
		return nil, err
	}
	key := t.operation(opts.Key, "fork", opts)
	var lease *fsguard.Lock
	defer func() {
		if lease != nil {
			_ = lease.Unlock()
		}
	}()
	var source *stage.Snapshot
	first, err := update(ctx, t, func(o *op) (first *answer, err error) {
		if first, err := o.answered(key); first != nil || err != nil {
			return first, err
		}
		if _, err := o.settleOwn(); err != nil {
			return nil, err
		}
		if source, err = o.checkFork(f, opts); err != nil {
			return nil, err
		}
		if lease, err = o.tx.Log.Folder.Lock(ctx, forkLease, probeWait); err != nil {
			return nil, errs.New(errs.CodeOf(err), "another fork is being made: %w", err)
		}
		if err := errors.Join(o.record(history.ForkBegun{Fork: *f, Key: key.key, Request: key.request}), o.tx.Log.Sync()); err != nil {
			return nil, err
		}
		return nil, o.makeWorktree(f)
	})
	if first != nil {
		return first.Fork, nil
	}
	if err == nil {
		err = t.fill(ctx, f, source, true)
	}
	if err != nil {
		if lease != nil {
			_, cleanErr := t.closeFork(context.WithoutCancel(ctx), false)
			err = errors.Join(err, cleanErr)
		}
		return nil, err
	}
	return update(context.WithoutCancel(ctx), t, func(o *op) (*Fork, error) {
		return f, o.endFork(f, key)
	})
}

func newFork(opts ForkOptions) (*Fork, error) {
	if opts.Dir == "" || opts.Branch == "" {
		return nil, errs.New(errs.Invalid, "a fork needs a folder and a branch").WithHint("give the branch with ForkOptions.Branch")
	}
	if owner.ValidRef(branchRef(opts.Branch)) != nil || opts.Branch == "HEAD" || strings.HasPrefix(opts.Branch, "-") {
		return nil, errs.New(errs.Invalid, "%q cannot be the name of a branch", opts.Branch).WithHint("see `git help check-ref-format`")
	}
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	parent, err := fsguard.RealPath(filepath.Dir(dir))
	if err != nil {
		return nil, errs.New(errs.NotFound, "cannot make a folder in %s: %w", filepath.Dir(dir), err).WithHint("create that folder first")
	}
	run := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, strings.ToLower(opts.Branch))
	f := &Fork{Dir: filepath.Join(parent, filepath.Base(dir)), Branch: opts.Branch, Run: cmp.Or(opts.Run, run[:min(len(run), 64)]), Left: []restore.Left{}}
	for name := range strings.SplitSeq(filepath.ToSlash(f.Dir), "/") {
		if errors.Is(fsguard.CheckName(name, false), errs.Reserved) {
			return nil, errs.New(errs.Reserved, "%s lies in a reserved folder", f.Dir).WithHint("choose a folder beside the workspace")
		}
	}
	return f, repo.CheckRun(f.Run)
}

func branchRef(name string) string { return "refs/heads/" + name }

// checkFork refuses what can be foreseen before anything is made.
func (o *op) checkFork(f *Fork, opts ForkOptions) (*stage.Snapshot, error) {
	if err := o.expectCursor(opts.Expect); err != nil {
		return nil, err
	}
	holder, err := o.holderOf(opts.Checkpoint)
	if err != nil {
		return nil, err
	}
	source, err := holder.tx.Load(opts.Checkpoint)
	if err != nil {
		return nil, err
	}
	f.Source, f.Base, f.Scoped = source.Summary.ID, source.Summary.Head, len(source.Summary.Scope) > 0
	if f.Base == "" {
		return nil, errs.New(errs.Precondition, "checkpoint %s was made before the first commit, so a branch has nowhere to start", history.Short(f.Source)).
			WithHint("make that commit with `sprawlctl init`, and fork a later checkpoint")
	}
	if taken, err := o.branchInTheWay(f.Branch); err != nil {
		return nil, err
	} else if taken != "" {
		return nil, errs.New(errs.Conflict, "the branch %s exists", taken).WithHint("choose another name")
	}
	if st, err := o.parentOf(f).Info(filepath.Base(f.Dir)); err != nil {
		return nil, err
	} else if st.Kind != fsguard.Missing {
		return nil, errs.New(errs.Conflict, "%s exists", f.Dir).WithHint("a fork needs a new folder")
	}
	doubts, err := holder.doubtsAbout(source)
	f.Doubts, f.DoubtCount = doubts[:min(len(doubts), pathsPerRecord)], len(doubts)
	return source.Snapshot, err
}

// branchInTheWay returns the branch that keeps one of that name from being made, or "".
func (o *op) branchInTheWay(name string) (string, error) {
	checkout, err := o.tx.Owner.Repository()
	if err != nil {
		return "", err
	}
	branches, err := checkout.Refs(branchRef(""))
	for _, b := range append(branches, owner.Ref{Name: o.tx.Head.Branch}) {
		if taken, wanted := Address(b.Name), Address(branchRef(name)); taken != "" && (taken.Contains(wanted) || wanted.Contains(taken)) {
			return strings.TrimPrefix(b.Name, branchRef("")), err
		}
	}
	return "", err
}

func (o *op) parentOf(f *Fork) *fsguard.Store { return fsguard.OpenStore(o.ctx, filepath.Dir(f.Dir)) }

// makeWorktree makes the folder, the branch and git's record of the worktree.
func (o *op) makeWorktree(f *Fork) error {
	if err := o.parentOf(f).MakeDirs(filepath.Base(f.Dir)); err != nil {
		return err
	}
	name, email := o.tx.Owner.Dir().Committer()
	log := &owner.Reflog{Name: cmp.Or(name, o.actor()), Email: email, When: o.tx.Now(), Message: "branch: Created from checkpoint " + history.Short(f.Source)}
	base := plumbing.NewHash(f.Base)
	branch := func() error {
		return o.tx.Owner.Dir().CreateRef(o.ctx, branchRef(f.Branch), f.Base, log)
	}
	if err := o.tx.Store.GiveCommit(o.ctx, base, plumbing.ZeroHash, branch); err != nil {
		return err
	}
	_, err := o.tx.Owner.Dir().AddWorktree(o.ctx, f.Dir, f.Branch)
	return err
}

// inFork runs work as the writer of the fork's own workspace.
func (t *Timeline) inFork(ctx context.Context, f *Fork, work func(*engine.Tx) error) error {
	w, err := t.openWorktree(ctx, f.Dir)
	if err != nil {
		return err
	}
	defer w.Close()
	return w.Update(ctx, work)
}

// fill writes the files and the index, and starts the new run with a
// checkpoint of them. With verify, that must have the source's files.
func (t *Timeline) fill(ctx context.Context, f *Fork, source *stage.Snapshot, verify bool) error {
	return t.inFork(ctx, f, func(tx *engine.Tx) error {
		live, err := tx.Look(ctx, nil)
		if err != nil {
			return err
		}
		planner, err := tx.Planner(live)
		if err != nil {
			return err
		}
		preview, err := planner.Populate(ctx, source)
		if err != nil {
			return err
		}
		who := t.who
		who.Run, who.Predecessor = f.Run, f.Source
		req := engine.Request{Provenance: who, Title: history.ForkTitle(f.Source), Progress: t.opts.Progress}
		draft, err := tx.Draft(ctx, req, engine.Purpose{Rescue: true, Restored: source})
		if err != nil {
			return err
		}
		defer draft.Close()
		deltas, err := stage.Diff(source, draft.Snapshot)
		if err != nil {
			return err
		}
		for _, d := range deltas {
			// Permissions are left out of it: not every filesystem has them. So is a private
			// file that the vault could not give, which the preview lists.
			if verify && d.FileChanged() && !source.SameContent(d.From, d.To) && (d.From.Private == "" || d.To.Stored()) {
				return errs.New(errs.Conflict, "%q in the fork is not as the checkpoint has it", d.Path).WithHint("make sure that nothing else writes there, and fork again")
			}
		}
		first, err := draft.Pin(ctx)
		if err != nil {
			return err
		}
		f.Checkpoint, f.Left = first.ID, preview.Left
		return markFork(tx, f, first.Actor, !verify)
	})
}

// markFork tells the fork's own history where it came from, unless that knows.
func markFork(tx *engine.Tx, f *Fork, actor string, edited bool) error {
	_, known, err := tx.Log.Get(history.ForkedKey)
	if !known && err == nil {
		_, err = tx.Log.Add(f.Run, actor, history.Forked{Fork: *f, Edited: edited})
	}
	return err
}
