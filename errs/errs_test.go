package errs_test

import (
	"errors"
	"fmt"
	"io/fs"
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
	if got := errs.CodeOf(fs.ErrPermission); got != errs.IO {
		t.Errorf("bare error has code %s", got)
	}
}

func ExampleCode_Status() {
	fmt.Println(errs.Busy.Status())
	// Output: 7 503
}
