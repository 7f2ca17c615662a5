package main

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) forkCommand() *cobra.Command {
	var opts timeline.ForkOptions
	cmd := &cobra.Command{
		Use:   "fork ID DIR --branch NAME",
		Short: "Make a new worktree, branch and run from a checkpoint",
		Long: `Makes a linked worktree in a new folder, with the checkpoint's files and index, on
a new branch at the commit that the checkpoint was based on. The commands show,
diff, cat, restore, take-back and fork accept the ids of any worktree.`,
		Example: "  sprawlctl fork 9f2c41 ../try-b --branch try-b",
		Args:    cobra.ExactArgs(2),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			opts.Checkpoint, opts.Dir = args[0], args[1]
			return a.fork(tl, opts)
		}),
	}
	cmd.Flags().StringVar(&opts.Branch, "branch", "", "the new branch's `NAME`")
	cmd.Flags().StringVar(&opts.Run, "new-run", "", "the new run's `NAME` (default from the branch)")
	cmd.Flags().StringVar(&opts.Expect, "expect", "", "go ahead only if the run's cursor is this `ID`")
	keyFlag(cmd, &opts.Key)
	return a.provenanceFlags(cmd)
}

func (a *app) fork(tl *timeline.Timeline, opts timeline.ForkOptions) error {
	f, err := tl.Fork(a.ctx, opts)
	if err != nil {
		return err
	}
	return a.emit(f, func(p *printer) {
		p.line("forked %s into %s, on branch %s, as run %s", p.id(f.Source), f.Dir, f.Branch, f.Run)
		p.doubts(f)
		p.notInFork(f.Left)
	})
}

// doubts lists the files that a fork from a scoped checkpoint may not have as they were.
func (p *printer) doubts(f *timeline.Fork) {
	if f.DoubtCount == 0 {
		return
	}
	p.line("that checkpoint covered only some paths, and these changed either before it or after:")
	shown := f.Doubts[:min(len(f.Doubts), listed)]
	for _, d := range shown {
		doubt := cmp.Or(map[timeline.ChangeKind]string{timeline.Added: "may be missing", timeline.Deleted: "may be left over"}[d.Kind], "may be out of date")
		where := "this workspace has the change"
		if d.SeenIn != "" {
			where = "checkpoint " + repo.Short(d.SeenIn) + " has the change"
		}
		p.line("  %s: %s  %s", doubt, d.Path, p.paint(dim, "("+where+")"))
	}
	p.more(f.DoubtCount, len(shown))
	p.line("a fork from a whole checkpoint, such as a prompt's, has no such doubt")
}

func (a *app) applyCommand() *cobra.Command {
	return a.travelling(timeline.Apply, false, &cobra.Command{
		Use:   "apply DIR|ID [-- PATH...]",
		Short: "Merge a fork's changes into this workspace",
		Long: `Merges by line what a fork has changed since it began, as one step that "sprawlctl undo"
takes back. DIR is the fork as it is now; ID is one of its checkpoints or steps. Commits
count as changes to files: no branch moves here. Applying again brings only what is new,
and what a travel has taken back: your own edits to an applied path stay. A path whose
last applied checkpoint was pruned is brought from the start.`,
		Example: "  sprawlctl apply ../try-b\n  sprawlctl apply ../try-b --keep go.sum",
		Args:    beforePaths(cobra.ExactArgs(1)),
	})
}

// resolveApplyTarget takes the target for a fork's folder if it is a folder, or cannot be an id.
func resolveApplyTarget(req *timeline.Travel) {
	info, err := os.Stat(req.Target)
	if err == nil && info.IsDir() || strings.Trim(strings.ToLower(req.Target), "0123456789abcdef") != "" {
		req.Fork, req.Target = req.Target, ""
	}
}

// notFromFork lists what an apply cannot bring, and returns the preview without that.
func (p *printer) notFromFork(preview restore.Preview) restore.Preview {
	var rest []restore.Left
	var rebuilt []string
	for _, l := range preview.Left {
		switch {
		case !l.Lost:
			rest = append(rest, l)
		case l.Reason == stage.Nested:
			p.line("  %s %s  %s", p.paint(red, "stays in the fork:"), l.Path, p.paint(dim, "(only the files of a nested repository come along)"))
		case l.Rebuilt:
			rebuilt = append(rebuilt, string(l.Path))
		default:
			p.line("  %s %s  %s", p.paint(red, "not saved in the fork:"), l.Path, p.paint(dim, "("+whyLeft(l)+")"))
		}
	}
	p.inBrief("  rebuilt output that does not come along", rebuilt)
	preview.Left, preview.LeftCount = rest, preview.LeftCount-len(preview.Left)+len(rest)
	return preview
}

