// Sprawlctl checkpoints a workspace into git around every step, and gives back
// any earlier state. Run `sprawlctl help` for its commands.
//
// It has no logic of its own: flags go in to package timeline and its siblings,
// and text or JSON comes out.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/hook"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// The first signal asks the work to stop cleanly, and a second one ends it.
	context.AfterFunc(ctx, stop)
	status := newApp(ctx).main(os.Args[1:])
	if status == interrupted && ctx.Err() != nil {
		dieOfCtrlC()
	}
	os.Exit(status)
}

// interrupted is the status that a shell gives a program that Ctrl-C ended.
const interrupted = 130

// An exitStatus ends the program with that status and nothing more to say.
type exitStatus int

func (exitStatus) Error() string { return "already reported" }

// main runs one command and returns the exit status.
func (a *app) main(args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	a.progress.clear()
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if host, is := refusedHookRun(args); is && (!a.started || cmd.CommandPath() == "sprawlctl hook run") {
		return int(a.hookFailed(hook.Remember(a.ctx, host, ".", errs.New(errs.Invalid, "%w", err))))
	}
	if !a.started {
		// The words were refused, perhaps before --json among them was read.
		end := slices.Index(append(args, "--"), "--")
		a.json = a.json || slices.Contains(args[:end], "--json")
		err = errs.New(errs.Invalid, "%w", err).WithHint("see `%s --help`", cmd.CommandPath())
	}
	status, _ := errs.CodeOf(err).Status()
	if errors.Is(err, context.Canceled) {
		status, err = interrupted, errs.New(errs.IO, "interrupted").WithHint("%s", errs.HintOf(err))
	}
	a.fail(err)
	return status
}
