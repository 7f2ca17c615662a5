// Sprawlctl checkpoints a workspace around every step, and gives back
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

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/errs"
)

func main() {
	ctx, cancel := context.WithCancel(context.Background())
	go cancelOnSignal(cancel)
	tuneCollector()
	status := newApp(ctx).main(os.Args[1:])
	if status == interrupted && ctx.Err() != nil {
		dieOfCtrlC()
	}
	os.Exit(status)
}

// cancelOnSignal lets the first signal stop the work cleanly, and a second one
// end it.
func cancelOnSignal(cancel func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	<-signals
	cancel()
	signal.Stop(signals)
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
		a.answerHost(hook.ReplyTo(host), hook.Remember(a.ctx, host, ".", errs.New(errs.Invalid, "%w", err)))
		return 0
	}
	if !a.started {
		// The words were refused, perhaps before --json among them was read.
		end := slices.Index(append(args, "--"), "--")
		a.json = a.json || slices.Contains(args[:end], "--json")
		err = errs.New(errs.Invalid, "%w", err).WithHint("see `%s --help`", cmd.CommandPath())
	}
	status, _ := errs.CodeOf(err).Status()
	if errors.Is(err, context.Canceled) {
		status, err = interrupted, errs.New(errs.Interrupted, "interrupted").WithHint("%s", errs.HintOf(err))
	}
	a.fail(err)
	return status
}
