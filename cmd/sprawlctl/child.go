package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/sprawlctl/sprawl/errs"
)

// A childError is a wrapped command that did not succeed.
type childError struct {
	error
	status int
	killed bool
}

func (e *childError) ExitCode() int { return e.status }

// Is makes a command that a signal ended count as interrupted.
func (e *childError) Is(target error) bool { return e.killed && target == context.Canceled }

// child returns a function that runs a command on our streams, passing on the
// signals that we get. It fails at once if there is no such command.
func (a *app) child(argv []string) (func(context.Context) error, error) {
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, errs.New(errs.NotFound, "%w", err).WithHint("give a program and its arguments after --; for a shell line, `sh -c 'LINE'`")
	}
	return func(ctx context.Context) error {
		a.progress.clear()
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		signals := make(chan os.Signal, 4)
		signal.Notify(signals, relayed()...)
		defer signal.Stop(signals)
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := cmd.Start(); err != nil {
			return err
		}
		done := make(chan error)
		go func() { done <- cmd.Wait() }()
		for {
			select {
			case s := <-signals:
				if !typedAtTerminal(s) {
					_ = cmd.Process.Signal(s) // it may have just ended
				}
			case err := <-done:
				return outcomeOf(err)
			}
		}
	}, nil
}

// outcomeOf gives a failed command the status that a shell would.
func outcomeOf(err error) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return &childError{err, 128 + int(status.Signal()), true}
	}
	return &childError{err, exit.ExitCode(), false}
}
