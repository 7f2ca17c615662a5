//go:build unix

package sealed_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Modes do not bind root, so root runs the tests again as someone they do bind.
func TestCrashesConvergeForAUserWhoIsNotRoot(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("every test already runs as such a user")
	}
	t.Parallel()
	const nobody = 65534
	f := &fixture{TB: t}
	dir, err := os.MkdirTemp("", "sealed")
	f.ok(err)
	t.Cleanup(func() { f.ok(os.RemoveAll(dir)) })
	self, err := os.Executable()
	f.ok(err)
	program, err := os.ReadFile(self)
	f.ok(err)
	f.ok(os.WriteFile(filepath.Join(dir, "test"), program, 0o755))
	if err := os.Chown(dir, nobody, nobody); err != nil {
		t.Skipf("there is no other user here: %v", err)
	}

	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "test"), "-test.run=AtEveryWrite|Torn|Drift|Damaged", "-test.v")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+dir, "TMPDIR="+dir, "GOTMPDIR="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: TestApplyConverges") {
		t.Fatalf("%v\n%s", err, out)
	}
}
