//go:build torture && linux

package ground

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

const moduleRoot = "../../.."

func TestMain(m *testing.M) { gittest.Main(m) }

func need(t testing.TB, tools ...string) {
	t.Helper()
	for _, name := range tools {
		if _, err := exec.LookPath(name); err != nil {
			t.Skipf("%s is not installed", name)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tool runs a program that must succeed, at the top of the module.
func tool(t testing.TB, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = moduleRoot
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// A program is a built sprawlctl, and its home if that is not the sandbox's.
type program struct{ path, home string }

// on gives the program a home and a key that share the fate of a disk.
func (p program) on(d *disk) program { return program{p.path, d.path("home")} }

// store returns the git folder that holds the checkpoints of the workspace at dir.
func (p program) store(t testing.TB, dir string) string {
	t.Helper()
	return p.run(t, dir, "store", "path").Path
}

// long skips a test that -short has no time for.
func long(t testing.TB) {
	if testing.Short() {
		t.Skip("-short")
	}
}

func build(t testing.TB, flags ...string) program {
	t.Helper()
	need(t, "go", "git")
	path := filepath.Join(t.TempDir(), "sprawlctl")
	tool(t, append(append([]string{"go", "build", "-o", path}, flags...), "./cmd/sprawlctl")...)
	return program{path: path}
}

// A reply is how a command ended, with the fields of its JSON that tests read.
type reply struct {
	ID, Before, After, Path string
	Excluded                []exclusion
	Conflicts               []conflict
	Error                   struct{ Code, Message, Hint string }

	command, output string
	exit            int
	cpu             time.Duration
	peak            int64 // bytes of resident memory
}

type (
	exclusion struct{ Path, Reason string }
	conflict  struct{ Path, Kind string }
)

// says reports whether the error or its hint has the words.
func (r reply) says(words string) bool {
	return strings.Contains(r.Error.Message+r.Error.Hint, words)
}

func (r reply) String() string {
	return fmt.Sprintf("sprawlctl %s: exit %d\n%.2000s", r.command, r.exit, r.output)
}

func (p program) try(t testing.TB, dir string, args ...string) reply {
	t.Helper()
	cmd := exec.Command(p.path, append([]string{"-C", dir, "--json", "--yes"}, args...)...)
	if p.home != "" {
		cmd.Env = append(cmd.Environ(), "SPRAWL_HOME="+p.home, "SPRAWL_KEY_FILE="+p.home+"-config/key")
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	state := cmd.ProcessState
	r := reply{
		command: strings.Join(args, " "), output: fmt.Sprintf("%.2000s%.2000s", &stdout, &stderr),
		exit: state.ExitCode(), cpu: state.UserTime() + state.SystemTime(),
		peak: int64(state.SysUsage().(*syscall.Rusage).Maxrss) << 10,
	}
	// Guard's "before" and "after" are no ids, and stay empty.
	if json.Unmarshal(stdout.Bytes(), &r) != nil && r.exit == 0 && !json.Valid(stdout.Bytes()) {
		t.Fatalf("the output is not JSON: %v", r)
	}
	return r
}

// run is try for a command that must succeed.
func (p program) run(t testing.TB, dir string, args ...string) reply {
	t.Helper()
	r := p.try(t, dir, args...)
	if r.exit != 0 {
		t.Fatal(r)
	}
	return r
}

// newRepo makes a repository at dir with files committed.
func newRepo(t testing.TB, dir string, files gittest.Tree) string {
	t.Helper()
	files.Write(t, dir)
	gittest.Git(t, dir, "init", "-q")
	gittest.Git(t, dir, "add", "-A")
	gittest.Git(t, dir, "commit", "-qm", "first")
	return dir
}
