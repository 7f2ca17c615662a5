package main

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) diffCommand() *cobra.Command {
	var names, turn, now bool
	cmd := &cobra.Command{
		Use:   "diff [ID [ID]] [-- PATH...]",
		Short: "Show what a step or a prompt changed, or what has changed since a checkpoint",
		Long: `With a step or a prompt, shows what that step or that turn changed. With any other
checkpoint, or by default the last, compares it with the files as they are now. With
two ids, compares the first with the second. Lines with secrets are masked, and a
private file is only named. A pipe also gets binary files, for git apply; a masked
line starts with "!", so that git refuses the patch, and its file is named on stderr.
A turn's diff includes steps that were later undone. A checkpoint of the run main
counts as a prompt only if a step of its turn changed something.`,
		Example: "  sprawlctl diff\n  sprawlctl diff --turn\n  sprawlctl diff 9f2c41 a07be3 -- src",
	}
	cmd.RunE = a.in(func(tl *timeline.Timeline, args []string) (err error) {
		ids, paths := args, []string(nil)
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			ids, paths = args[:dash], args[dash:]
		}
		if len(ids) > 2 || now && len(ids) > 1 || turn && len(ids) > 0 {
			return errs.New(errs.Invalid, "diff takes two ids at most, one with --now and none with --turn").WithHint("put paths after --")
		}
		q := question{Comparison: repo.Comparison{From: optional(ids, 0), To: optional(ids, 1)}, work: turn || len(ids) == 1 && !now, id: optional(ids, 0)}
		q.Scope, err = a.addresses(tl.Repo(), paths)
		if err != nil {
			return err
		}
		if names {
			changes, err := a.changes(tl, q)
			if err != nil {
				return err
			}
			return a.emit(map[string]any{"changes": changes}, func(p *printer) {
				for _, c := range changes {
					p.change(string(c.Kind), c.From, c.Path, c.Private)
				}
			})
		}
		patches, err := a.patches(tl, q)
		if err != nil || !a.json {
			return err
		}
		return a.emit(map[string]any{"changes": patches}, nil)
	})
	cmd.Flags().BoolVar(&names, "names", false, "list the files without their patches")
	cmd.Flags().BoolVar(&turn, "turn", false, "show what the run's last prompt changed")
	cmd.Flags().BoolVar(&now, "now", false, "compare with the files as they are now, even from a step or a prompt")
	cmd.MarkFlagsMutuallyExclusive("turn", "now")
	return cmd
}

// A question is a comparison. With work, it is first of all what id changed, if that is
// a step or a prompt.
type question struct {
	repo.Comparison
	work bool
	id   string
}

func (a *app) changes(tl *timeline.Timeline, q question) ([]timeline.Change, error) {
	if q.work {
		changes, err := tl.ChangesOf(a.ctx, timeline.Work{ID: q.id, Scope: q.Scope})
		if !errors.Is(err, timeline.ErrNoTurn) {
			return changes, err
		}
	}
	return tl.Changes(a.ctx, q.Comparison)
}

// patches prints each as it comes or, under --json, returns them.
func (a *app) patches(tl *timeline.Timeline, q question) ([]repo.Patch, error) {
	patches, binary := []repo.Patch{}, a.patchesAreForGit()
	each := a.patchTaker(&patches)
	if q.work {
		err := tl.DiffOf(a.ctx, timeline.Work{ID: q.id, Scope: q.Scope, Binary: binary}, each)
		if !errors.Is(err, timeline.ErrNoTurn) {
			return patches, err
		}
	}
	diff := tl.Repo().Diff
	if binary {
		diff = tl.Repo().DiffBinary
	}
	err := diff(a.ctx, q.Comparison, each)
	return patches, err
}

func (a *app) patchesAreForGit() bool { return !a.json && !a.out.terminal }

// patchTaker prints each patch, or for JSON adds it to all.
func (a *app) patchTaker(all *[]repo.Patch) func(repo.Patch) error {
	return func(patch repo.Patch) error {
		if patch.Withheld {
			a.say("git cannot apply the patch of %s: it is private, holds a secret, or was not saved", patch.Path)
		}
		if a.json {
			*all = append(*all, patch)
			return nil
		}
		return a.out.patch(patch.Text)
	}
}

// patch writes exact bytes to a pipe, for git apply, and only text to a terminal.
func (p *printer) patch(text string) error {
	if !p.terminal {
		_, err := io.WriteString(p.w, text)
		return err
	}
	return p.buffered(func(p *printer) {
		header := bold
		for line := range strings.Lines(text) {
			if line[0] == '@' {
				header = plain
			}
			c := cmp.Or(header, map[byte]colour{'+': green, '-': red, '@': cyan}[line[0]])
			p.line("%s", p.paint(c, strings.TrimSuffix(line, "\n")))
		}
	})
}
