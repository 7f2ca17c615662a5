package main

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/reply"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "hook",
		Short:   "Make a step of every tool call of a coding agent",
		Long:    "Make a step of every tool call of a coding agent. HOST is claude, gemini, codex or cursor.",
		Example: "  sprawlctl hook install claude\n  sprawlctl undo   # later: take back its last change",
		Args:    cobra.NoArgs,
		RunE:    needsCommand("install, uninstall or run"),
	}
	for _, sub := range []*cobra.Command{
		{Use: "install HOST", Short: "Add the hooks to the project's settings, and make a checkpoint", RunE: a.installHooks},
		{Use: "uninstall HOST", Short: "Remove the hooks, and keep the checkpoints", RunE: a.uninstallHooks},
		{Use: "run HOST", Short: "Act on one event from standard input; the host calls this", RunE: a.runHook},
	} {
		sub.Args = cobra.ExactArgs(1)
		sub.Example = "  sprawlctl hook " + sub.Name() + " claude"
		for _, h := range hook.Hosts() {
			sub.ValidArgs = append(sub.ValidArgs, h.Name)
		}
		cmd.AddCommand(sub)
	}
	return cmd
}

type hookResult struct {
	Host       string `json:"host"`
	Settings   string `json:"settings"`
	Changed    bool   `json:"changed"`
	Checkpoint string `json:"checkpoint,omitempty"`
}

func (a *app) installHooks(cmd *cobra.Command, args []string) error {
	h, err := hook.Lookup(args[0])
	if err != nil {
		return err
	}
	program, err := hook.Program(a.ctx)
	if err != nil {
		return err
	}
	return a.inOrCreate(func(tl *timeline.Timeline, _ []string) error {
		// The settings go first, so that a rewind to this checkpoint keeps them.
		changed, err := h.Install(a.ctx, tl.Root(), program)
		if manual, ok := errors.AsType[*hook.ManualError](err); ok {
			p := a.out
			if a.json {
				p = a.note
			}
			for line := range strings.Lines(manual.Lines) {
				p.line("%s", strings.TrimSuffix(line, "\n"))
			}
		}
		if err != nil {
			return err
		}
		// The first capture is the slow one, and here no host is timing it.
		c, err := tl.Checkpoint(a.ctx, timeline.CheckpointOptions{Title: "hook install " + h.Name})
		if err != nil {
			a.say("the hooks are in %s, but protect nothing until a checkpoint succeeds", h.Settings)
			return err
		}
		if program != hook.PortableProgram {
			a.say("the hooks run %s; before you move it or commit the settings, put it on the PATH and install again", program)
		}
		return a.emit(hookResult{h.Name, h.Settings, changed, c.ID}, func(p *printer) {
			if changed {
				p.line("added hooks to %s in %s", h.Settings, tl.Root())
			} else {
				p.line("%s in %s has the hooks already", h.Settings, tl.Root())
			}
			p.line("checkpoint %s", p.paint(yellow, repo.Short(c.ID)))
			p.unprotected(c.Excluded)
			p.line("next, in that folder: %s", h.Next)
		})
	})(cmd, args)
}

func (a *app) uninstallHooks(cmd *cobra.Command, args []string) error {
	if err := a.needFolder(cmd); err != nil {
		return err
	}
	h, err := hook.Lookup(args[0])
	if err != nil {
		return err
	}
	changed, err := h.Uninstall(a.ctx, a.here)
	if err != nil {
		return err
	}
	return a.emit(hookResult{Host: h.Name, Settings: h.Settings, Changed: changed}, func(p *printer) {
		if changed {
			p.line("removed the hooks from %s", h.Settings)
		} else {
			p.line("%s has no hooks of ours", h.Settings)
		}
	})
}

// runHook prints nothing on stdout, which a host obeys or shows to its model.
func (a *app) runHook(_ *cobra.Command, args []string) error {
	// Left to the runtime, SIGQUIT and SIGABRT exit with 2, which is a veto.
	ctx, stop := signal.NotifyContext(a.ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGABRT)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // a host may have closed stderr
	var changed, leftOut []string
	err := hook.Run(ctx, args[0], a.here, os.Stdin, func(u hook.Untold) {
		changed, leftOut = append(changed, namesOf(u.Changed)...), append(leftOut, namesOf(u.LeftOut)...)
	})
	if err != nil {
		return a.hookFailed(err)
	}
	a.note.inBrief("sprawlctl: changed, and cannot come back", changed)
	a.note.inBrief("sprawlctl: not protected", leftOut)
	return nil
}

// hookFailed reports in the one way that every host takes for a warning.
func (a *app) hookFailed(err error) exitStatus {
	signal.Ignore(syscall.SIGPIPE) // a host that has given up may have closed stderr
	text := err.Error()
	if hint := reply.InFlags(errs.HintOf(err)); hint != "" {
		text += "; " + hint
	}
	if _, worked := errors.AsType[hook.Warning](err); !worked {
		text = "hook failed: " + text
	}
	a.say("%s", strings.Join(strings.Fields(text), " "))
	return 1
}

// refusedHookRun reports whether words that were refused meant `hook run`, and
// for which host. A bad flag can keep cobra from seeing the command at all.
func refusedHookRun(args []string) (host string, is bool) {
	args = args[:slices.Index(append(args, "--"), "--")]
	at := slices.Index(args, "hook")
	if at < 0 || !slices.Contains(args[at:], "run") {
		return "", false
	}
	for _, h := range hook.Hosts() {
		if slices.Contains(args, h.Name) {
			return h.Name, true
		}
	}
	return "", true
}

func (p *printer) hookFailures(failures []hook.Failure) {
	for _, f := range failures {
		who := strings.TrimSpace(f.Host + " hooks")
		switch {
		case f.Count == 0:
			p.line("%s %s", p.paint(red, who+" cannot start:"), f.Message)
		case f.Last.IsZero():
			p.line("%s %s", p.paint(red, who+" failed:"), f.Message)
		default:
			p.line("%s %s, last at %s: %s", p.paint(red, who+" failed:"), plural(f.Count, "time"), f.Last.Local().Format(time.DateTime), f.Message)
		}
		if f.Hint != "" {
			p.line("  %s %s", p.paint(dim, "hint:"), f.Hint)
		}
	}
	if len(failures) > 0 {
		p.line("  undo may not cover what the agent did then; `sprawlctl hook install HOST` clears this notice")
	}
}
