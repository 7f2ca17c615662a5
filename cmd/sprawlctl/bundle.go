package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/bundle"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

func (a *app) bundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle",
		Short: "Move a workspace with its history, whole or not at all",
		Long: `A bundle is a plain folder with the working files, the git history and the timeline.
Hooks, config, caches, the vault and files with a new secret stay behind.`,
		Example: "  sprawlctl bundle export ../parcel\n  sprawlctl bundle restore ../parcel ../moved",
		Args:    cobra.NoArgs,
		RunE:    needsCommand("export, verify or restore"),
	}
	cmd.AddCommand(a.bundleExportCommand(), a.bundleVerifyCommand(), a.bundleRestoreCommand())
	return cmd
}

func (a *app) bundleExportCommand() *cobra.Command {
	opts := bundle.ExportOptions{Progress: a.bundleProgress("exporting")}
	cmd := &cobra.Command{
		Use:   "export DEST",
		Short: "Write the workspace as a bundle",
		Long: `Writes a bundle at DEST, a new or empty folder outside the workspace, and lists what
stays behind. It changes nothing here, and other runs can go on working.`,
		Example: "  sprawlctl bundle export ../parcel",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			m, err := bundle.Export(a.ctx, a.here, args[0], opts)
			if err != nil {
				return err
			}
			return a.emitBundle("exported to", args[0], m)
		},
	}
	cmd.Flags().BoolVar(&opts.IncludeIgnored, "include-ignored", false, "also carry the files that git ignores, apart from caches and secrets")
	return cmd
}

func (a *app) bundleVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify DIR",
		Short:   "Check every byte of a bundle",
		Example: "  sprawlctl bundle verify ../parcel",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			m, err := bundle.Verify(a.ctx, args[0], bundle.VerifyOptions{Progress: a.bundleProgress("verifying")})
			if err != nil {
				return err
			}
			return a.emitBundle("verified", args[0], m)
		},
	}
}

func (a *app) bundleRestoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore DIR DEST",
		Short: "Make a workspace from a bundle",
		Long: `Checks the bundle in DIR and makes a workspace of it at DEST, a new or empty folder.
After any failure DEST is absent or empty.`,
		Example: "  sprawlctl bundle restore ../parcel ../moved",
		Args:    cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			opts := bundle.RestoreOptions{Progress: a.bundleProgress("restoring"), Notice: func(what string) { a.say("%s", what) }}
			m, err := bundle.Restore(a.ctx, args[0], args[1], opts)
			if err != nil {
				return err
			}
			return a.emitBundle("restored to", args[1], m)
		},
	}
}

func (a *app) bundleProgress(what string) func(bundle.Progress) {
	if !a.note.terminal {
		return nil
	}
	return func(p bundle.Progress) {
		// A bar's total is fixed, so each new total is a new stage.
		total := p.TotalFiles + p.TotalObjects
		a.progress.show(fmt.Sprint(what, total), what, int64(p.Files+p.Objects), int64(max(total, 1)))
	}
}

// emitBundle reports a manifest, without its list of every file.
func (a *app) emitBundle(done, path string, m *bundle.Manifest) error {
	result := struct {
		Path   string `json:"path"`
		Digest string `json:"digest"`
		bundle.Counts
		Excluded     []stage.Exclusion `json:"excluded"`
		LFSObjects   []string          `json:"lfs_objects"`
		OlderStashes int               `json:"older_stashes"`
		InVault      []fsguard.Address `json:"in_vault"`
		Unavailable  []string          `json:"unavailable"`
	}{path, m.Digest, m.Counts, append([]stage.Exclusion{}, m.Excluded...), append([]string{}, m.LFSObjects...), m.OlderStashes, append([]fsguard.Address{}, m.InVault...), append([]string{}, m.Unavailable...)}
	return a.emit(result, func(p *printer) {
		p.line("%s %s: %s, %s, %s", done, path, plural(m.Files, "file"), plural(m.HistoryRefs, "ref"), plural(int64(m.Records), "ledger record"))
		if m.Digest != "" {
			p.line("digest %s", m.Digest)
		} else {
			p.line("its manifest has no digests, so the working files were only counted")
		}
		p.stayedBehind(m)
	})
}

func (p *printer) stayedBehind(m *bundle.Manifest) {
	if len(m.Excluded)+len(m.LFSObjects)+m.OlderStashes+len(m.InVault)+len(m.Unavailable) == 0 {
		return
	}
	p.line("not in the bundle:")
	// Ignored paths come last, so that they cannot crowd out the rest.
	ignored := func(x stage.Exclusion) bool { return x.Reason == stage.Ignored }
	excluded := slices.Concat(
		slices.DeleteFunc(slices.Clone(m.Excluded), ignored),
		slices.DeleteFunc(slices.Clone(m.Excluded), func(x stage.Exclusion) bool { return !ignored(x) }),
	)
	for _, x := range excluded[:min(len(excluded), listed)] {
		// Why a bundle lacks a file says nothing of whether the vault has it.
		x.Private = slices.Contains([]stage.Reason{stage.Ignored, stage.Generated, stage.Large, stage.Sensitive, stage.OtherVCS}, x.Reason)
		p.exclusion(x)
	}
	p.more(len(excluded), listed)
	for _, path := range m.InVault[:min(len(m.InVault), listed)] {
		p.line("  the vault's versions of %s", path)
	}
	p.more(len(m.InVault), listed)
	for _, id := range m.Unavailable[:min(len(m.Unavailable), listed)] {
		p.line("  checkpoint %s, which is damaged", p.id(id))
	}
	p.more(len(m.Unavailable), listed)
	for _, id := range m.LFSObjects[:min(len(m.LFSObjects), listed)] {
		p.line("  LFS object %s", id)
	}
	p.more(len(m.LFSObjects), listed)
	if m.OlderStashes > 0 {
		p.line("  all but the newest of %d stashes; put the others on branches to carry them", m.OlderStashes+1)
	}
}
