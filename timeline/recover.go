package timeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
)

// Recover rebuilds the workspace's folder, or its .git, from the last checkpoint at
// which it was whole. It is for what was deleted outside any step. With [Travel.Paths]
// it is for one folder inside, and with [Travel.Target] from that checkpoint.
func (t *Timeline) Recover(ctx context.Context, opts TravelOptions) (*Trip, error) {
	return t.Travel(ctx, Travel{Kind: Recover, TravelOptions: opts})
}

// RecoveryPaths returns the [Travel.Paths] with which req recovers dir, or with orAbove the
// outermost folder on the way there that has lost something. It is [ErrNotFound] if there
// is nothing to recover. It writes nothing, and costs less than a preview.
func (t *Timeline) RecoveryPaths(ctx context.Context, req Travel, dir string, orAbove bool) ([]Address, error) {
	folder, err := t.Repo().Address(dir)
	if err != nil {
		return nil, err
	}
	folders := []Address{folder}
	for orAbove && folder != "" {
		folder = folder.Dir()
		folders = append(folders, folder)
	}
	return view(ctx, t, func(o *op) ([]Address, error) {
		o.tx.LeaveOutExcess() // as the recovery will
		live, err := o.tx.Look(ctx, nil)
		if err != nil {
			return nil, err
		}
		var outermost error
		for _, folder := range slices.Backward(folders) {
			req.Kind, req.Paths = Recover, nil
			if folder != "" {
				req.Paths = []Address{folder}
			}
			err := o.checkRecovery(req, t.travelID(req), live, folder)
			if !errors.Is(err, ErrNotFound) {
				return req.Paths, err
			}
			outermost = cmp.Or(outermost, err)
		}
		return nil, outermost
	})
}

// checkRecovery fails unless a recovery has a checkpoint to go to, or has been answered.
func (o *op) checkRecovery(req Travel, id operation, live *stage.Snapshot, folder Address) error {
	if first, err := o.answered(id); first != nil || err != nil {
		return err
	}
	v, err := o.newTravel(req, id)
	if err != nil {
		return err
	}
	_, err = v.recoveryTarget(live, folder)
	return err
}

// A Lost is a workspace of the home whose folder, or whose .git, is gone.
type Lost = engine.Lost

// Recoverable lists the workspaces that [Timeline.Recover] could rebuild, and each
// [RemovedWorktree] of the repositories that the home knows.
func Recoverable(ctx context.Context) ([]Lost, error) { return engine.ListLost(ctx) }

// A RemovedWorktree is one that git no longer knows. The error of opening its folder
// wraps it, and only a fork brings it back.
type RemovedWorktree = engine.Removed

// ForkFor returns the options of the fork that makes a removed worktree of this
// repository again. The branch keeps its name, unless another has that.
func (t *Timeline) ForkFor(ctx context.Context, r *RemovedWorktree) (ForkOptions, error) {
	return view(ctx, t, func(o *op) (ForkOptions, error) {
		was := cmp.Or(strings.TrimPrefix(r.Last.Branch, branchRef("")), "detached")
		opts := ForkOptions{Checkpoint: r.Last.ID, Dir: r.Folder, Branch: was}
		for n := 1; ; n++ {
			taken, err := o.branchInTheWay(opts.Branch)
			if taken == "" || err != nil {
				return opts, err
			}
			opts.Branch = strings.ReplaceAll(was, "/", "-") + "-recovered"
			if n > 1 {
				opts.Branch += "-" + strconv.Itoa(n)
			}
		}
	})
}

func (v *travelOp) planRecovery(live, resume *stage.Snapshot) (*plan.Plan, error) {
	var folder Address
	if len(v.Paths) == 1 {
		folder = v.Paths[0]
	}
	target, err := v.recoveryTarget(live, folder)
	if err != nil {
		return nil, err
	}
	v.target = target.Snapshot
	planner, err := v.tx.Planner(live)
	if err != nil {
		return nil, err
	}
	return planner.Recover(v.ctx, target.Snapshot, folder, v.Target != "", resume)
}

func (v *travelOp) recoveryTarget(live *stage.Snapshot, folder Address) (*engine.Saved, error) {
	id, err := v.recoveryID(live, folder)
	if err != nil {
		return nil, err
	}
	return v.loadTarget(id)
}

// recoveryID goes on with a recovery that stopped midway, after which the folder
// no longer looks lost.
func (v *travelOp) recoveryID(live *stage.Snapshot, folder Address) (string, error) {
	if v.resumed != nil {
		return v.resumed.Target, nil
	}
	if v.Target != "" {
		return v.Target, nil
	}
	last, err := v.nextToUndo()
	if err != nil {
		return "", err
	}
	if last != nil && last.Request == v.id.request && last.Outcome != Completed {
		return last.Target, nil
	}
	return v.tx.LastWhole(live, folder)
}

// nameDeletedRepositories lists each .git that a rewind leaves missing, since no step
// deleted it.
func nameDeletedRepositories(p *restore.Preview, target, live stage.Manifest) {
	for _, was := range target.Repositories {
		back := slices.ContainsFunc(p.Git, func(m plan.GitMove) bool { return m.Repo == was.Folder })
		dotGit := was.Folder.Join(".git")
		listed := slices.ContainsFunc(p.Left, func(l restore.Left) bool { return l.Path == dotGit })
		gone := was.Copy != "" && live.Repository(was.Folder).ID == ""
		if gone && !back && !listed && target.Scope.Contains(was.Folder) {
			p.Left = append(p.Left, restore.Left{Path: dotGit, Reason: stage.Nested, Detail: "it is gone; `sprawlctl recover` with its folder brings it back"})
			p.LeftCount++
		}
	}
	slices.SortStableFunc(p.Left, func(a, b restore.Left) int { return cmp.Compare(a.Path, b.Path) })
}
