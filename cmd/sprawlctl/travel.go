package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) undoCommand() *cobra.Command {
	return a.travelling(timeline.Undo, false, &cobra.Command{
		Use:   "undo [-- PATH...]",
		Short: "Reverse the run's latest step that changed something",
		Long: `Reverses what the run's latest step did to the files and to git; again for the one
before. Edits by anyone else stay, in the same file too. If they meet the step's
lines, nothing is written; but an ignored file is only left alone, and named.
With paths, it reverses those alone and leaves git as it is.`,
		Example: `  sprawlctl undo
  sprawlctl undo --turn            # all that the last prompt led to
  sprawlctl undo --keep notes.md   # all but that
  sprawlctl undo -- src            # only that`,
		Args: beforePaths(cobra.NoArgs),
	})
}

func (a *app) redoCommand() *cobra.Command {
	return a.travelling(timeline.Redo, false, &cobra.Command{
		Use:     "redo [-- PATH...]",
		Short:   "Go forward again after an undo",
		Example: "  sprawlctl redo",
		Args:    beforePaths(cobra.NoArgs),
	})
}

func (a *app) revertCommand() *cobra.Command {
	return a.travelling(timeline.Revert, false, &cobra.Command{
		Use:     "revert STEP|PROMPT [-- PATH...]",
		Short:   "Reverse one step, or all that a prompt led to, and keep later work",
		Example: "  sprawlctl revert 5c01d7",
		Args:    beforePaths(cobra.ExactArgs(1)),
	})
}

func (a *app) rewindCommand() *cobra.Command {
	return a.travelling(timeline.Rewind, false, &cobra.Command{
		Use:   "rewind [ID] [-- PATH...]",
		Short: "Return the workspace to a checkpoint",
		Long: `Saves the present and returns the workspace to a checkpoint: by default the latest
that a person or a prompt made. Its preview marks what is not the run's own work, and
"sprawlctl undo" takes it back. With --expect, any change since that cursor is a
conflict instead.`,
		Example: "  sprawlctl rewind\n  sprawlctl rewind 9f2c41 --keep notes.md",
		Args:    beforePaths(cobra.MaximumNArgs(1)),
	})
}

func (a *app) previewCommand() *cobra.Command {
	return a.travelling(timeline.Rewind, true, &cobra.Command{
		Use:     "preview [ID] [-- PATH...]",
		Short:   "Show what a rewind would do, and write nothing",
		Example: "  sprawlctl preview 9f2c41 --patch\n  sprawlctl undo --dry-run   # likewise for undo, redo and revert",
		Args:    beforePaths(cobra.MaximumNArgs(1)),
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

// beforePaths checks the arguments that come before "--". An empty list after it is
// refused, since that would mean every path.
func beforePaths(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		dash := cmd.ArgsLenAtDash()
		if dash == len(args) {
			return errors.New("no path follows --")
		}
		if dash >= 0 {
			args = args[:dash]
		}
		if check(cmd, args) != nil {
			return fmt.Errorf("the usage is: sprawlctl %s", cmd.Use)
		}
		return nil
	}
}

// A travelRequest is a travel, and how much of it to show.
type travelRequest struct {
	timeline.Travel
	dryRun, patch bool
}

// wholeMove reports whether the travel chooses its own paths, and may move git.
func (r *travelRequest) wholeMove() bool {
	return slices.Contains([]timeline.Kind{timeline.Undo, timeline.Redo, timeline.Revert, timeline.Rewind, timeline.Apply}, r.Kind)
}

// travelFlags adds the flags that every travel has.
func (a *app) travelFlags(cmd *cobra.Command, req *travelRequest) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&req.Expect, "expect", "", "go ahead only if the run's cursor is this `ID`")
	flags.BoolVarP(&req.patch, "patch", "p", false, "show each file's patch too")
	if !req.dryRun {
		flags.BoolVarP(&req.dryRun, "dry-run", "n", false, "show the preview and write nothing")
	}
	keyFlag(cmd, &req.Key)
	return a.provenanceFlags(cmd)
}

