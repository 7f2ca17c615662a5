// Package errs is the one table of sprawl's failures. Every error that the
// library returns matches one [Code] under [errors.Is], except that a failure
// of the operating system, a context's error and the caller's own error may
// come back bare. [CodeOf] names those too.
//
//	if errors.Is(err, errs.Busy) {
//		// worth retrying
//	}
package errs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// A Code is a kind of failure. Its text is the code in JSON output.
type Code string

// The kinds of failure.
const (
	IO           Code = "E_IO"                 // the operating system failed us
	Invalid      Code = "E_INVALID"            // the request makes no sense
	NotFound     Code = "E_NOT_FOUND"          // no such checkpoint, step, path or repository
	Conflict     Code = "E_CONFLICT"           // going on would overwrite other work
	Precondition Code = "E_PRECONDITION"       // something else must happen first
	Unsupported  Code = "E_UNSUPPORTED"        // a format or platform sprawl does not handle
	Secret       Code = "E_SECRET_EGRESS"      // a secret would have been stored
	Alias        Code = "E_ALIAS"              // a link stands in the way
	Reserved     Code = "E_RESERVED"           // the path lies in .git or .sprawling
	Denied       Code = "E_DENIED"             // the caller's policy said no
	Corrupt      Code = "E_CORRUPT"            // stored data is damaged
	Busy         Code = "E_WORKTREE_BUSY"      // a lock is held; worth retrying
	Exhausted    Code = "E_RESOURCE_EXHAUSTED" // a limit was reached
	Interrupted  Code = "E_INTERRUPTED"        // the context was cancelled, or its time ran out
	Other        Code = "E_OTHER"              // none of these, such as the error of a step's own function
)

func (c Code) Error() string { return string(c) }

// Status returns the exit status and the HTTP status that report c.
func (c Code) Status() (exit, http int) {
	switch c {
	case Invalid:
		return 2, 400
	case NotFound:
		return 3, 404
	case Conflict:
		return 4, 409
	case Precondition, Unsupported:
		return 4, 412
	case Secret, Alias, Reserved, Denied:
		return 5, 403
	case Corrupt:
		return 6, 500
	case Busy:
		return 7, 503
	case Exhausted:
		return 8, 429
	case Interrupted:
		return 130, 503
	default:
		return 1, 500
	}
}

// An Error names the cause of a failure and, in Hint, the way out.
type Error struct {
	Code  Code
	Hint  string
	cause error
}

// New returns an error of the given kind. The message is formatted as by
// [fmt.Errorf], so %w wraps.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, cause: fmt.Errorf(format, args...)}
}

// WithHint sets the way out and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return e.cause.Error() }

// Unwrap makes e match its code and whatever its message wrapped.
func (e *Error) Unwrap() []error { return []error{e.Code, e.cause} }

// CodeOf returns the outermost code in err's chain. Where there is none, it is
// [Interrupted] for a context's error, [IO] for one of the operating system, ""
// for nil and [Other] for the rest.
func CodeOf(err error) Code {
	code, coded := errors.AsType[Code](err)
	switch {
	case coded || err == nil:
		return code
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return Interrupted
	case holds[syscall.Errno](err), holds[*fs.PathError](err), holds[*os.LinkError](err), holds[*os.SyscallError](err),
		errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrExist):
		return IO
	}
	return Other
}

func holds[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// HintOf returns the outermost hint in err's chain, or "".
func HintOf(err error) string {
	for {
		e, ok := errors.AsType[*Error](err)
		if !ok {
			return ""
		}
		if e.Hint != "" {
			return e.Hint
		}
		err = e.cause
	}
}

// OverLimit is the refusal of work past the limit that a git setting gives.
func OverLimit(what, setting string, limit int64) error {
	return New(Exhausted, "%s: the limit is %d", what, limit).WithHint("raise it with `git config %s VALUE` (--global in a plain folder)", setting)
}
