//go:build unix

package gittest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest/sandbox"
)

// RerunAsUser runs the tests that match pattern again as an ordinary user, if
// this is root, whom modes do not bind. It reports whether it did.
func RerunAsUser(t *testing.T, pattern string) bool {
	t.Helper()
	if os.Getuid() != 0 {
		return false
	}
	t.Parallel()
	const nobody = 65534
	dir, err := os.MkdirTemp("/tmp", "user") // the tests' own folder is closed to others
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	self, selfErr := os.Executable()
	program, readErr := os.ReadFile(self)
	// A child that another test forked meanwhile would hold it open, and then it would not run.
	syscall.ForkLock.RLock()
	writeErr := os.WriteFile(filepath.Join(dir, "test"), program, 0o755)
	syscall.ForkLock.RUnlock()
	if err := errors.Join(selfErr, readErr, writeErr); err != nil {
		t.Fatal(err)
	}
	if err := os.Chown(dir, nobody, nobody); err != nil {
		t.Skipf("there is no other user here: %v", err)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "test"), "-test.run="+pattern, "-test.v")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir}
	cmd.Env = append(cmd.Env, sandbox.StoreVariable+"="+os.Getenv(sandbox.StoreVariable))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("%v\n%s", err, out)
	}
	return true
}