func (a *app) travelling(kind timeline.Kind, dryRun bool, cmd *cobra.Command) *cobra.Command {
	req := travelRequest{Travel: timeline.Travel{Kind: kind}, dryRun: dryRun}
	var discard, keep []string
	flags := cmd.Flags()
	if kind != timeline.PutBack {
		flags.StringArrayVar(&discard, "discard", nil, "overwrite or remove this `PATH` although it cannot be saved")
	}
	if req.wholeMove() {
		flags.StringArrayVar(&keep, "keep", nil, "leave this `PATH` as it is, and do the rest")
	}
	if kind == timeline.Apply {
		flags.BoolVar(&req.FromStart, "from-start", false, "bring all that the fork changed, even what was applied before")
	} else if req.wholeMove() {
		flags.BoolVar(&req.FilesOnly, "files-only", false, "leave git as it is, and go ahead though HEAD has moved")
	}
	if kind == timeline.Undo {
		flags.BoolVar(&req.Turn, "turn", false, "reverse all that the last prompt led to")
	}
	cmd.RunE = a.in(func(tl *timeline.Timeline, args []string) error {
		ids := min(len(args), 1)
		if req.wholeMove() && cmd.ArgsLenAtDash() >= 0 {
			ids = cmd.ArgsLenAtDash()
		}
		req.Target, req.FromPresent = optional(args[:ids], 0), req.Expect == ""
		if kind == timeline.Apply {
			resolveApplyTarget(&req.Travel)
		}
		var pathsErr, keepErr, discardErr error
		req.Paths, pathsErr = a.addresses(tl.Repo(), args[ids:])
		req.Keep, keepErr = a.addresses(tl.Repo(), keep)
		req.Discard, discardErr = a.addresses(tl.Repo(), discard)
		if err := cmp.Or(pathsErr, keepErr, discardErr); err != nil {
			return err
		}
		return a.travel(tl, req)
	})
	return a.travelFlags(cmd, &req)
}

func (a *app) travel(tl *timeline.Timeline, req travelRequest) (err error) {
	asked := !a.yes && req.Kind != timeline.PutBack // which overwrites nothing
	var shown hook.Trip
	if req.dryRun || req.patch || asked {
		shown, err = a.preview(tl, req)
		if err != nil {
			a.note.hookFailures(shown.Missed)
			return err
		}
	}
	if req.dryRun {
		return a.emit(shown, func(p *printer) { a.trip(p, tl, shown, len(shown.Changes)) })
	}
	if asked {
		shown, err = a.agree(tl, &req, shown)
		if err != nil {
			return err
		}
	}
	// What was shown is what happens. Only a person's answer vouches for a bare rewind's target.
	if shown.Trip != nil && (asked || !shown.OlderPrompt) {
		req.Reviewed = shown.Digest
	}
	trip, err := hook.Travel(a.ctx, tl, req.Travel)
	if err != nil {
		a.note.hookFailures(trip.Missed)
		return a.withTakeBack(tl, req.Travel, err)
	}
	trip.Patches = shown.Patches
	return a.emit(trip, func(p *printer) {
		if !asked {
			a.trip(p, tl, trip, listed)
		}
		p.done(trip.Trip, req.Travel)
	})
}

func (a *app) preview(tl *timeline.Timeline, req travelRequest) (hook.Trip, error) {
	patches := 0
	if req.patch {
		patches = math.MaxInt
	}
	return hook.Preview(a.ctx, tl, req.Travel, patches)
}

// agree asks for the travel that was previewed or, if only paths are in its way, for
// the rest of it. It returns the preview that was agreed to, and makes req its request.
func (a *app) agree(tl *timeline.Timeline, req *travelRequest, trip hook.Trip) (hook.Trip, error) {
	if trip.ConflictCount == 0 {
		return trip, a.confirm("Go ahead?", func(p *printer) { a.trip(p, tl, trip, len(trip.Changes)) })
	}
	rest, possible := a.previewRest(tl, req, trip.Preview)
	if !possible {
		a.note.hookFailures(trip.Missed)
		return trip, a.withTakeBack(tl, req.Travel, trip.Err())
	}
	return rest, a.confirm("Leave what is in conflict as it is, and do the rest?", func(p *printer) {
		a.trip(p, tl, rest, len(rest.Changes))
		p.conflicts(trip.Preview)
	})
}

// previewRest has req keep the paths in conflict, and reports whether that leaves
// something to offer.
func (a *app) previewRest(tl *timeline.Timeline, req *travelRequest, refused restore.Preview) (rest hook.Trip, possible bool) {
	if !a.canAsk() || !req.wholeMove() {
		return rest, false
	}
	for _, c := range refused.Conflicts {
		if c.Path == "" {
			return rest, false
		}
		req.Keep = append(req.Keep, c.Path)
	}
	rest, err := a.preview(tl, *req)
	return rest, err == nil && rest.ConflictCount == 0 && writes(rest.Preview)
}

func writes(p restore.Preview) bool { return p.ChangeCount > 0 || p.Index || len(p.Git) > 0 }
