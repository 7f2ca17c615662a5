//go:build hosts && linux

// Package hosttest drives the real coding agents against a mock model, with the
// built sprawlctl as their hook. `make hosts` installs them and runs it.
package hosttest

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

// isolated reports whether this process has no network but loopback. If it has,
// the test has now been run again in a namespace that has none.
func isolated(t *testing.T) bool {
	links, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	const inside = "isolated"
	if os.Args[0] == inside {
		for _, link := range links {
			if link.Flags&net.FlagLoopback == 0 && link.Flags&net.FlagUp != 0 {
				t.Fatalf("the namespace has the link %s", link.Name)
			}
		}
		return true
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	only := "-test.run=^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), "bash", "-c", `ip link set lo up && exec -a "$0" "$@"`, inside, self, only, "-test.v")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	t.Logf("\n%s", out)
	if err != nil {
		t.Fatal(err)
	}
	return false
}
