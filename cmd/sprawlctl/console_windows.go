package main

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// enableColour asks the console to interpret escape sequences.
func enableColour(f *os.File) bool {
	var mode uint32
	console := windows.Handle(f.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

// relayed are the signals that must not end us while a wrapped command runs.
// The console delivers them to it as well.
func relayed() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

func typedAtTerminal(os.Signal) bool { return true }

func dieOfCtrlC() {}
