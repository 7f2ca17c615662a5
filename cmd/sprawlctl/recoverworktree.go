package main

import (
	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/timeline"
)

// recoverWorktree makes again a worktree that git has removed.
func (a *app) recoverWorktree(cmd *cobra.Command, removed *timeline.RemovedWorktree, req travelRequest) error {
	tl, err := a.open(cmd, removed.Main)
	if err != nil {
		return err
	}
	defer tl.Close()
	opts, err := tl.ForkFor(a.ctx, removed)
	if err != nil {
		return err
	}
	if req.Target != "" {
		from, err := tl.Show(a.ctx, req.Target)
		if err != nil {
			return err
		}
		opts.Checkpoint = from.ID
	}
	show := func(p *printer) {
		p.line("%v: make it again from checkpoint %s, as a fork on the new branch %s", removed, p.id(opts.Checkpoint), opts.Branch)
	}
	if req.dryRun {
		return a.emit(removed, show)
	}
	if err := a.confirm("Go ahead?", show); err != nil {
		return err
	}
	defer a.sayShellIsAstray()
	opts.Key, opts.Expect = req.Key, req.Expect
	return a.fork(tl, opts)
}
