//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func enableColour(*os.File) bool { return true }

// relayed are the signals that a wrapped command receives in our place.
func relayed() []os.Signal {
	return []os.Signal{os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2}
}

// typedAtTerminal reports whether a signal may be a key press, which the
// terminal has sent to the wrapped command already.
func typedAtTerminal(s os.Signal) bool {
	if s != os.Interrupt && s != syscall.SIGQUIT {
		return false
	}
	for _, f := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		if foreground, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP); err == nil {
			return foreground == syscall.Getpgrp()
		}
	}
	return false
}

// dieOfCtrlC ends the program by the signal itself. A shell takes a mere exit
// status to mean that Ctrl-C was dealt with, and goes on with its script.
func dieOfCtrlC() {
	if !typedAtTerminal(os.Interrupt) {
		return
	}
	signal.Reset(os.Interrupt)
	if syscall.Kill(os.Getpid(), syscall.SIGINT) == nil {
		time.Sleep(time.Second) // another thread may be the one to receive it
	}
}
