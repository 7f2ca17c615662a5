package main

import (
	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) forkCommand() *cobra.Command {
	var opts timeline.ForkOptions
	cmd := &cobra.Command{
		Use:   "fork ID DIR --branch NAME",
		Short: "Make a new worktree, branch and run from a checkpoint",
		Long: `Makes a linked worktree in a new folder, with the checkpoint's files and index, on
a new branch at the commit that the checkpoint was based on.`,
		Example: "  sprawlctl fork 9f2c41 ../try-b --branch try-b",
		Args:    cobra.ExactArgs(2),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			opts.Checkpoint, opts.Dir = args[0], args[1]
			f, err := tl.Fork(a.ctx, opts)
			if err != nil {
				return err
			}
			return a.emit(f, func(p *printer) {
				p.line("forked %s into %s, on branch %s, as run %s", p.id(f.Source), f.Dir, f.Branch, f.Run)
				if f.Scoped {
					p.line("that checkpoint covered only some paths; the other files are as last captured")
				}
				p.notInFork(f.Left)
			})
		}),
	}
	cmd.Flags().StringVar(&opts.Branch, "branch", "", "the new branch's `NAME`")
	cmd.Flags().StringVar(&opts.Run, "new-run", "", "the new run's `NAME` (default from the branch)")
	cmd.Flags().StringVar(&opts.Expect, "expect", "", "go ahead only if the run's cursor is this `ID`")
	keyFlag(cmd, &opts.Key)
	return a.provenanceFlags(cmd)
}
