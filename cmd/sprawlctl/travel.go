package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) undoCommand() *cobra.Command {
	return a.travelling(timeline.Undo, false, &cobra.Command{
		Use:   "undo",
		Short: "Reverse the run's latest step that changed something",
		Long: `Reverses the run's latest step that changed something; again for the one before.
Edits by anyone else stay. If one of them is to a path that the step changed,
nothing is written; but an ignored file is only left alone, and named.`,
		Example: "  sprawlctl undo\n  sprawlctl undo --files-only   # after a commit",
		Args:    cobra.NoArgs,
	})
}

func (a *app) redoCommand() *cobra.Command {
	return a.travelling(timeline.Redo, false, &cobra.Command{
		Use:     "redo",
		Short:   "Go forward again after an undo",
		Example: "  sprawlctl redo",
		Args:    cobra.NoArgs,
	})
}

func (a *app) revertCommand() *cobra.Command {
	return a.travelling(timeline.Revert, false, &cobra.Command{
		Use:     "revert STEP",
		Short:   "Reverse one step and keep later work",
		Example: "  sprawlctl revert 5c01d7",
		Args:    cobra.ExactArgs(1),
	})
}

func (a *app) rewindCommand() *cobra.Command {
	return a.travelling(timeline.Rewind, false, &cobra.Command{
		Use:   "rewind [ID]",
		Short: "Return the workspace to a checkpoint",
		Long: `Saves the present and returns the workspace to a checkpoint: by default the latest
that a person or a prompt made. "sprawlctl undo" takes the rewind back. With
--expect, any change since that cursor is a conflict instead.`,
		Example: "  sprawlctl rewind\n  sprawlctl rewind 9f2c41 --yes",
		Args:    cobra.MaximumNArgs(1),
	})
}

func (a *app) previewCommand() *cobra.Command {
	return a.travelling(timeline.Rewind, true, &cobra.Command{
		Use:     "preview [ID]",
		Short:   "Show what a rewind would do, and write nothing",
		Example: "  sprawlctl preview 9f2c41\n  sprawlctl undo --dry-run   # the same for other travel",
		Args:    cobra.MaximumNArgs(1),
	})
}

func (a *app) restoreCommand() *cobra.Command {
	return a.travelling(timeline.PutBack, false, &cobra.Command{
		Use:     "restore ID PATH...",
		Short:   "Put back missing files",
		Long:    "Writes the files that are missing. Where different content stands, nothing is written.",
		Example: "  sprawlctl restore 9f2c41 notes.txt docs",
		Args:    cobra.MinimumNArgs(2),
	})
}

func (a *app) takeBackCommand() *cobra.Command {
	return a.travelling(timeline.TakeBack, false, &cobra.Command{
		Use:     "take-back ID PATH...",
		Short:   "Make files as they were",
		Long:    "Saves the files, then makes them as the checkpoint has them, or removes those it shows were absent.",
		Example: "  sprawlctl take-back 9f2c41 src/parser.go",
		Args:    cobra.MinimumNArgs(2),
	})
}

func (a *app) travelling(kind timeline.Kind, dryRun bool, cmd *cobra.Command) *cobra.Command {
	req := timeline.Travel{Kind: kind}
	var discard []string
	flags := cmd.Flags()
	flags.StringVar(&req.Expect, "expect", "", "go ahead only if the run's cursor is this `ID`")
	if kind != timeline.PutBack {
		flags.StringArrayVar(&discard, "discard", nil, "overwrite or remove this `PATH` although it cannot be saved")
	}
	if kind != timeline.PutBack && kind != timeline.TakeBack {
		flags.BoolVar(&req.FilesOnly, "files-only", false, "leave the index alone, and go ahead though HEAD has moved")
	}
	if !dryRun {
		flags.BoolVarP(&dryRun, "dry-run", "n", false, "show the preview and write nothing")
	}
	keyFlag(cmd, &req.Key)
	cmd.RunE = a.in(func(tl *timeline.Timeline, args []string) (err error) {
		req.Target, req.FromPresent = optional(args, 0), req.Expect == ""
		if req.Paths, err = a.addresses(tl.Repo(), args[min(len(args), 1):]); err != nil {
			return err
		}
		if req.Discard, err = a.addresses(tl.Repo(), discard); err != nil {
			return err
		}
		return a.travel(tl, req, dryRun)
	})
	return a.provenanceFlags(cmd)
}

