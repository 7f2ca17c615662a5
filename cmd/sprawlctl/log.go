package main

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) logCommand() *cobra.Command {
	var opts timeline.LogOptions
	var all bool
	cmd := &cobra.Command{
		Use:     "log",
		Short:   "List the run's checkpoints and steps, newest first",
		Example: "  sprawlctl log\n  sprawlctl log --run agent-2 -n 200",
		Args:    cobra.NoArgs,
		RunE: a.in(func(tl *timeline.Timeline, _ []string) error {
			log, err := tl.Log(a.ctx, opts)
			if err != nil {
				return err
			}
			runs, err := tl.Runs(a.ctx)
			if err != nil {
				return err
			}
			missed := hook.MissedIn(a.ctx, tl, log)
			return a.emit(struct {
				HookFailures []hook.Failure `json:"hook_failures"`
				*timeline.Log
				Runs []timeline.Run `json:"runs"`
			}{missed, log, runs}, func(p *printer) {
				p.hookFailures(missed)
				p.log(log, all)
				p.otherRuns(slices.DeleteFunc(runs, func(r timeline.Run) bool { return r.Name == log.Run }), all)
			})
		}),
	}
	cmd.Flags().IntVarP(&opts.Limit, "limit", "n", 100, "at most this many checkpoints, and this many steps")
	cmd.Flags().Uint64Var(&opts.Before, "before", 0, "start at this `PLACE`, as the page before gave it")
	cmd.Flags().BoolVarP(&all, "all", "a", false, "also show steps that changed nothing, and every run")
	return cmd
}

func when(t time.Time) string { return t.Local().Format(time.DateTime) }

func (p *printer) log(log *timeline.Log, all bool) {
	if log.Cursor == "" {
		p.line("run %s has no checkpoint yet", log.Run)
		return
	}
	p.line("run %s, cursor at %s", p.paint(bold, log.Run), p.id(log.Cursor))
	checkpoints, folded := log.Checkpoints, 0
	checkpointsAfter := func(seq uint64) {
		for ; len(checkpoints) > 0 && checkpoints[0].Seq >= seq; checkpoints = checkpoints[1:] {
			if c := checkpoints[0]; !c.Auto || c.Grade == repo.Unavailable {
				p.line("%s  checkpoint %s  %s, %s  %s", p.paint(dim, when(c.Time)), p.id(c.ID), plural(c.Changed, "file"), p.grade(c.Grade), c.Title)
			}
		}
	}
	for _, s := range log.Steps {
		checkpointsAfter(s.Seq)
		if s.Changed == 0 && s.Outcome == timeline.Completed && !all {
			folded++
			continue
		}
		mark := map[string]string{log.Undo: "  <- undo", log.Redo: "  <- redo"}[s.ID]
		p.line("%s  step       %s  %s, %s  %s%s", p.paint(dim, when(s.Started)), p.id(s.ID), plural(s.Changed, "path"),
			p.outcome(s.Outcome), stepTitle(s), p.paint(cyan, mark))
		p.line("%s", p.paint(dim, strings.Repeat(" ", 32)+"before "+repo.Short(s.Before)+", after "+cmp.Or(repo.Short(s.After), "-")))
	}
	checkpointsAfter(0)
	if folded > 0 {
		p.line("%s", p.paint(dim, "--all adds "+plural(folded, "step")+" that changed nothing"))
	}
	if log.Next > 0 {
		p.line("%s", p.paint(dim, "--before "+strconv.FormatUint(log.Next, 10)+" shows older entries"))
	}
}

func (p *printer) otherRuns(runs []timeline.Run, all bool) {
	shown := len(runs)
	if !all {
		shown = min(shown, 5)
	}
	if shown > 0 {
		p.line("\nother runs (--run NAME):")
	}
	for _, r := range runs[:shown] {
		p.line("  %s  %s  %s", p.paint(dim, when(r.Active)), r.Name, p.paint(dim, r.Actor))
	}
	p.more(len(runs), shown)
}

func stepTitle(s timeline.Step) string {
	if s.Target != "" {
		return string(s.Kind) + " " + repo.Short(s.Target)
	}
	title := []rune(cmp.Or(s.Title, strings.Join(s.Command, " "), string(s.Kind)))
	if len(title) > 80 {
		title = append(title[:79], '…')
	}
	return string(title)
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show ID",
		Short:   "Describe a checkpoint or a step",
		Example: "  sprawlctl show 9f2c41",
		Args:    cobra.ExactArgs(1),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			c, err := tl.Repo().Show(a.ctx, args[0])
			if errors.Is(err, errs.NotFound) {
				if step, stepErr := tl.ShowStep(a.ctx, args[0]); !errors.Is(stepErr, errs.NotFound) {
					if stepErr != nil {
						return stepErr
					}
					return a.emit(step, func(p *printer) { p.showStep(step) })
				}
			}
			if err != nil {
				return err
			}
			return a.emit(c, func(p *printer) { p.showCheckpoint(c) })
		}),
	}
}

// fields prints the pairs of name and value that have a value.
func (p *printer) fields(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			p.line("%-8s %s", pair[0], pair[1])
		}
	}
}

func (p *printer) paths(heading string, paths []timeline.Address) {
	if len(paths) > 0 {
		p.line("%s:", heading)
	}
	for _, path := range paths {
		p.line("  %s", path)
	}
}

func (p *printer) showCheckpoint(c *timeline.Checkpoint) {
	p.line("checkpoint %s", p.paint(yellow, c.ID))
	p.fields("title", c.Title, "time", when(c.Time), "run", c.Run, "actor", c.Actor, "model", c.Model, "effort", c.Effort,
		"on", branchName(c.Branch)+" at "+cmp.Or(repo.Short(c.Head), "no commit"), "grade", string(c.Grade))
	p.paths("covers only", c.Scope)
	p.paths("changed since "+cmp.Or(repo.Short(c.Previous), "HEAD"), c.Files)
	private, rebuilt, unsaved := byFate(c.Excluded)
	p.exclusions("private, in the vault", private, len(private))
	p.exclusions("left out", unsaved, len(unsaved))
	p.inBrief("rebuilt output, left out", namesOf(rebuilt))
	if c.Grade == repo.Partial {
		p.withheldIndex(c.Reasons, c.Excluded)
	}
}

func (p *printer) showStep(s *timeline.StepResult) {
	p.stepResult(s, hook.Untold{Changed: s.Unsaved})
	p.fields("kind", string(s.Kind), "title", s.Title, "command", strings.Join(s.Command, " "), "time", when(s.Started),
		"run", s.Run, "actor", s.Actor, "receipt", s.Receipt, "before", s.Before, "after", s.After, "grade", string(s.Grade))
	for _, why := range s.Reasons {
		p.line("  %s: %s", why, inWords(why))
	}
	p.paths("covers only", s.Scope)
	p.paths("changed", s.Files)
}
