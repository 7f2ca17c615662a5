package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) nameCommand() *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:     "name [ID NAME | --remove NAME]",
		Short:   "Name a checkpoint, or list the names",
		Long:    "A name works wherever an id does, and prune and sprawl.keep spare its checkpoint.",
		Example: "  sprawlctl name 9f2c41 tests-pass\n  sprawlctl rewind tests-pass",
	}
	cmd.RunE = a.in(func(tl *timeline.Timeline, args []string) error {
		switch {
		case remove && len(args) == 1:
			if err := tl.Unname(a.ctx, args[0]); err != nil {
				return err
			}
			return a.emit(map[string]string{"removed": args[0]}, func(p *printer) { p.line("removed the name %s", args[0]) })
		case !remove && len(args) == 2:
			c, err := tl.Name(a.ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return a.emit(c, func(p *printer) { p.line("checkpoint %s is named %s", p.id(c.ID), strings.Join(c.Names, ", ")) })
		case remove || len(args) > 0:
			return errs.New(errs.Invalid, "name takes an id and a name, or one name with --remove").WithHint("with neither it lists the names")
		}
		named, err := tl.Named(a.ctx)
		if err != nil {
			return err
		}
		return a.emit(map[string]any{"checkpoints": named}, func(p *printer) {
			for _, c := range named {
				p.line("%s  %s  %s%s", p.paint(dim, when(c.Time)), p.id(c.ID), p.paint(cyan, strings.Join(c.Names, ", ")), lead("  ", c.Title))
			}
		})
	})
	cmd.Flags().BoolVar(&remove, "remove", false, "take the name away, and keep the checkpoint")
	return cmd
}
