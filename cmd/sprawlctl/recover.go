package main

import (
	"cmp"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) recoverCommand() *cobra.Command {
	req := travelRequest{Travel: timeline.Travel{Kind: timeline.Recover}}
	cmd := &cobra.Command{
		Use:   "recover [DIR]",
		Short: "Rebuild a deleted folder or .git",
		Long: `Rebuilds a folder, or its .git, from the last checkpoint at which it was whole: files,
private files, history, branches, stashes, remotes, config and hooks. It is for what
was deleted outside any step, and overwrites nothing that is not saved first.
With no DIR, outside a workspace, it lists what can be recovered.`,
		Example: `  sprawlctl recover              # after rm -rf .git
  sprawlctl recover ~/src/shop   # after rm -rf ~/src/shop
  sprawlctl recover vendor/lib   # a nested repository`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.options.MustExist = true
			dir, err := a.folderNamed(optional(args, 0))
			if err != nil {
				return err
			}
			if len(args) == 0 && !owner.Gone(dir) && !a.hasCheckpoints(cmd, dir) {
				return a.listLost()
			}
			tl, paths, err := a.findLost(cmd, dir, req.Travel, len(args) == 0)
			if removed, found := errors.AsType[*timeline.RemovedWorktree](err); found {
				return a.recoverWorktree(cmd, removed, req)
			} else if err != nil {
				return err
			}
			defer tl.Close()
			defer a.sayShellIsAstray()
			req.Paths = paths
			return a.travel(tl, req)
		},
	}
	cmd.Flags().StringVar(&req.Target, "from", "", "take it from the checkpoint `ID`, which also gives a living .git any objects that it has lost")
	return a.travelFlags(cmd, &req)
}

// folderNamed returns the absolute path of a typed folder, which need not exist. A
// .git stands for the folder that holds it.
func (a *app) folderNamed(name string) (string, error) {
	if filepath.Base(name) == ".git" {
		name = filepath.Dir(filepath.Clean(name))
	}
	if !filepath.IsAbs(name) {
		here := a.here
		if here == "." {
			here, _ = fsguard.RealPath(".") // without it, the path stays relative
		}
		name = filepath.Join(here, name)
	}
	return engine.Resolve(a.ctx, name)
}

// hasCheckpoints leaves any other trouble for the recovery to report.
func (a *app) hasCheckpoints(cmd *cobra.Command, dir string) bool {
	tl, err := a.open(cmd, dir)
	if err != nil {
		return !errors.Is(err, errs.NotFound)
	}
	defer tl.Close()
	at, err := tl.Store(a.ctx)
	return at.Path != "" || err != nil
}

// findLost opens the workspace that can recover dir: its own or, as for a nested
// repository, the one around it. It returns the paths to ask that for.
func (a *app) findLost(cmd *cobra.Command, dir string, req timeline.Travel, orAbove bool) (*timeline.Timeline, []timeline.Address, error) {
	var first error
	for _, from := range [...]string{dir, engine.Surviving(filepath.Dir(dir))} {
		tl, err := a.open(cmd, from)
		if err == nil {
			var paths []timeline.Address
			paths, err = tl.RecoveryPaths(a.ctx, req, dir, orAbove && from == dir)
			if err == nil {
				return tl, paths, nil
			}
			_ = tl.Close() // only read
		}
		first = cmp.Or(first, err)
		if !errors.Is(err, errs.NotFound) {
			break
		}
	}
	return nil, nil, first
}

func (a *app) listLost() error {
	all, err := timeline.Recoverable(a.ctx)
	if err != nil && len(all) == 0 {
		return err
	}
	if err != nil {
		a.say("the list may be incomplete: %v", err)
	}
	return a.emit(map[string]any{"recoverable": all}, func(p *printer) {
		for _, lost := range all {
			what := "the folder"
			if lost.OnlyGit {
				what = "its .git"
			} else if lost.Removed {
				what = "the worktree, which git has removed,"
			}
			p.line("%s  %s is gone; checkpoint %s had it, %s", lost.Folder, what, p.id(lost.Last.ID), when(lost.Last.Time))
		}
		if len(all) == 0 {
			p.line("there are no checkpoints here, and no workspace that the home knows has lost its folder or its .git")
		} else {
			p.line("`sprawlctl recover DIR` brings one back")
		}
	})
}
