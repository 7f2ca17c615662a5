package main

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) stepFlags(cmd *cobra.Command, opts *timeline.StepOptions, kind timeline.Kind) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVarP(&opts.Title, "message", "m", "", "the step's `TITLE`")
	flags.StringVar((*string)(&opts.Kind), "kind", string(kind), "edit, command, background, git or merge")
	flags.StringVar(&opts.Receipt, "receipt", "", "your own `ID` for this call, for the record")
	flags.IntVar(&opts.Attempt, "attempt", 0, "which attempt this is, for the record")
	flags.Int64Var(&opts.Generation, "generation", 0, "a number of your own, for the record")
	keyFlag(cmd, &opts.Key)
	return a.captureFlags(cmd)
}

func (a *app) runCommand() *cobra.Command {
	var opts timeline.StepOptions
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command as one step that can be undone",
		Long: `Makes a checkpoint, runs the command, and makes another. The command keeps its
streams and signals, and its exit status becomes ours. Only its effects on the
workspace's files can be undone.`,
		Example: `  sprawlctl run -- npm run codemod
  sprawlctl run -- sh -c 'sed -i s/foo/bar/ *.go'`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, argv []string) error {
			change, err := a.child(argv)
			if err != nil {
				return err
			}
			opts.Command = argv
			return a.inOrCreate(func(tl *timeline.Timeline, _ []string) error {
				if opts.Key != "" {
					here, err := a.addresses(tl.Repo(), []string{"."})
					if err != nil {
						return err
					}
					opts.Folder = here[0]
				}
				step, err := tl.Step(a.ctx, opts, change)
				return a.ranStep(tl, step, err)
			})(cmd, argv)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return a.stepFlags(cmd, &opts, timeline.Command)
}

// ranStep reports a step around a command, whose output stdout belongs to.
func (a *app) ranStep(tl *timeline.Timeline, step *timeline.StepResult, err error) error {
	_, commandFailed := errors.AsType[*childError](err)
	if step != nil && slices.Contains(step.Reasons, timeline.NotCaptured) {
		a.say("the command has run, as step %s, but the checkpoint after it was refused", repo.Short(step.ID))
	}
	if step == nil || step.After == "" || err != nil && !commandFailed && (!step.Replayed || step.Exit == 0) {
		return err
	}
	if step.Replayed {
		a.say("that key has been used, so the command was not run again")
	}
	if a.json {
		err = a.emit(step, nil)
	} else {
		a.progress.clear()
		err = a.note.buffered(func(p *printer) { p.stepResult(step, hook.UntoldOfStep(a.ctx, tl, step, true)) })
	}
	return cmp.Or(err, error(exitStatus(step.Exit)))
}

func (p *printer) stepResult(s *timeline.StepResult, untold hook.Untold) {
	if s.Outcome == "" {
		p.line("step %s is open, from checkpoint %s", p.id(s.ID), p.id(s.Before))
	} else {
		p.line("step %s %s: %s changed", p.id(s.ID), p.outcome(s.Outcome), plural(len(s.Files), "file"))
	}
	if s.Git != "" {
		p.line("  git: %s", s.Git)
	}
	var cleaned []string
	for _, path := range s.Cleaned {
		cleaned = append(cleaned, string(path))
	}
	p.inBrief("  deleted rebuilt output, which no undo brings back", cleaned)
	p.untold(untold)
}

func (p *printer) outcome(o timeline.Outcome) painted {
	switch o {
	case "":
		return p.paint(cyan, "open")
	case timeline.Completed:
		return p.paint(plain, string(o))
	}
	return p.paint(red, string(o))
}

func (a *app) beginCommand() *cobra.Command {
	var opts timeline.StepOptions
	cmd := &cobra.Command{
		Use:   "begin [PATH...]",
		Short: "Open a step around anything else",
		Long: `Makes a checkpoint and opens a step, which "sprawlctl end" closes. With paths, the
step covers only those. One that outlives its lease is closed as interrupted.
Steps of one run may be open together if their paths are disjoint, or with --call.`,
		Example: `  sprawlctl begin src/app.py
  $EDITOR src/app.py
  sprawlctl end`,
		RunE: a.inOrCreate(func(tl *timeline.Timeline, args []string) (err error) {
			if opts.Scope, err = a.addresses(tl.Repo(), args); err != nil {
				return err
			}
			// With no lease the step would die with this process, so the library is made to refuse 0.
			opts.Lease = cmp.Or(opts.Lease, -1)
			step, err := tl.Begin(a.ctx, opts)
			if err != nil {
				return err
			}
			if len(opts.Scope) > 0 {
				a.sayUncovered(tl, step)
			}
			return a.emitStep(tl, step)
		}),
	}
	cmd.Flags().StringVar(&opts.Call, "call", "", "the `ID` of a tool call, whose step may be open beside any other")
	cmd.Flags().DurationVar(&opts.Lease, "lease", time.Hour, "how long the step may stay open")
	return a.stepFlags(cmd, &opts, timeline.Edit)
}

// sayUncovered warns of named paths that an undo could not bring back, while
// there is still time.
func (a *app) sayUncovered(tl *timeline.Timeline, step *timeline.StepResult) {
	if slices.Contains(step.Reasons, timeline.OutsideEffects) {
		a.say("%s", inWords(timeline.OutsideEffects))
	}
	// The step is open by now, so failing to look is no failure of the command.
	if before, err := tl.Repo().Show(a.ctx, step.Before); err == nil {
		a.sayUnsaved(tl.Root(), before)
	}
}

func (a *app) endCommand() *cobra.Command {
	var opts timeline.EndOptions
	cmd := &cobra.Command{
		Use:     "end [STEP]",
		Short:   "Close an open step",
		Example: "  sprawlctl end --outcome failed",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			if len(args) > 0 && opts.Step != "" {
				return errs.New(errs.Invalid, "the step is given twice").WithHint("give it as an argument or with --step")
			}
			opts.Step = cmp.Or(opts.Step, optional(args, 0))
			step, err := tl.End(a.ctx, opts)
			if err != nil {
				return err
			}
			return a.emitStep(tl, step)
		}),
	}
	cmd.Flags().StringVar(&opts.Step, "step", "", "the step's `ID`, if the run has several open")
	cmd.Flags().StringVar(&opts.Call, "call", "", "the `ID` that begin was given with --call")
	cmd.Flags().StringVar((*string)(&opts.Outcome), "outcome", string(timeline.Completed), "completed, failed, denied or interrupted")
	keyFlag(cmd, &opts.Key)
	return a.captureFlags(cmd)
}

// emitStep reports a step, with what is new in the checkpoint just made.
func (a *app) emitStep(tl *timeline.Timeline, step *timeline.StepResult) error {
	return a.emit(step, func(p *printer) { p.stepResult(step, hook.UntoldOfStep(a.ctx, tl, step, step.Outcome == "")) })
}

// optional returns an argument that may be missing.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
