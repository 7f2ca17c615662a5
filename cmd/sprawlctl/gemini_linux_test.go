package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

// TestRealGeminiIsUndone runs Gemini CLI itself, on canned model replies, with
// no network and none of the caller's environment.
func TestRealGeminiIsUndone(t *testing.T) {
	var path []string
	for _, program := range []string{"sprawlctl", "gemini", "node", "ip", "bash"} {
		found, err := exec.LookPath(program)
		if err != nil {
			t.Skipf("%s is not on the PATH", program)
		}
		path = append(path, filepath.Dir(found))
	}
	start := gittest.Tree{"greeting.txt": "hello\n", "old/notes.txt": "keep me\n"}
	dir, home := gittest.Repo(t, start), t.TempDir()
	isolated := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "bash", append([]string{"-c", `ip link set lo up && exec "$@"`, "-"}, args...)...)
		cmd.Dir = dir
		cmd.Env = []string{"PATH=" + strings.Join(path, ":"), "HOME=" + home, "GEMINI_API_KEY=none", "GEMINI_CLI_TRUST_WORKSPACE=true"}
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		return cmd
	}
	if err := isolated("true").Run(); err != nil {
		t.Skipf("there are no network namespaces here: %v", err)
	}
	run := func(args ...string) []byte {
		t.Helper()
		var stderr strings.Builder
		cmd := isolated(args...)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v: %v\n%s%s", args, err, out, &stderr)
		}
		return out
	}

	var replies strings.Builder
	for _, part := range []string{
		`{"functionCall":{"name":"read_file","args":{"file_path":"greeting.txt"}}}`,
		`{"functionCall":{"name":"replace","args":{"file_path":"greeting.txt","instruction":"part","old_string":"hello","new_string":"goodbye"}}}`,
		`{"functionCall":{"name":"write_file","args":{"file_path":"new/plan.txt","content":"plan\n"}}}`,
		`{"functionCall":{"name":"run_shell_command","args":{"command":"rm -r old && echo made > made.txt"}}}`,
		`{"text":"Done."}`,
	} {
		replies.WriteString(`{"method":"generateContentStream","response":[{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}]}` + "\n")
	}
	gittest.Tree{
		"replies.jsonl":         replies.String(),
		".gemini/settings.json": `{"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}}`,
	}.Write(t, home)

	run("sprawlctl", "hook", "install", "gemini")
	settings := gittest.Read(t, dir)[".gemini/settings.json"]
	run("gemini", "--yolo", "--model", "gemini-2.5-flash", "--fake-responses", filepath.Join(home, "replies.jsonl"), "--prompt", "Say goodbye\nand tidy up")

	var log timeline.Log
	if err := json.Unmarshal(run("sprawlctl", "log", "--json"), &log); err != nil {
		t.Fatal(err)
	}
	var steps []string
	for _, step := range log.Steps {
		steps = append(steps, step.Title+strings.Join(step.Command, " ")+": "+string(step.Outcome))
	}
	if want := []string{"rm -r old && echo made > made.txt: completed", "write_file new/plan.txt: completed", "replace greeting.txt: completed"}; !slices.Equal(steps, want) {
		t.Fatalf("the steps are %q, want %q", steps, want)
	}
	if title := log.Checkpoints[len(log.Checkpoints)-1].Title; title != "Say goodbye" {
		t.Errorf("the first checkpoint is titled %q", title)
	}
	for i, want := range []gittest.Tree{
		{"greeting.txt": "goodbye\n", "new/plan.txt": "plan\n", "made.txt": "made\n"},
		{"greeting.txt": "goodbye\n", "new/plan.txt": "plan\n", "old/notes.txt": "keep me\n"},
		{"greeting.txt": "goodbye\n", "old/notes.txt": "keep me\n"},
		start,
	} {
		if i > 0 {
			run("sprawlctl", "undo", "--yes")
		}
		want[".gemini/settings.json"] = settings
		want.Check(t, dir)
	}
}
