package main

import (
	"cmp"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) diffCommand() *cobra.Command {
	var names bool
	cmd := &cobra.Command{
		Use:   "diff [ID [ID]] [-- PATH...]",
		Short: "Show what changed between checkpoints, or since one",
		Long: `With no id, compares the last checkpoint with the files as they are now; with one,
that checkpoint; with two, the first with the second. Lines with secrets are masked,
and a private file is only named. A pipe also gets binary files, for git apply.`,
		Example: "  sprawlctl diff\n  sprawlctl diff 9f2c41 a07be3 -- src",
	}
	cmd.RunE = a.in(func(tl *timeline.Timeline, args []string) (err error) {
		ids, paths := args, []string(nil)
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			ids, paths = args[:dash], args[dash:]
		}
		if len(ids) > 2 {
			return errs.New(errs.Invalid, "diff takes two ids at most").WithHint("put paths after --")
		}
		c := repo.Comparison{From: optional(ids, 0), To: optional(ids, 1)}
		if c.Scope, err = a.addresses(tl.Repo(), paths); err != nil {
			return err
		}
		if names {
			changes, err := tl.Repo().Changes(a.ctx, c)
			if err != nil {
				return err
			}
			return a.emit(map[string]any{"changes": changes}, func(p *printer) {
				for _, c := range changes {
					p.change(string(c.Kind), c.From, c.Path, c.Private)
				}
			})
		}
		patches := []repo.Patch{}
		diff := tl.Repo().DiffBinary
		if a.json || a.out.terminal {
			diff = tl.Repo().Diff
		}
		err = diff(a.ctx, c, func(patch repo.Patch) error {
			if patch.Withheld {
				a.say("git cannot apply the patch of %s: it is private, holds a secret, or was not saved", patch.Path)
			}
			if a.json {
				patches = append(patches, patch)
				return nil
			}
			return a.out.patch(patch.Text)
		})
		if err != nil || !a.json {
			return err
		}
		return a.emit(map[string]any{"changes": patches}, nil)
	})
	cmd.Flags().BoolVar(&names, "names", false, "list the files without their patches")
	return cmd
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
