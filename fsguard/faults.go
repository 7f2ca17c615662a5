package fsguard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/sprawlctl/sprawl/errs"
)

// An Op is an operation that is about to happen.
type Op struct {
	// Name is open (to read), create, write, sync, syncfs, chmod, rename, link (hard
	// or symbolic), remove, mkdir, truncate or touch.
	Name string
	// Both are absolute. NewPath is set by rename and by a hard link.
	Path, NewPath string
}

// WithFaults returns a context whose Roots and Stores call hook before each
// operation that changes the disk and before opening a file to read. An error
// fails the operation without doing it. Closing and unlocking are not hooked,
// so failing one operation and all later ones is a crash. The hook may be
// called from several goroutines at once.
func WithFaults(ctx context.Context, hook func(Op) error) context.Context {
	return context.WithValue(ctx, faultsKey{}, faults(hook))
}

type faultsKey struct{}

// faults is the hook, nil outside tests.
type faults func(Op) error

func faultsOf(ctx context.Context) faults {
	hook, _ := ctx.Value(faultsKey{}).(faults)
	return hook
}

// do runs act unless the hook objects, and names op in the error of either.
func (f faults) do(op Op, act func() error) error {
	var err error
	if f != nil {
		err = f(op)
	}
	if err == nil {
		err = act()
	}
	return op.failed(err)
}

// failed wraps err as package os would, naming the operation once.
func (op Op) failed(err error) error {
	if err == nil {
		return nil
	}
	switch e := err.(type) { //nolint:errorlint // only an outermost wrapper repeats the path
	case *fs.PathError:
		err = e.Err
	case *os.LinkError:
		err = e.Err
	}
	if op.NewPath != "" {
		err = &os.LinkError{Op: op.Name, Old: op.Path, New: op.NewPath, Err: err}
	} else {
		err = &fs.PathError{Op: op.Name, Path: op.Path, Err: err}
	}
	if diskFull(err) {
		return errs.New(errs.IO, "%w", err).WithHint("the disk is full: make room and try again; what was saved is safe")
	}
	return err
}

// openOp names the opening of path with the flags of [os.OpenFile].
func openOp(path string, flag int) Op {
	switch {
	case flag&os.O_CREATE != 0:
		return Op{Name: "create", Path: path}
	case flag&os.O_TRUNC != 0:
		return Op{Name: "truncate", Path: path}
	}
	return Op{Name: "open", Path: path}
}

// absent reports whether err says that nothing is there, which is also so
// when a parent is a file.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// errParentIsFile matches both the system's answer and [fs.ErrNotExist].
type errParentIsFile struct{}

func (errParentIsFile) Error() string   { return "not a directory" }
func (errParentIsFile) Unwrap() []error { return []error{syscall.ENOTDIR, fs.ErrNotExist} }

// In returns s under the hook that [WithFaults] has put in ctx, if there is one.
func (s *Store) In(ctx context.Context) *Store {
	within := *s
	if hook := faultsOf(ctx); hook != nil {
		within.faults = hook
	}
	return &within
}
