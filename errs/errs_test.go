package errs_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
)

func TestOutermostCodeAndHintWin(t *testing.T) {
	inner := errs.New(errs.NotFound, "no object: %w", fs.ErrNotExist).WithHint("fetch it")
	err := fmt.Errorf("reading: %w", errs.New(errs.Corrupt, "broken tree: %w", inner))
	if got := errs.CodeOf(err); got != errs.Corrupt {
		t.Errorf("code = %s", got)
	}
	if got := errs.HintOf(err); got != "fetch it" {
		t.Errorf("hint = %q", got)
	}
	if !errors.Is(err, fs.ErrNotExist) || errors.Is(err, errs.Busy) {
		t.Errorf("%v matches the wrong targets", err)
	}
}

func TestOnlyTheSystemsFailuresAreIO(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	_, openErr := os.Stat(missing)
	for want, failures := range map[errs.Code][]error{
		errs.IO:          {openErr, os.Rename(missing, missing+"2"), syscall.ENOSPC, os.NewSyscallError("read", io.EOF), fs.ErrPermission},
		errs.Interrupted: {context.Canceled, context.DeadlineExceeded, &fs.PathError{Op: "read", Err: context.Canceled}},
		errs.Other:       {errors.New("the caller's own"), &exec.ExitError{}, io.ErrUnexpectedEOF},
		errs.Busy:        {errs.New(errs.Busy, "no lock: %w", context.DeadlineExceeded), errors.Join(openErr, errs.Busy)},
	} {
		for _, err := range failures {
			if got, wrapped := errs.CodeOf(err), errs.CodeOf(fmt.Errorf("while working: %w", err)); got != want || wrapped != want {
				t.Errorf("%v is %s, and wrapped %s; want %s", err, got, wrapped, want)
			}
		}
	}
	if got := errs.CodeOf(nil); got != "" {
		t.Errorf("nil is %s", got)
	}
}

func ExampleCode_Status() {
	fmt.Println(errs.Busy.Status())
	// Output: 7 503
}
