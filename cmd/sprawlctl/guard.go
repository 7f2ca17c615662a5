package main

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/restore/sealed"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) guardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "guard",
		Short: "Change one file, such as a database, once and under sealed evidence",
		Long: `Backs one file up, runs a command once, and keeps sealed evidence until you roll
back or complete. Any of these commands can be repeated after a crash.`,
		Example: "  sprawlctl guard apply add-users app.db -- ./migrate\n  sprawlctl guard rollback add-users",
		Args:    cobra.NoArgs,
		RunE:    needsCommand("apply, rollback, complete, verify or list"),
	}
	cmd.AddCommand(a.guardApplyCommand(), a.guardRollbackCommand(), a.guardCompleteCommand(), a.guardVerifyCommand(), a.guardListCommand())
	return cmd
}

func (a *app) guardApplyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "apply [flags] NAME FILE -- COMMAND [ARG...]",
		Short: "Back a file up, run a command, and seal the evidence",
		Long: `The command keeps its streams and signals, and its exit status becomes ours. A name
runs once: repeating it reports the first outcome. Only FILE can be rolled back.
If it holds a secret and the vault is on, its backup is encrypted with the vault's key.`,
		Example: "  sprawlctl guard apply add-users app.db -- ./migrate",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 2 || len(args) < 3 {
				return errors.New("apply needs a name, a file, then -- and a command")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			child, err := a.child(args[2:])
			if err != nil {
				return err
			}
			return a.inOrCreate(func(tl *timeline.Timeline, _ []string) error {
				target, err := tl.Repo().Address(args[1])
				if err != nil {
					return err
				}
				ran := false
				req := sealed.Request{Name: args[0], Target: target, Command: args[2:]}
				c, err := sealed.Apply(a.ctx, tl.Repo(), req, func(ctx context.Context) error {
					ran = true
					return child(ctx)
				})
				return a.applied(c, ran, err)
			})(cmd, args)
		},
	}
}

// applied reports a guarded command, whose output stdout belongs to.
func (a *app) applied(c sealed.Change, ran bool, err error) error {
	commandFailed := errs.CodeOf(err) == errs.Precondition && c.Sealed && !c.Elsewhere && c.ExitCode > 0
	if err != nil && !commandFailed {
		return err
	}
	if !ran {
		a.say("that name has been used, so the command was not run again")
	}
	if a.json {
		err = a.emit(struct {
			sealed.Change
			Replayed bool `json:"replayed"`
		}{c, !ran}, nil)
	} else {
		err = a.note.buffered(func(p *printer) {
			p.guard(c)
			if c.State == sealed.Applied && !c.Elsewhere {
				p.line("`sprawlctl guard rollback %[1]s` puts the file back; `sprawlctl guard complete %[1]s` frees the backup", c.Name)
			}
		})
	}
	return cmp.Or(err, error(exitStatus(c.ExitCode)))
}

func (a *app) guardRollbackCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rollback NAME",
		Short: "Put the file back as it was, and free the backup",
		Long: `Refuses if the file has changed since the command ended. It writes in place, so if
it is interrupted the file is torn until you run it again. An encrypted backup needs
the vault's key.`,
		Example: "  sprawlctl guard rollback add-users",
		Args:    cobra.ExactArgs(1),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			err := a.confirmGuard(tl, args[0], func(p *printer, c sealed.Change) {
				p.line("overwrite %s with its backup of %s, and delete the backup", c.Target, when(c.Began))
				if c.State == sealed.Running || c.Outcome == sealed.Interrupted {
					p.line("  %s", p.paint(red, "the command was interrupted, so whatever has written to the file since then is undone too; it is checkpointed first, if it can be"))
				}
			})
			if err != nil {
				return err
			}
			return a.emitGuard(sealed.Rollback(a.ctx, tl.Repo(), args[0]))
		}),
	}
}

