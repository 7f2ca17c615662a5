package hook

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
)

func TestAFailureIsRememberedWhereTheStoreCannotBeWritten(t *testing.T) {
	a := agent{t, "claude", gittest.Repo(t, gittest.Tree{"a": "1"}), "s"}
	a.send("UserPromptSubmit", fields{"prompt": "one"})
	temp, store := t.TempDir(), stores.Git(t, a.dir)
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, temp)
	}
	full := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "create" && strings.HasPrefix(op.Path, store) {
			return syscall.ENOSPC
		}
		return nil
	})
	_ = Remember(full, "claude", a.dir, errors.New("no room")) // it returns the cause
	got, err := Failures(t.Context(), a.dir)
	if err != nil || len(got) != 1 || got[0].Message != "no room" || len(gittest.Read(t, temp)) == 0 {
		t.Fatalf("got %+v, %v", got, err)
	}
	if _, err := claude().Uninstall(t.Context(), a.dir); err != nil {
		t.Fatal(err)
	}
	if got, err := Failures(t.Context(), a.dir); err != nil || len(got) != 0 {
		t.Fatalf("after uninstall: %+v, %v", got, err)
	}
}
