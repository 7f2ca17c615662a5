package main

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/errs"
)

// version is set by the linker.
var version string

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sprawlctl",
		Short: "Checkpoint a workspace around every step, and get any earlier state back",
		Long: `sprawlctl saves your files, out of git's sight, and gives back any earlier state.
Ignored files, large ones and secrets are kept encrypted. It needs no git program.`,
		Example: `  sprawlctl run -- ./codemod.sh   # a checkpoint before and after
  sprawlctl undo                  # take back what it did
  sprawlctl hook install --user   # do the same for every tool call of your agents`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			if err := cmd.ValidateRequiredFlags(); err != nil {
				return err
			}
			if err := cmd.ValidateFlagGroups(); err != nil {
				return err
			}
			if err := refuseEmpty(cmd, args); err != nil {
				return err
			}
			a.started = true
			return a.enter(cmd)
		},
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "directory", "C", "", "work as if started in `DIR`")
	flags.BoolVar(&a.json, "json", false, "print exactly one JSON object")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask before overwriting or removing")
	flags.StringVar(&a.run, "run", "", "act for the run `NAME` (default $SPRAWL_RUN, else main to save, else the run that last changed something)")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, c := range commands {
			c.GroupID = title
			root.AddCommand(c)
		}
	}
	group("Start here", a.hookCommand(), a.runCommand(), a.undoCommand(), a.logCommand(), a.rewindCommand(), a.statusCommand())
	group("Save", a.initCommand(), a.checkpointCommand(), a.nameCommand(), a.beginCommand(), a.endCommand(), a.landCommand(), a.guardCommand())
	group("Get back",
		a.redoCommand(), a.revertCommand(), a.previewCommand(), a.restoreCommand(), a.takeBackCommand(), a.recoverCommand(),
		a.forkCommand(), a.applyCommand(), a.forksCommand(),
	)
	group("Look", a.showCommand(), a.diffCommand(), a.catCommand(), a.scanCommand())
	group("Connect", a.doctorCommand(), a.serveCommand(), a.watchCommand(), a.bundleCommand())
	group("Keep up", a.verifyCommand(), a.gcCommand(), a.pruneCommand(), a.forgetCommand(), a.storeCommand(), a.workspacesCommand())
	root.AddCommand(a.versionCommand())
	root.Version = versionText()
	root.SetOut(a.out.w)
	root.SetErr(a.note.w)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = needsCommand("bash, zsh, fish or powershell")
	}
	return root
}

// refuseEmpty catches a shell variable that was never set, where leaving the
// word out would mean another checkpoint, another run or no check at all.
func refuseEmpty(cmd *cobra.Command, args []string) error {
	for _, name := range []string{"expect", "from", "run"} {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	// A wrapped command's arguments are its own, and completion starts from "".
	ours := !among(cmd, []string{"run", "guard apply", cobra.ShellCompRequestCmd})
	if ours && slices.Contains(args, "") {
		return errors.New("an argument is empty")
	}
	return nil
}

// needsCommand is what a command does that only groups others.
func needsCommand(choices string) runE {
	return func(cmd *cobra.Command, _ []string) error {
		return errs.New(errs.Invalid, "%s needs a command: %s", cmd.Name(), choices).WithHint("see `%s --help`", cmd.CommandPath())
	}
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			v := versionText()
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return a.emit(map[string]string{"version": v, "go": runtime.Version(), "platform": platform}, func(p *printer) {
				p.line("sprawlctl %s (%s, %s)", v, runtime.Version(), platform)
			})
		},
	}
}

func versionText() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
