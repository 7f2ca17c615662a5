package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) initCommand() *cobra.Command {
	return a.saving((*timeline.Timeline).Init, &cobra.Command{
		Use:   "init [PATH...]",
		Short: "Adopt a folder: make the base checkpoint",
		Long: `Makes the base checkpoint. Where there is no commit yet, that is the first commit,
on your branch; private and left-out files stay out of it. A plain folder gets
a git repository; to save one without that, use checkpoint. Under a setting such as
commit.gpgSign it makes only a checkpoint, and says so.`,
		Example: "  sprawlctl init",
	})
}

func (a *app) checkpointCommand() *cobra.Command {
	return a.saving((*timeline.Timeline).Checkpoint, &cobra.Command{
		Use:   "checkpoint [PATH...]",
		Short: "Save the workspace, or those paths",
		Long: `Saves the files as they lie on disk, in a commit that is on no branch. HEAD, the
index and "git status" stay as they are. Ignored files, large ones and those with a secret
go in the vault, encrypted. A plain folder stays one, unless sprawl.store is git.`,
		Example: `  sprawlctl checkpoint -m "before the upgrade"
  sprawlctl checkpoint src/parser.go docs`,
	})
}

type saveFunc = func(*timeline.Timeline, context.Context, timeline.CheckpointOptions) (*timeline.Checkpoint, error)

func (a *app) saving(save saveFunc, cmd *cobra.Command) *cobra.Command {
	var opts timeline.CheckpointOptions
	cmd.RunE = a.inOrCreate(func(tl *timeline.Timeline, args []string) (err error) {
		if opts.Scope, err = a.addresses(tl.Repo(), args); err != nil {
			return err
		}
		c, err := save(tl, a.ctx, opts)
		if err != nil {
			return err
		}
		a.sayUnsaved(tl.Root(), c)
		a.sayAbsent(tl.Root(), c)
		return a.emit(c, func(p *printer) {
			p.line("checkpoint %s: %s changed, %s", p.id(c.ID), plural(c.Changed, "file"), p.grade(c.Grade))
			untold := hook.UntoldOfCheckpoint(a.ctx, tl, c)
			p.untold(untold)
			all := slices.DeleteFunc(slices.Clone(c.Excluded), func(x stage.Exclusion) bool { return !x.LowersGrade() })
			if told := len(all) - len(untold.LeftOut); told > 0 {
				p.line("still not protected: %s, which `sprawlctl status` lists", plural(told, "path"))
			}
			p.withheldIndex(c.Reasons, c.Excluded)
		})
	})
	cmd.Flags().StringVarP(&opts.Title, "message", "m", "", "the checkpoint's `TITLE`")
	cmd.Flags().StringVar(&opts.Name, "name", "", "a `NAME` that works as its id, and keeps it from being pruned")
	keyFlag(cmd, &opts.Key)
	return a.captureFlags(cmd)
}

func (a *app) landCommand() *cobra.Command {
	var opts timeline.LandOptions
	cmd := &cobra.Command{
		Use:   "land -m MESSAGE [PATH...]",
		Short: "Commit those paths to the current branch",
		Long: `Does what "git add -A PATH... && git commit" would, with no hook and no filter, and
refuses a secret. Paths are literal, and the message gains Sprawling- trailers. Where
it cannot give git's result, it changes nothing and says why. Under core.ignoreCase a
file keeps the index's name, so change its case with "git mv".`,
		Example: `  sprawlctl land -m "Fix the parser" src`,
		RunE: a.in(func(tl *timeline.Timeline, args []string) (err error) {
			if opts.Scope, err = a.addresses(tl.Repo(), args); err != nil {
				return err
			}
			landed, err := tl.Land(a.ctx, opts)
			if err != nil {
				return err
			}
			return a.emit(landed, func(p *printer) {
				p.line("commit %s on %s: %s changed", p.id(landed.ID), branchName(landed.Branch), plural(len(landed.Files), "file"))
			})
		}),
	}
	cmd.Flags().StringVarP(&opts.Message, "message", "m", "", "the commit's `MESSAGE`")
	keyFlag(cmd, &opts.Key)
	return a.provenanceFlags(cmd)
}

func branchName(ref string) string {
	if ref == "" {
		return "a detached HEAD"
	}
	return strings.TrimPrefix(ref, "refs/heads/")
}

func (p *printer) id(id string) painted { return p.paint(yellow, repo.Short(id)) }
