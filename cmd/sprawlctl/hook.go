package main

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/reply"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) hookCommand() *cobra.Command {
	var names []string
	for _, h := range hook.Hosts() {
		names = append(names, h.Name)
	}
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Make a step of every tool call of a coding agent",
		Long: "Make a step of every tool call of a coding agent. HOST is one of " + strings.Join(names, ", ") + ".\n" +
			"A host is found by its program on the PATH or by its settings. CLAUDE_CONFIG_DIR, CODEX_HOME,\n" +
			"COPILOT_HOME, GEMINI_CLI_HOME and XDG_CONFIG_HOME are honoured.",
		Example: "  sprawlctl hook install --user\n  sprawlctl undo   # later: take back an agent's last change",
		Args:    cobra.NoArgs,
		RunE:    needsCommand("install, uninstall or run"),
	}
	// atLevel makes a command that acts on the user's settings or on a project's.
	atLevel := func(verb, short string, user, project runE) *cobra.Command {
		sub := &cobra.Command{
			Use: verb + " (--user [HOST...] | HOST)", Short: short, ValidArgs: names,
			Example: "  sprawlctl hook " + verb + " --user   # every agent found, in every folder\n  sprawlctl hook " + verb + " claude   # this project alone",
		}
		forUser := sub.Flags().Bool("user", false, "use your own settings, which apply in every folder")
		sub.RunE = func(cmd *cobra.Command, args []string) error {
			if *forUser {
				return user(cmd, args)
			}
			if len(args) != 1 {
				return errs.New(errs.Invalid, "hook %s needs --user, for every folder, or one host, for this project", verb).
					WithHint("the hosts are %s", strings.Join(names, ", "))
			}
			return project(cmd, args)
		}
		return sub
	}
	cmd.AddCommand(
		atLevel("install", "Add the hooks to your settings, or to the project's", a.installForUser, a.installHooks),
		atLevel("uninstall", "Remove the hooks, and keep the checkpoints", a.uninstallForUser, a.uninstallHooks),
		&cobra.Command{
			Use: "run HOST", Short: "Act on one event from standard input; the host calls this", Example: "  sprawlctl hook run claude",
			Args: cobra.ExactArgs(1), ValidArgs: names, RunE: a.runHook,
		},
		&cobra.Command{
			Use: "capture HOST", Short: "Make the first checkpoint; a hook starts this in the background", Example: "  sprawlctl hook capture claude",
			Args: cobra.ExactArgs(1), Hidden: true,
			RunE: func(_ *cobra.Command, args []string) error { return hook.Capture(a.ctx, args[0], a.here) },
		},
	)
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
	program, err := hook.Program()
	if err != nil {
		return err
	}
	return a.inOrCreate(func(tl *timeline.Timeline, _ []string) error {
		// The settings go first, so that a rewind to this checkpoint keeps them.
		changed, err := h.Install(a.ctx, tl.Root(), program)
		if err != nil {
			a.printLinesToAdd(err)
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
		if tracked := h.Tracked(a.ctx, tl.Root()); tracked && changed {
			a.say("git tracks %s, so a stash or a checkout can take the hooks away; commit it, or install with --user instead", h.Settings)
		} else if !tracked && h.Unignored(a.ctx, tl.Root()) {
			a.say("a .gitignore keeps %s in git's sight, so `git stash -u` would stop the hooks; ignore it there, or install with --user instead", h.Settings)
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

func (a *app) printLinesToAdd(err error) {
	manual, ok := errors.AsType[*hook.ManualError](err)
	if !ok {
		return
	}
	p := a.out
	if a.json {
		p = a.note
	}
	for line := range strings.Lines(manual.Lines) {
		p.line("%s", strings.TrimSuffix(line, "\n"))
	}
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
	result := hookResult{Host: h.Name, Settings: h.Settings, Changed: changed}
	return a.emit(result, func(p *printer) { p.removedHooks(result) })
}

func (p *printer) removedHooks(r hookResult) {
	if r.Changed {
		p.line("removed the hooks from %s", r.Settings)
	} else {
		p.line("%s has no hooks of ours", r.Settings)
	}
}

// runHook always succeeds, since some hosts take any other status for a veto.
func (a *app) runHook(_ *cobra.Command, args []string) error {
	// Left to the runtime, SIGQUIT and SIGABRT exit with 2.
	ctx, stop := signal.NotifyContext(a.ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGABRT)
	defer stop()
	a.answerHost(hook.Run(ctx, args[0], a.here, os.Stdin))
	return nil
}

// answerHost prints the JSON that a host expects. What it has for the person also goes
// to stderr, for the host's own log.
func (a *app) answerHost(r *hook.Reply, err error) {
	signal.Ignore(syscall.SIGPIPE) // a host that has given up may have closed its ends
	var message strings.Builder
	both := &printer{w: io.MultiWriter(&message, a.note.w)}
	if err != nil {
		text := err.Error()
		if hint := reply.InFlags(errs.HintOf(err)); hint != "" {
			text += "; " + hint
		}
		if _, warning := errors.AsType[hook.Warning](err); !warning {
			text = "hook failed, so undo may miss this work: " + text
		}
		p := both
		if r.Repeated {
			p = a.note
		}
		p.line("sprawlctl: %s", strings.Join(strings.Fields(text), " "))
	}
	both.inBrief("sprawlctl: changed, and cannot come back", namesOf(r.Changed))
	both.inBrief("sprawlctl: not protected", namesOf(r.LeftOut))
	_, _ = io.WriteString(a.out.w, r.Output(strings.TrimSpace(message.String()))) // there is nobody else to tell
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
			p.line("%s %s, last at %s: %s", p.paint(red, who+" failed:"), plural(f.Count, "time"), when(f.Last), f.Message)
		}
		if f.Hint != "" {
			p.line("  %s %s", p.paint(dim, "hint:"), reply.InFlags(f.Hint))
		}
	}
	if len(failures) > 0 {
		p.line("  undo may not cover what the agent did then; `sprawlctl doctor --clear` clears this notice")
	}
}