func (a *app) guardCompleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "complete NAME",
		Short:   "Keep the change, and free the backup",
		Example: "  sprawlctl guard complete add-users",
		Args:    cobra.ExactArgs(1),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			err := a.confirmGuard(tl, args[0], func(p *printer, c sealed.Change) {
				p.line("delete the backup of %s (%s); %s can then never be rolled back", c.Target, byteSize(c.BackupBytes), c.Name)
			})
			if err != nil {
				return err
			}
			return a.emitGuard(sealed.Complete(a.ctx, tl.Repo(), args[0]))
		}),
	}
}

// confirmGuard asks before a change that can still go either way is decided.
func (a *app) confirmGuard(tl *timeline.Timeline, name string, preview func(*printer, sealed.Change)) error {
	c, err := sealed.Lookup(a.ctx, tl.Repo(), name)
	if undecided := c.State == sealed.Running || c.State == sealed.Applied || c.Torn; err != nil || !undecided || c.Elsewhere {
		return err
	}
	return a.confirm("Go ahead?", func(p *printer) { preview(p, c) })
}

func (a *app) emitGuard(c sealed.Change, err error) error {
	if err != nil {
		return err
	}
	return a.emit(c, func(p *printer) {
		p.guard(c)
		if c.Saved != "" {
			p.line("checkpoint %s has the file as it was before the rollback", p.id(c.Saved))
		}
	})
}

func (a *app) guardVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify NAME",
		Short:   "Check the evidence and the file against the ledger",
		Long:    "Only reads. Exits 6 if the evidence has drifted, and 4 if only the file has.",
		Example: "  sprawlctl guard verify add-users",
		Args:    cobra.ExactArgs(1),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			report, verdict := sealed.Verify(a.ctx, tl.Repo(), args[0])
			if verdict != nil && len(report.Drift) == 0 {
				return verdict
			}
			result := struct {
				sealed.Report
				failure
			}{report, failureOf(verdict)}
			return a.emitDespite(verdict, result, func(p *printer) { p.guardReport(report) })
		}),
	}
}

func (p *printer) guardReport(r sealed.Report) {
	p.guard(r.Change)
	for _, d := range r.Drift {
		p.line("  %s %s %s", p.paint(red, string(d.Kind)+":"), d.Path, d.Problem)
	}
	if len(r.Drift) == 0 && !r.Elsewhere {
		p.line("no drift")
	}
}

func (a *app) guardListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the guarded changes, newest first",
		Example: "  sprawlctl guard list",
		Args:    cobra.NoArgs,
		RunE: a.in(func(tl *timeline.Timeline, _ []string) error {
			changes, err := sealed.List(a.ctx, tl.Repo())
			if err != nil {
				return err
			}
			return a.emit(map[string]any{"guards": changes}, func(p *printer) {
				if len(changes) == 0 {
					p.line("no guarded changes")
				}
				for _, c := range changes {
					p.guard(c)
				}
			})
		}),
	}
}

// guard prints a change on one line.
func (p *printer) guard(c sealed.Change) {
	p.text("%s  %s  %s", p.paint(bold, c.Name), c.Target, strings.ReplaceAll(string(c.State), "_", " "))
	switch c.Outcome {
	case sealed.Failed:
		p.text("; the command %s (%s)", p.paint(red, "failed"), c.Failure)
	case sealed.Interrupted:
		p.text("; the command was %s", p.paint(red, "interrupted"))
	}
	if c.BackupBytes > 0 {
		p.text("; backup %s", byteSize(c.BackupBytes))
	}
	switch {
	case c.Elsewhere:
		p.text("; made in another copy of the workspace, where its evidence stayed")
	case c.Active:
		p.text("; in progress")
	case c.Torn:
		p.text("; %s until the rollback is repeated", p.paint(red, "torn"))
	case !c.Sealed:
		p.text("; %s, so repeat the last guard command on it", p.paint(red, "cut short"))
	}
	p.line("")
}
