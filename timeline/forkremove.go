package timeline

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// RemoveForkOptions say which fork to remove, and how.
type RemoveForkOptions struct {
	Dir string
	// Force goes ahead though the removal has something Unsaved.
	Force bool
	// Preview writes nothing.
	Preview bool
	Key     string // see [CheckpointOptions]
}

// A ForkRemoval is the removal of a fork, previewed or done. Once it is done, Latest
// has the fork's last files.
type ForkRemoval struct {
	ForkStatus
	// Unsaved is what goes for good with the folder, apart from output that a build makes again.
	Unsaved []stage.Exclusion `json:"unsaved"`
	// Rebuilt is that output.
	Rebuilt []stage.Exclusion `json:"rebuilt,omitempty"`
	// BranchKept, if set, is why the fork's branch stays.
	BranchKept string `json:"branch_kept,omitempty"`
}

// RemoveFork saves a fork's files, and removes its folder and its worktree. Its
// checkpoints stay until they are pruned, and can still be read and applied. Its branch
// is deleted only if another ref has all its commits.
func (t *Timeline) RemoveFork(ctx context.Context, opts RemoveForkOptions) (*ForkRemoval, error) {
	key := t.operation(opts.Key, "remove-fork", RemoveForkOptions{Dir: opts.Dir, Force: opts.Force})
	first, err := view(ctx, t, func(o *op) (*answer, error) { return o.answered(key) })
	if err != nil {
		return nil, err
	} else if first != nil {
		// As a writer, since the first may have died before it synced its answer.
		return update(ctx, t, func(*op) (*ForkRemoval, error) { return first.Removal, nil })
	}
	removal, err := view(ctx, t, func(o *op) (*ForkRemoval, error) {
		_, removal, err := o.planRemoval(opts)
		return removal, err
	})
	if err != nil || opts.Preview {
		return removal, err
	}
	if err := t.authorize(ctx, Action{Kind: "remove-fork", Dir: removal.Dir, Branch: removal.Branch}); err != nil {
		return nil, err
	}
	if _, err := t.saveFork(ctx, opts.Dir); err != nil {
		return nil, err
	}
	return update(ctx, t, func(o *op) (*ForkRemoval, error) {
		f, removal, err := o.planRemoval(opts)
		if err != nil {
			return nil, err
		}
		if err := o.checkSaved(f); err != nil {
			return nil, err
		}
		if err := o.dropFork(f, removal.BranchKept == ""); err != nil {
			return nil, err
		}
		removal.State = ForkRemoved
		return removal, o.answer(key, answer{Removal: removal})
	})
}

