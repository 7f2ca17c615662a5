package fsguard

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/sprawlctl/sprawl/errs"
)

// An Op is an operation that is about to happen.
type Op struct {
	// Name is open (to read), create, write, sync, syncfs, chmod, rename, link (hard
	// or symbolic), remove, mkdir, truncate or touch; on macOS also barrier or flush.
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
	f := faultsOf(ctx)
	f.hook = hook
	return context.WithValue(ctx, faultsKey{}, &f)
}

type faultsKey struct{}

// faults is the seam that every operation passes. It may be nil.
type faults struct {
	hook       func(Op) error // nil outside tests
	drives     *drives        // nil where a sync needs no flush
	orderEnded *atomic.Bool   // of the call of Ordered, if any
}

func faultsOf(ctx context.Context) faults {
	if f, ok := ctx.Value(faultsKey{}).(*faults); ok {
		return *f
	}
	return faults{drives: systemDrives}
}

func (f *faults) cached() bool { return f != nil && f.drives != nil }

// do is try, after any flush that has to come first.
func (f *faults) do(op Op, act func() error) error {
	if f.cached() {
		if err := f.drives.before(f, op); err != nil {
			return err
		}
	}
	return f.try(op, act)
}

// try runs act unless the hook objects, and names op in the error of either.
func (f *faults) try(op Op, act func() error) error {
	var err error
	if f != nil && f.hook != nil {
		err = f.hook(op)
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

// In returns s as if it had been opened with ctx, but keeps a hook or a call of
// [Ordered] that ctx lacks.
func (s *Store) In(ctx context.Context) *Store {
	within, f := *s, faultsOf(ctx)
	if was := s.faults; was != nil {
		f.drives, f.orderEnded = cmp.Or(f.drives, was.drives), cmp.Or(f.orderEnded, was.orderEnded)
		if f.hook == nil {
			f.hook = was.hook
		}
	}
	within.faults = &f
	return &within
}
