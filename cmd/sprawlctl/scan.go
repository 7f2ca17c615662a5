package main

import (
	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/scan"
)

func (a *app) scanCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "scan [PATH...]",
		Short: "Look for secrets, and print only their positions",
		Long: `Scans the files that a capture would read, committed or not, and what git has staged.
It needs no repository and writes nothing. The exit status is 5 if it finds a secret.`,
		Example: "  sprawlctl scan\n  sprawlctl scan config src/settings.py",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.needFolder(cmd); err != nil {
				return err
			}
			r, err := repo.OpenFolder(a.ctx, ".", repo.Options{})
			if err != nil {
				return err
			}
			defer r.Close()
			scope, err := a.addresses(r, args)
			if err != nil {
				return err
			}
			findings, err := r.Scan(a.ctx, scope)
			if err != nil {
				return err
			}
			if len(findings) == 0 {
				return a.emit(map[string]any{"findings": findings}, func(p *printer) { p.line("no secret found") })
			}
			refusal := scan.Refusal(findings)
			if a.json {
				return refusal
			}
			if err := a.emit(nil, func(p *printer) {
				for _, f := range findings {
					p.line("%s", f)
				}
			}); err != nil {
				return err
			}
			return errs.New(errs.Secret, "found %s", plural(len(findings), "secret")).WithHint("%s", errs.HintOf(refusal))
		},
	}
}
