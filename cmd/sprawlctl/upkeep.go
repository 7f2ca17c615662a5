package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/reply"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) gcCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "gc",
		Short: "Compact the checkpoints, and lose none",
		Long: `Merges sprawl's packs, packs its refs and sweeps what crashes left. Checkpoints do
this by degrees, so it is seldom needed. It never touches git's own objects.`,
		Example: "  sprawlctl gc",
		Args:    cobra.NoArgs,
		RunE: a.in(func(tl *timeline.Timeline, _ []string) error {
			space, err := tl.GC(a.ctx)
			if err != nil {
				return err
			}
			return a.emit(space, func(p *printer) { p.space(space) })
		}),
	}
}

func (p *printer) space(s timeline.Space) {
	p.line("checkpoints take %s, and took %s", byteSize(s.After), byteSize(s.Before))
	if s.Deferred != "" {
		p.line("`sprawlctl gc` may free more later: %s", s.Deferred)
	}
}

func (a *app) pruneCommand() *cobra.Command {
	var opts timeline.PruneOptions
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Drop old checkpoints for good",
		Long: `Drops the checkpoints that meet every condition given, and frees what only they
held. Each run keeps its cursor, each open step its checkpoints, and named ones stay.

Some space comes back only with a later "sprawlctl gc": if git holds index.lock or reused
the pack in the last five minutes, or a manifest or the vault is damaged or under another
key. What "git gc" has taken over is git's to prune, in two weeks or with --prune=now.`,
		Example: "  sprawlctl prune --older-than 30d\n  sprawlctl prune --of-run agent-2 --keep 10 --dry-run",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.Var(ageFlag{&opts.OlderThan}, "older-than", "only those older than this, such as 12h, 30d or 8w")
	flags.IntVar(&opts.Keep, "keep", 0, "keep the newest `N`")
	flags.StringVar(&opts.Run, "of-run", "", "only those of the run `NAME`")
	flags.BoolVar(&opts.Named, "named", false, "do not spare those that have a name")
	flags.BoolVar(&opts.Damaged, "damaged", false, "only those that verify finds beyond restoring")
	flags.BoolVarP(&opts.Preview, "dry-run", "n", false, "show the preview and write nothing")
	keyFlag(cmd, &opts.Key)
	cmd.RunE = a.in(func(tl *timeline.Timeline, _ []string) error {
		if flags.Changed("keep") && opts.Keep == 0 {
			opts.Keep = 1 // the newest is a cursor
		}
		if flags.Changed("of-run") {
			if err := repo.CheckRun(opts.Run); err != nil {
				return err
			}
		} else if a.run != "" {
			return errs.New(errs.Invalid, "--run does not narrow a prune").WithHint("use --of-run %s", a.run)
		}
		return a.prune(tl, opts)
	})
	return cmd
}

func (a *app) prune(tl *timeline.Timeline, opts timeline.PruneOptions) error {
	if opts.Preview || !a.yes {
		dry := opts
		dry.Preview = true
		plan, err := tl.Prune(a.ctx, dry)
		if err != nil {
			return err
		}
		if opts.Preview {
			return a.emit(plan, func(p *printer) { p.pruning("would prune", plan, len(plan.Pruned)) })
		}
		opts.Reviewed = plan
		if plan.Count > 0 {
			if err := a.confirm("Drop them for good?", func(p *printer) { p.pruning("prune", plan, listed) }); err != nil {
				return err
			}
		}
	}
	done, err := tl.Prune(a.ctx, opts)
	if err != nil {
		return err
	}
	return a.emit(done, func(p *printer) {
		p.pruning("pruned", done, 0)
		p.space(done.Space)
	})
}

func (p *printer) pruning(verb string, plan *timeline.Pruning, most int) {
	p.line("%s %s, leaving %d", verb, plural(plan.Count, "checkpoint"), plan.Kept)
	most = min(most, len(plan.Pruned))
	if most > 0 {
		for _, c := range plan.Pruned[:most] {
			p.line("  %s  %s  %s  %s", p.paint(dim, when(c.Time)), p.id(c.ID), c.Run, c.Title)
		}
		p.more(plan.Count, most)
	}
	if plan.Spared > 0 {
		p.line("kept for a cursor or an open step: %d", plan.Spared)
	}
	if plan.Named > 0 {
		p.line("kept for a name, which --named overrides: %d", plan.Named)
	}
}

