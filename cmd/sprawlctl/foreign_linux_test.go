//go:build torture

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The arm64 build starts this machine's programs by itself.
const underQEMU = `#!/bin/sh
exec qemu-aarch64 "$FOREIGN/program" "$@"
`

// A Windows program cannot wait for one of Linux, so here "run" is begin, the
// command, and end. Wine sets the variables that name the user's folders.
const underWine = `#!/bin/sh
sprawl() { XDG_CACHE_HOME=$FOREIGN SPRAWL_HOME=Z:$HOME/state SPRAWL_KEY_FILE=Z:$HOME/key "$SCRIPTS/wine.sh" --run "$FOREIGN/program" -C "Z:$dir" "$@"; }
dir=$PWD
if [ "$1" = -C ]; then dir=$2; shift 2; fi
if [ "$1" != run ]; then sprawl "$@"; exit; fi
shift 2
sprawl begin --kind command >&2 || exit
(cd "$dir" && "$@")
sprawl end >&2
`

// keepWineRunning spares each command the start of Wine's services, which end with
// their last program. This one ends when its input is closed.
func keepWineRunning(t *testing.T, scripts, cache string) {
	t.Helper()
	t.Setenv("XDG_CACHE_HOME", cache)
	wine := filepath.Join(scripts, "wine.sh")
	must(t, exec.Command(wine, "--run", "cmd", "/c", "exit").Run()) // makes the prefix
	idle := exec.Command(wine, "--run", "cmd")
	input, err := idle.StdinPipe()
	must(t, err)
	must(t, idle.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = idle.Wait()
		wait := exec.Command("wineserver", "--wait") // it writes in the prefix as it ends
		wait.Env = append(os.Environ(), "WINEPREFIX="+filepath.Join(cache, "sprawl-wine", "prefix"))
		must(t, wait.Run())
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestForeignBuildsUndoWhatAgentsDo(t *testing.T) {
	for _, c := range []struct{ system, arch, tool, wrapper string }{
		{"linux", "arm64", "qemu-aarch64", underQEMU},
		{"windows", "amd64", "wine", underWine},
	} {
		t.Run(c.system+"-"+c.arch, func(t *testing.T) {
			dir := t.TempDir()
			build := exec.Command("go", "build", "-o", filepath.Join(dir, "program"), ".")
			build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+c.system, "GOARCH="+c.arch)
			_, err := exec.LookPath(c.tool)
			must(t, err)
			out, err := build.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			err = os.WriteFile(filepath.Join(dir, "sprawlctl"), []byte(c.wrapper), 0o755)
			must(t, err)
			helpers, err := filepath.Abs("../../scripts")
			must(t, err)

			if c.tool == "wine" {
				keepWineRunning(t, helpers, dir)
			}

			params := scripts(t)
			setup := params.Setup
			params.Dir, params.Files, params.ContinueOnError = "", []string{"testdata/agents.txtar"}, true
			params.Setup = func(env *testscript.Env) error {
				env.Setenv("FOREIGN", dir)
				env.Setenv("SCRIPTS", helpers)
				env.Setenv("PATH", dir+":"+env.Getenv("PATH"))
				return setup(env)
			}
			testscript.Run(t, params)
		})
	}
}
