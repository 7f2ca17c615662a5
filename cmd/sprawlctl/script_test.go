package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/sandbox"
)

func TestMain(m *testing.M) { testscript.Main(sandboxed{m}, map[string]func(){"sprawlctl": main}) }

// sandboxed applies to the tests alone: as sprawlctl, this program keeps the
// variables that a script gives it.
type sandboxed struct{ m *testing.M }

func (s sandboxed) Run() int { return gittest.Main(s.m) }

// TestScripts runs the scenarios in testdata. Beside testscript's own commands:
//
//	exits N PROGRAM ARG...   is exec, and requires that exit status
//	field PATH WANT          requires a field of the JSON that ends stdout; PATH is as in files.0
//	keep NAME PATH           sets the variable NAME to such a field
//	fill FILE TEXT           writes TEXT and a newline, with \n for more
//	store [DIR]              sets $STORE to the git folder that holds a workspace's checkpoints
//
// $TOKEN is a secret. The condition [reftable] holds if git has that format, and
// [home] if new stores go in the home.
func TestScripts(t *testing.T) { testscript.Run(t, scripts(t)) }

func scripts(t *testing.T) testscript.Params {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	return testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Condition: func(name string) (bool, error) {
			switch name {
			case "reftable":
				return gittest.HasReftable(), nil
			case "home":
				return os.Getenv(sandbox.StoreVariable) != "git", nil
			}
			return false, fmt.Errorf("unknown condition %q", name)
		},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, sandbox.Variables(filepath.Join(env.WorkDir, ".home"))...)
			env.Vars = append(env.Vars,
				"GIT_CEILING_DIRECTORIES="+filepath.Dir(env.WorkDir), // a script's repository may be $WORK itself
				"GIT_AUTHOR_NAME=Owner", "GIT_AUTHOR_EMAIL=owner@example.com", "GIT_COMMITTER_NAME=Owner", "GIT_COMMITTER_EMAIL=owner@example.com",
				"TOKEN=ghp"+"_"+"u8Jq2Zk4Vb7Xn1Ls9Rt"+"3Wc6Yd0Hf5Mg2Pa7E")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				status := 0
				if exit, failed := ts.Exec(args[1], args[2:]...).(*exec.ExitError); failed { //nolint:errorlint // Exec does not wrap
					status = exit.ExitCode()
				}
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("exit status is %d", status)
				}
			},
			"field": func(ts *testscript.TestScript, negated bool, args []string) {
				if got := field(ts, args[0]); (got == args[1]) == negated {
					ts.Fatalf("%s is %s", args[0], got)
				}
			},
			"keep": func(ts *testscript.TestScript, _ bool, args []string) { ts.Setenv(args[0], field(ts, args[1])) },
			"store": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(ts.Exec("sprawlctl", "store", "path", "--json", "-C", append(args, ".")[0]))
				ts.Setenv("STORE", field(ts, "path"))
			},
			"fill": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(args[1], `\n`, "\n")+"\n"), 0o644))
			},
		},
	}
}

// field returns a string as it is, and any other value as JSON.
func field(ts *testscript.TestScript, path string) string {
	lines := strings.Split(strings.TrimSpace(ts.ReadFile("stdout")), "\n")
	var v any
	ts.Check(json.Unmarshal([]byte(lines[len(lines)-1]), &v))
	for key := range strings.SplitSeq(path, ".") {
		var found bool
		switch container := v.(type) {
		case map[string]any:
			v, found = container[key]
		case []any:
			if i, err := strconv.Atoi(key); err == nil && i < len(container) {
				v, found = container[i], true
			}
		}
		if !found {
			ts.Fatalf("there is no %s", path)
		}
	}
	if text, isString := v.(string); isString {
		return text
	}
	data, err := json.Marshal(v)
	ts.Check(err)
	return string(data)
}
