package main

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Say what is and is not protected now",
		Example: "  sprawlctl status",
		Args:    cobra.NoArgs,
		RunE: a.in(func(tl *timeline.Timeline, _ []string) error {
			failures, err := hook.Failures(a.ctx, tl.Root())
			if err != nil {
				return err
			}
			s, err := tl.Status(a.ctx)
			if err != nil {
				a.note.hookFailures(failures) // most likely for the same reason
				return err
			}
			report := struct {
				HookFailures []hook.Failure `json:"hook_failures"`
				*timeline.Status
			}{failures, s}
			return a.emit(report, func(p *printer) {
				p.hookFailures(failures)
				p.alarms(s)
				p.status(s)
			})
		}),
	}
}

const budgetRemedy = "run `sprawlctl prune --older-than 30d`, set sprawl.keep, or raise sprawl.maxBytes"

// alarms prints what needs attention before anything else is believed.
func (p *printer) alarms(s *timeline.Status) {
	if s.Missing {
		p.line("%s what follows is as if every file had been deleted", p.paint(red, "the folder is gone:"))
	}
	if s.Vault.Trouble != "" {
		p.line("%s %s", p.paint(red, "private files are not being saved:"), s.Vault.Trouble)
	}
	if s.Vault.Lost != "" {
		p.line("%s %s", p.paint(red, "saved private files cannot be read:"), s.Vault.Lost)
	}
	p.hiddenStores(s.HiddenStores)
	for _, g := range s.Guards {
		if g.Torn && !g.Active {
			p.line("%s %s is half rolled back; do not use it until `sprawlctl guard rollback %s` has finished", p.paint(red, "torn:"), g.Target, g.Name)
		}
	}
	for _, open := range s.Open {
		if !open.Live {
			p.line("%s %s step %s of run %s; the next command that writes settles it", p.paint(red, "cut short:"), open.Kind, p.id(open.ID), open.Run)
		}
	}
	if f := s.HalfMadeFork; f != nil {
		p.line("%s the fork in %s; the next command that writes settles it", p.paint(red, "cut short:"), f.Dir)
	}
	if s.Storage.OverBudget {
		p.line("%s new files over 1 MiB are not saved unless they fit, and the rest is; %s", p.paint(red, "storage is over its budget:"), budgetRemedy)
	} else if s.Storage.NearLimit {
		p.line("%s past it, new files over 1 MiB are not saved; %s", p.paint(red, "storage is near its limit:"), budgetRemedy)
	}
}

func (p *printer) status(s *timeline.Status) {
	where := "on " + branchName(s.Branch)
	if s.Branch == "" && s.Head == "" {
		where = "in a plain folder"
	}
	p.line("run %s, cursor at %s, %s", p.paint(bold, s.Run), p.paint(yellow, cmp.Or(repo.Short(s.Cursor), "no checkpoint")), where)
	for _, open := range s.Open {
		if open.Live {
			p.line("step %s of run %s is open: %s", p.id(open.ID), open.Run, stepTitle(open.Step))
		}
	}
	since := "HEAD"
	if s.Last != "" {
		since = "checkpoint " + repo.Short(s.Last)
	}
	if len(s.Changes) == 0 {
		p.line("no file has changed since %s", since)
	} else {
		p.line("not saved yet, since %s:", since)
	}
	for _, c := range s.Changes[:min(len(s.Changes), listed)] {
		p.change(string(c.Kind), c.From, c.Path, c.Private)
	}
	p.more(len(s.Changes), listed)
	files := slices.DeleteFunc(slices.Clone(s.Excluded), func(x stage.Exclusion) bool { return x.Reason == stage.Nested })
	p.protected(s, files)
	p.repositories(s.Repositories)
	p.unprotected(files)
	p.withheldIndex(s.Reasons, s.Excluded)
	p.line("storage: %s of %s, in %s", byteSize(s.Storage.Used), byteSize(s.Storage.Quota), plural(s.Storage.Checkpoints, "checkpoint"))
	if s.Store.Kind == timeline.InGit {
		p.line("the checkpoints are in your repository; `sprawlctl store move home` takes them out of it")
	}
	for _, g := range s.Guards {
		if g.BackupBytes > 0 {
			p.line("guard %s holds a backup of %s: %s", g.Name, g.Target, byteSize(g.BackupBytes))
		}
	}
	if s.Watcher.InUse {
		p.line("watcher: in use")
	} else {
		p.line("watcher: not in use (%s)", s.Watcher.Why)
	}
}

// protected says where files are saved.
func (p *printer) protected(s *timeline.Status, excluded []stage.Exclusion) {
	if s.Last == "" {
		p.line("there is no checkpoint yet; this is what `sprawlctl checkpoint` would protect")
	}
	p.line("protected in the store: all files but those below  %s", p.paint(dim, "("+cmp.Or(s.Store.Path, "not made yet")+")"))
	private, _, unsaved := byFate(excluded)
	switch {
	case !s.Vault.On:
		p.line("the vault is off, so ignored files, large ones and secrets are not saved; `git config sprawl.vault true` turns it on")
	case len(private) > 0:
		p.line("protected in the vault: %s  %s", brief(namesOf(private)), p.paint(dim, "(encrypted with the key "+s.Vault.Key+")"))
	case s.Vault.Trouble == "":
		p.line("protected in the vault: no file is private  %s", p.paint(dim, "(its key is "+s.Vault.Key+")"))
	}
	if s.Vault.On && len(s.Vault.Skip) > 0 && len(unsaved) > 0 {
		p.line("kept from the vault by sprawl.skip: %s  %s", brief(s.Vault.Skip), p.paint(dim, "("+protectHint+")"))
	}
}

// repositories gives a line to those that are covered, and one to each reason for
// which others are not.
func (p *printer) repositories(all []timeline.Repository) {
	byReason := map[stage.Reason][]string{}
	for _, r := range all {
		byReason[r.Reason] = append(byReason[r.Reason], string(r.Folder.Join(".git")))
	}
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		names := brief(byReason[why])
		switch why {
		case "":
			p.line("protected by the repository copy: %s", names)
		case timeline.CopyDue:
			p.line("protected by the repository copy from the next checkpoint on: %s", names)
		case timeline.CopyDeleted:
			p.line("%s %s  %s", p.paint(red, "deleted since the last checkpoint:"), names, p.paint(dim, "(`sprawlctl recover DIR` brings back that of a folder)"))
		default:
			p.line("no repository copy of %s  %s", names, p.paint(dim, "("+whyNotCopied(why)+")"))
		}
	}
}

func whyNotCopied(why stage.Reason) string {
	return cmp.Or(map[stage.Reason]string{
		timeline.CopyOverBudget: "over budget: its history would have to be copied, and sprawl.maxBytes has no room for that",
		timeline.CopyNoVault:    "there is no vault to keep it in",
		timeline.CopyHoldsStore: "a git store goes with its .git, so deleting that cannot be undone",
		timeline.CopyFailed:     "copying it failed; the next checkpoint tries again",
	}[why], string(why))
}