func (a *app) forksCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "forks",
		Short:   "List the forks, show what one changed, or remove one",
		Example: "  sprawlctl forks\n  sprawlctl forks diff ../try-b\n  sprawlctl forks remove ../try-b",
		Args:    cobra.NoArgs,
		RunE: a.in(func(tl *timeline.Timeline, _ []string) error {
			forks, err := tl.Forks(a.ctx)
			if err != nil {
				return err
			}
			forks = slices.DeleteFunc(forks, func(f timeline.ForkStatus) bool { return f.State == timeline.ForkRemoved && !all })
			return a.emit(map[string]any{"forks": forks}, func(p *printer) {
				for _, f := range forks {
					p.fork(f)
				}
				if len(forks) == 0 {
					p.line("no forks; `sprawlctl fork` makes one")
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "list those that were removed too")
	cmd.AddCommand(a.forksDiffCommand(), a.forksRemoveCommand())
	return cmd
}

func (p *printer) fork(f timeline.ForkStatus) {
	applied := "not applied"
	if f.Applied && f.Pending == 0 {
		applied = "applied"
	} else if f.Applied {
		applied = "applied but for " + plural(f.Pending, "file")
	}
	changes := plural(f.Changed, "file") + " changed, " + applied
	if f.StartLost {
		changes = "what it began with is gone, so it cannot be applied"
	}
	p.line("%s  %s", cmp.Or(f.Dir, f.Branch), f.State)
	p.line("  branch %s, run %s, last saved as %s; %s", f.Branch, f.Run, p.id(f.Latest), changes)
}

func (a *app) forksDiffCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "diff DIR",
		Short:   "Show what a fork has changed since it began",
		Example: "  sprawlctl forks diff ../try-b",
		Args:    cobra.ExactArgs(1),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			patches := []timeline.Patch{}
			err := tl.DiffFork(a.ctx, args[0], a.patchesAreForGit(), a.patchTaker(&patches))
			if err != nil || !a.json {
				return err
			}
			return a.emit(map[string]any{"changes": patches}, nil)
		}),
	}
}

func (a *app) forksRemoveCommand() *cobra.Command {
	var opts timeline.RemoveForkOptions
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "remove DIR",
		Short: "Save a fork's files, and remove its folder and worktree",
		Long: `Saves the fork, and removes its folder. Its checkpoints stay until they are pruned, and
can still be applied. Its branch is deleted only if another has all its commits.`,
		Example: "  sprawlctl forks remove ../try-b",
		Args:    cobra.ExactArgs(1),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			opts.Dir = args[0]
			asked := dryRun || !a.yes
			if asked {
				look := opts
				look.Preview = true
				r, err := tl.RemoveFork(a.ctx, look)
				if err != nil {
					return err
				}
				show := func(p *printer) { p.removal(r) }
				if dryRun {
					return a.emit(r, show)
				}
				if err := a.confirm("Remove it?", show); err != nil {
					return err
				}
			}
			r, err := tl.RemoveFork(a.ctx, opts)
			if err != nil {
				return err
			}
			return a.emit(r, func(p *printer) {
				if !asked {
					p.removal(r)
				}
				p.line("removed; `sprawlctl apply %s` still brings its changes", p.id(r.Latest))
			})
		}),
	}
	cmd.Flags().BoolVarP(&dryRun, "dry-run", "n", false, "show the preview and write nothing")
	cmd.Flags().BoolVar(&opts.Force, "force", false, "remove even what cannot be saved")
	keyFlag(cmd, &opts.Key)
	return cmd
}

func (p *printer) removal(r *timeline.ForkRemoval) {
	p.fork(r.ForkStatus)
	for _, x := range r.Unsaved {
		why := inWords(x.Reason)
		if x.Reason == stage.Nested {
			why = "the history of a nested repository"
		}
		p.line("  %s %s  %s", p.paint(red, "lost for good:"), x.Path, p.paint(dim, "("+string(x.Reason)+": "+why+")"))
	}
	p.inBrief("  rebuilt output that goes with it", namesOf(r.Rebuilt))
	if r.BranchKept != "" {
		p.line("  the branch stays: %s", r.BranchKept)
	} else {
		p.line("  the branch goes too, and no commit with it")
	}
}