func (a *app) travel(tl *timeline.Timeline, req timeline.Travel, dryRun bool) error {
	asked := !a.yes && req.Kind != timeline.PutBack // which overwrites nothing
	if dryRun || asked {
		trip, err := hook.Preview(a.ctx, tl, req)
		if err == nil && !dryRun {
			err = trip.Err()
		}
		if err != nil {
			a.note.hookFailures(trip.Missed)
			return err
		}
		show := func(p *printer) { a.trip(p, tl, trip, len(trip.Changes)) }
		if dryRun {
			return a.emit(trip, show)
		}
		if err := a.confirm("Go ahead?", show); err != nil {
			return err
		}
		// What was shown is what happens.
		req.Reviewed = trip.Digest
	}
	trip, err := hook.Travel(a.ctx, tl, req)
	if err != nil {
		a.note.hookFailures(trip.Missed)
		return err
	}
	return a.emit(trip, func(p *printer) {
		if !asked {
			a.trip(p, tl, trip, listed)
		}
		back := "undo"
		if trip.Kind == timeline.Undo {
			back = "redo"
		}
		if trip.ChangeCount > 0 || trip.Index || len(trip.Git) > 0 {
			except := ""
			if len(req.Discard) > 0 {
				except = ", but not what was discarded"
			}
			p.line("done, as step %s; `sprawlctl %s` takes it back%s", p.id(trip.Step), back, except)
		} else if trip.Kind == timeline.Undo {
			p.line("nothing was written; another `sprawlctl undo` goes on to the step before")
		}
	})
}

// trip prints a travel with at most so many of its changes.
func (a *app) trip(p *printer, tl *timeline.Timeline, t hook.Trip, most int) {
	p.hookFailures(t.Missed)
	if t.OlderPrompt {
		p.line("  the latest prompt may have been missed, so this may go back to an earlier one")
	}
	if s := t.Subject; s != nil {
		p.line("%s step %s of run %s: %s", t.Kind, p.id(s.ID), s.Run, stepTitle(*s))
		for _, why := range s.Reasons {
			if slices.Contains([]stage.Reason{timeline.OutsideEffects, timeline.Overlapped, timeline.Unattended, timeline.NotCaptured}, why) {
				p.line("  %s", p.paint(dim, "note: "+inWords(why)))
			}
		}
	} else if t.Target != "" {
		p.line("%s: checkpoint %s", t.Kind, p.id(t.Target))
	}
	most = min(most, len(t.Changes))
	for _, c := range t.Changes[:most] {
		if c.Folder {
			c.Path += "/"
		}
		p.change(c.Verb(), c.From, c.Path, c.Private)
		if c.BreaksLink {
			p.line("    %s", p.paint(dim, "its hard link is broken: the other names keep their content"))
		}
	}
	p.more(t.ChangeCount, most)
	if t.Index {
		p.change("modify", "", "the git index", false)
	} else if t.ChangeCount == 0 && t.ConflictCount == 0 {
		p.line("  no file to change")
	}
	for _, move := range t.Git {
		p.line("  git      %s", move.Text)
	}
	p.left(t.Preview, func(path timeline.Address) string { return a.takeBackLine(tl, t.Trip, path) })
	p.conflicts(t.Preview)
}

func (p *printer) conflicts(preview restore.Preview) {
	for _, c := range preview.Conflicts {
		p.line("  %s %s", p.paint(red, "conflict"), c)
	}
	p.more(preview.ConflictCount, len(preview.Conflicts))
}
