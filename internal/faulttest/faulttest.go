// Package faulttest fails one chosen disk operation, so that a test can sweep
// over all of them.
package faulttest

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
)

// ErrInjected is the error of an operation that a [Fault] fails.
var ErrInjected = errors.New("injected fault")

// A Fault fails operation At, from 1, of those that count.
type Fault struct {
	At     int64
	Crash  bool                  // every later operation fails too, counted or not
	Counts func(fsguard.Op) bool // nil counts all

	seen atomic.Int64
}

// CrashAt returns a crash at the nth change to the disk.
func CrashAt(n int64) *Fault { return &Fault{At: n, Crash: true, Counts: Changes} }

// Changes counts the operations that change the disk.
func Changes(op fsguard.Op) bool { return op.Name != "open" }

// Hook is the hook for [fsguard.WithFaults].
func (f *Fault) Hook(op fsguard.Op) error {
	counts := f.Counts == nil || f.Counts(op)
	if counts && f.seen.Add(1) == f.At || f.Crash && f.Reached() {
		return ErrInjected
	}
	return nil
}

// In returns a context that has the fault.
func (f *Fault) In(ctx context.Context) context.Context { return fsguard.WithFaults(ctx, f.Hook) }

// Reached reports whether the fault has struck. A sweep ends when it has not.
func (f *Fault) Reached() bool { return f.seen.Load() >= f.At }

// Stride is how far a sweep moves from one fault to the next: under -short, past most.
func Stride() int64 {
	if testing.Short() {
		return 5
	}
	return 1
}
