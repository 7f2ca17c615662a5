package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/errs"
)

func (a *app) installForUser(_ *cobra.Command, names []string) error {
	program, err := hook.Program()
	if err != nil {
		return err
	}
	return a.forEachHost(names, func(h *hook.Host) (string, bool, error) { return h.InstallForUser(a.ctx, program) },
		func(p *printer, h *hook.Host, r hookResult) {
			if r.Changed {
				p.line("added hooks to %s\n  next: %s", r.Settings, h.Next)
			} else {
				p.line("%s has the hooks already", r.Settings)
			}
		},
		func(p *printer) {
			if program != hook.PortableProgram {
				p.line("the hooks run %s; if you move it, install again", program)
			}
			p.line("any folder that you start those agents in is protected from its first prompt; `sprawlctl doctor` checks one")
		})
}

func (a *app) uninstallForUser(_ *cobra.Command, names []string) error {
	return a.forEachHost(names, func(h *hook.Host) (string, bool, error) { return h.UninstallForUser(a.ctx) },
		func(p *printer, _ *hook.Host, r hookResult) { p.removedHooks(r) },
		func(p *printer) { p.line("the checkpoints stay; `sprawlctl workspaces` lists them") })
}

// forEachHost edits the user's settings of the hosts named, or of all that are found. One
// whose file cannot be edited does not stop the others.
func (a *app) forEachHost(names []string, edit func(*hook.Host) (string, bool, error), each func(*printer, *hook.Host, hookResult), end func(*printer)) error {
	for _, name := range names {
		if _, err := hook.Lookup(name); err != nil {
			return err
		}
	}
	var edited []*hook.Host
	var failed error
	results := []hookResult{}
	for _, h := range hook.Hosts() {
		if !slices.Contains(names, h.Name) && (len(names) > 0 || !h.Found(a.ctx)) {
			continue
		}
		path, changed, err := edit(h)
		if err != nil {
			a.printLinesToAdd(err)
			failed = errors.Join(failed, err)
			continue
		}
		edited, results = append(edited, h), append(results, hookResult{Host: h.Name, Settings: path, Changed: changed})
	}
	if edited == nil && failed == nil {
		return errs.New(errs.NotFound, "no coding agent was found, on the PATH or by its settings in your home folder").
			WithHint("name one after --user; `sprawlctl hook --help` lists them")
	}
	return a.emitDespite(failed, struct {
		Hosts []hookResult `json:"hosts"`
		failure
	}{results, failureOf(failed)}, func(p *printer) {
		for i, r := range results {
			each(p, edited[i], r)
		}
		if failed == nil {
			end(p)
		}
	})
}
