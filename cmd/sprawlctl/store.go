package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) storeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "store",
		Short:   "Say where the checkpoints are, or move them",
		Example: "  sprawlctl store path\n  sprawlctl store move home",
		Args:    cobra.NoArgs,
		RunE:    needsCommand("path or move"),
	}
	cmd.AddCommand(a.storePathCommand(), a.storeMoveCommand())
	return cmd
}

func (a *app) storePathCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "path",
		Short:   "Print the git folder that holds the checkpoints",
		Example: `  git --git-dir "$(sprawlctl store path)" log --all --oneline`,
		Args:    cobra.NoArgs,
		RunE: a.in(func(tl *timeline.Timeline, _ []string) error {
			at, err := tl.Store(a.ctx)
			if err != nil {
				return err
			}
			if at.Path == "" {
				return errs.New(errs.NotFound, "%s has no store yet", tl.Root()).WithHint("the first `sprawlctl checkpoint` makes it")
			}
			return a.emit(at, func(p *printer) { p.line("%s", at.Path) })
		}),
	}
}

func (a *app) storeMoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "move home|git",
		Short: "Move the checkpoints to your home, or into the repository",
		Long: `Moves the checkpoints of every worktree, whole or not at all, and their ids stay the
same. In the home, git sees nothing of them. In git they are commits under
refs/sprawling/, which a mirror push or a local clone carries off. Private files stay
in the home either way. It is refused while a process holds a step, a fork or a guarded
command open, and it stops the watcher.`,
		Example:   "  sprawlctl store move home",
		ValidArgs: []string{string(timeline.InHome), string(timeline.InGit)},
		Args:      cobra.ExactArgs(1),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			at, err := tl.MoveStore(a.ctx, timeline.StoreKind(args[0]))
			if err != nil {
				return err
			}
			hidden, err := tl.HiddenStores(a.ctx)
			if err != nil {
				return err
			}
			a.note.hiddenStores(hidden)
			return a.emit(at, func(p *printer) { p.line("the checkpoints are in %s", at.Path) })
		}),
	}
}

func (p *printer) hiddenStores(hidden []timeline.Workspace) {
	for _, w := range hidden {
		p.line("%s %s has earlier checkpoints in %s; `git --git-dir` reads them, and `sprawlctl workspaces drop %s` removes them",
			p.paint(red, "hidden:"), w.Folder, w.Store, w.ID)
	}
}

// sayCreated tells what opening a plain folder has made.
func (a *app) sayCreated(tl *timeline.Timeline) {
	if at, _ := tl.Store(a.ctx); at.Kind == timeline.InHome {
		a.say("started a history of %s, kept in %s", tl.Root(), at.Path)
	} else {
		a.say("created an empty git repository in %s", tl.Root())
	}
}

func (a *app) workspacesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "workspaces",
		Short: "List the workspaces whose checkpoints or private files are in your home",
		Long: `Lists them with the space that dropping each would free. One whose folder was found
gone 30 days ago (sprawl.keepGone) is dropped; one on an absent volume is not gone.`,
		Example: "  sprawlctl workspaces",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			all, err := timeline.Workspaces(a.ctx)
			if err != nil {
				return err
			}
			return a.emit(map[string]any{"workspaces": all}, func(p *printer) {
				if len(all) == 0 {
					p.line("the home holds no workspace")
				}
				p.workspaces(all...)
			})
		},
	}
	cmd.AddCommand(a.workspacesDropCommand())
	return cmd
}

func (p *printer) workspaces(all ...timeline.Workspace) {
	width := 0
	for _, w := range all {
		width = max(width, len(w.ID))
	}
	for _, w := range all {
		state := ""
		if !w.GoneSince.IsZero() {
			state = " (gone since " + when(w.GoneSince) + ")"
		} else if w.State != timeline.Present {
			state = " (" + string(w.State) + ")"
		}
		if w.Kind == timeline.InGit {
			state += " (private files only)"
		}
		p.line("%s  %s  %s%s", fmt.Sprintf("%-*s", width, w.ID), fmt.Sprintf("%9s", byteSize(w.Bytes)), w.Folder, state)
	}
}

func (a *app) workspacesDropCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "drop ID|FOLDER",
		Short:   "Remove all checkpoints of a workspace, for good",
		Example: "  sprawlctl workspaces drop ../old-project",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			w, err := timeline.FindWorkspace(a.ctx, args[0])
			if err != nil {
				return err
			}
			question := "Drop all its checkpoints for good?"
			if w.Kind == timeline.InGit {
				question = "Drop the private files of all its checkpoints for good?"
			}
			if err := a.confirm(question, func(p *printer) { p.workspaces(w) }); err != nil {
				return err
			}
			if w, err = timeline.DropWorkspace(a.ctx, w.ID); err != nil {
				return err
			}
			return a.emit(w, func(p *printer) { p.line("dropped %s, which frees %s", w.ID, byteSize(w.Bytes)) })
		},
	}
}