func (o *op) planRemoval(opts RemoveForkOptions) (*knownFork, *ForkRemoval, error) {
	f, err := o.forkAt(opts.Dir)
	if err == nil {
		err = o.checkRemovable(f)
	}
	if err != nil {
		return nil, nil, err
	}
	r := &ForkRemoval{Unsaved: []stage.Exclusion{}}
	err = o.lookAt(f, func(now *stage.Snapshot) (err error) {
		r.ForkStatus, err = o.forkStatus(f, now)
		if err != nil || !f.present() {
			return err
		}
		r.Unsaved, r.Rebuilt, err = lostWithFolder(now)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if len(r.Unsaved) > 0 && !opts.Force && !opts.Preview {
		x := r.Unsaved[0]
		return nil, nil, errs.New(errs.Conflict, "nothing was removed: %q would be lost with the fork (%s)", x.Path, x.Reason).
			WithHint("move away what the preview lists, or give it up with RemoveForkOptions.Force")
	}
	r.BranchKept, err = o.whyKeepBranch(f)
	return f, r, err
}

// lostWithFolder counts every nested repository: only its own worktree could use its copy.
func lostWithFolder(now *stage.Snapshot) (lost, rebuilt []stage.Exclusion, err error) {
	lost, err = now.Excluded()
	rebuilt = slices.DeleteFunc(slices.Clone(lost), func(x stage.Exclusion) bool { return !x.Rebuilt })
	lost = slices.DeleteFunc(lost, func(x stage.Exclusion) bool {
		return x.Private || x.Rebuilt || x.Reason == stage.Temporary || x.Reason == stage.Nested
	})
	nested, nestedErr := now.Nested()
	for _, folder := range slices.Sorted(maps.Keys(nested)) {
		lost = append(lost, stage.Exclusion{Path: folder.Join(".git"), Reason: stage.Nested, Folder: true})
	}
	return lost, rebuilt, errors.Join(err, nestedErr)
}

func (o *op) checkRemovable(f *knownFork) error {
	switch f.state {
	case ForkRemoved:
		return errs.New(errs.NotFound, "the fork in %s has been removed already", f.Dir).WithHint("whatever is left of its folder and its branch is yours to delete")
	case ForkWorking:
		return errs.New(errs.Conflict, "the fork in %s has an open step", f.Dir).WithHint("wait for it, or close it there with `sprawlctl end`")
	}
	lock, err := f.tree.Git.Info("locked")
	if lock.Kind != fsguard.Missing {
		return errs.New(errs.Conflict, "the worktree %s is locked", f.Dir).WithHint("`git worktree unlock` frees it")
	}
	trees, treesErr := o.worktrees()
	for _, w := range trees {
		if f.present() && strings.HasPrefix(w.Root, f.Dir+string(filepath.Separator)) {
			return errs.New(errs.Conflict, "the worktree %s lies in the fork", w.Root).WithHint("remove that one first")
		}
	}
	return errors.Join(err, treesErr)
}

// checkSaved is the last look before the folder goes.
func (o *op) checkSaved(f *knownFork) error {
	saved, err := f.history.tx.Load(f.latest.ID)
	if err != nil {
		return err
	}
	return o.lookAt(f, func(now *stage.Snapshot) error {
		deltas, err := stage.Diff(saved.Snapshot, now)
		for _, d := range deltas {
			if d.To.Stored() && !now.SameContent(d.From, d.To) {
				return errs.New(errs.Busy, "nothing was removed: %q in the fork is not as it was just saved", d.Path).WithHint("stop what writes there, and try again")
			}
		}
		return err
	})
}

// whyKeepBranch is "" if nothing would be lost with the fork's branch.
func (o *op) whyKeepBranch(f *knownFork) (string, error) {
	git, name := o.tx.Owner.Dir(), branchRef(f.Branch)
	tip, found, err := git.Ref(name)
	if !found || err != nil {
		return "", err
	}
	held, err := git.Held(nil)
	if err != nil {
		return "", err
	}
	if root, taken := held[name]; taken && root != f.Dir || slices.Contains(git.Branches(), name) {
		return "another worktree is on it", nil
	}
	var others []pack.ID
	for _, prefix := range []string{"refs/heads/", "refs/tags/", "refs/remotes/"} {
		refs, err := git.Refs(prefix)
		if err != nil {
			return "", err
		}
		for _, ref := range refs {
			if ref.Name != name && ref.Target == "" {
				others = append(others, ref.ID)
			}
		}
	}
	if !gitstate.Boundary(o.tx.Store.Owned, []pack.ID{tip}, others)[tip] {
		return "it has commits that no other branch has", nil
	}
	return "", nil
}

// dropFork has git forget the worktree before any file goes. In the other order a crash
// would leave a fork that seems to have deleted its files, and an apply would do the same.
func (o *op) dropFork(f *knownFork, branch bool) error {
	git := o.tx.Owner.Dir()
	if err := git.RemoveWorktree(f.Dir); err != nil {
		return err
	}
	if err := o.tx.Dismiss(f.id()); err != nil {
		return err
	}
	if branch {
		if err := git.DeleteRefs(o.ctx, []string{branchRef(f.Branch)}); err != nil {
			return err
		}
	}
	if !f.present() {
		return nil
	}
	parent := o.parentOf(&f.Fork)
	if err := parent.RemoveAll(filepath.Base(f.Dir)); err != nil {
		return err
	}
	return parent.SyncDir("")
}