func (a *app) forgetCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "forget PATH...",
		Short: "Purge files from every checkpoint",
		Long: `Rewrites every checkpoint that holds the paths, in every worktree. Their ids change,
and the old ones still work. Your files are not touched. While the bytes remain in
the store or the vault, or would be captured again, it fails and says what to run.`,
		Example: "  echo .env >>.gitignore\n  git config --add sprawl.skip .env\n  sprawlctl forget .env",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			paths, err := a.addresses(tl.Repo(), args)
			if err != nil {
				return err
			}
			return a.forget(tl, paths, dryRun)
		}),
	}
	cmd.Flags().BoolVarP(&dryRun, "dry-run", "n", false, "show the preview and write nothing")
	return cmd
}

func (a *app) forget(tl *timeline.Timeline, paths []timeline.Address, dryRun bool) error {
	if dryRun || !a.yes {
		plan, err := tl.Forget(a.ctx, timeline.ForgetOptions{Paths: paths, Preview: true})
		if err != nil {
			return err
		}
		show := func(p *printer) {
			p.paths(fmt.Sprintf("would rewrite %s to purge %s of", plural(len(plan.Rewritten), "checkpoint"), plural(plan.Versions, "version")), paths)
		}
		if dryRun {
			return a.emit(plan, show)
		}
		if len(plan.Rewritten) > 0 {
			if err := a.confirm("Purge them for good?", show); err != nil {
				return err
			}
		}
	}
	f, err := tl.Forget(a.ctx, timeline.ForgetOptions{Paths: paths})
	if f == nil {
		return err
	}
	return a.emitDespite(err, struct {
		*timeline.Forgotten
		failure
	}{f, failureOf(err)}, func(p *printer) {
		p.line("rewrote %s", plural(len(f.Rewritten), "checkpoint"))
		for _, r := range f.Remnants[:min(len(f.Remnants), listed)] {
			p.line("%s %s: %s\n  %s", p.paint(red, "remains"), r.Path, r.Where, r.Fix)
		}
		p.more(len(f.Remnants), listed)
		if err == nil {
			p.line("the bytes are gone from the store; bundles and copies made earlier still have them")
		}
	})
}

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Check every checkpoint, and write nothing",
		Long: `Reads every record, private file and git object of the checkpoints.
On damage it exits 6, names it, and says how to carry on.`,
		Example: "  sprawlctl verify",
		Args:    cobra.NoArgs,
		RunE: a.in(func(tl *timeline.Timeline, _ []string) error {
			audit, err := tl.Verify(a.ctx)
			if audit == nil {
				return err
			}
			for i := range audit.Damage {
				audit.Damage[i].Fix = reply.InFlags(audit.Damage[i].Fix)
			}
			return a.emitDespite(err, struct {
				*timeline.Audit
				failure
			}{audit, failureOf(err)}, func(p *printer) { p.audit(audit) })
		}),
	}
}

func (p *printer) audit(a *timeline.Audit) {
	p.line("read %s, %s, %s and %s", plural(int64(a.Records), "record"), plural(a.Checkpoints, "checkpoint"),
		plural(a.Content, "content file"), plural(a.Objects, "object"))
	if a.Private > 0 {
		p.line("read %s of private files", plural(a.Private, "version"))
	}
	if a.LeftBehind > 0 {
		p.line("unavailable, since no bundle carries the vault: %s of private files", plural(a.LeftBehind, "version"))
	}
	if a.Strays > 0 {
		p.line("kept by a ref, but in no log: %s", plural(a.Strays, "checkpoint"))
	}
	if len(a.Damage) == 0 {
		p.line("%s", p.paint(green, "no damage"))
	}
	shown := min(len(a.Damage), listed)
	for i, d := range a.Damage[:shown] {
		p.line("%s %s", p.paint(red, d.Kind+":"), d.Detail)
		if n := len(d.Checkpoints); n > 0 {
			p.line("  bears on %s, such as %s", plural(n, "checkpoint"), p.id(d.Checkpoints[0]))
		}
		if i+1 == shown || a.Damage[i+1].Fix != d.Fix {
			p.line("  %s", d.Fix)
		}
	}
	p.more(len(a.Damage), shown)
}

// A failure adds the member "error" to a result, if there is one.
type failure struct {
	Error any `json:"error,omitempty"`
}

func failureOf(err error) failure {
	if err == nil {
		return failure{}
	}
	return failure{reply.Failure(err).Error}
}

// emitDespite is emit for a result that may come with an error, which v holds.
func (a *app) emitDespite(err error, v any, text func(*printer)) error {
	if failed := a.emit(v, text); failed != nil || err == nil {
		return failed
	}
	a.json = false // the one object has been printed
	return err
}
