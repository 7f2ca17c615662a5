//go:build !race

// The race detector's shadow memory does not fit under the cap.

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

// A cappedReply is how a command ended, with the fields of its JSON that tell of a limit.
type cappedReply struct {
	Error              struct{ Code, Hint string }
	Excluded           []struct{ Path, Reason string }
	Changes, Conflicts []struct{}
	ChangeCount        int `json:"change_count"`
	ConflictCount      int `json:"conflict_count"`
}

// capped runs sprawlctl with 512 MiB of memory and a minute, and requires an exit status.
func capped(t *testing.T, dir string, status int, command string) (r cappedReply) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", "ulimit -d 524288 && exec sprawlctl --json --yes "+command)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOMAXPROCS=2") // with cgo, each thread's stack counts towards the cap
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != status || json.Unmarshal(stdout.Bytes(), &r) != nil {
		t.Fatalf("%s: want exit status %d and JSON, got %v (timed out: %t)\n%.1000s%.1000s", command, status, err, ctx.Err() != nil, &stdout, &stderr)
	}
	return r
}

// numbered returns n files with the same content.
func numbered(n int, content string) gittest.Tree {
	files := gittest.Tree{}
	for i := range n {
		files[fmt.Sprint("many/", i)] = content
	}
	return files
}

// noise returns n bytes that neither compress nor look like a secret.
func noise(n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	data[0] = 0
	return string(data)
}

func TestLimitsRefuseUnderAMemoryCap(t *testing.T) {
	for _, c := range []struct {
		setting, limit, raised string
		before, command        string
		files                  gittest.Tree
	}{
		{"sprawl.maxPaths", "20", "1k", "checkpoint", "checkpoint", numbered(200, "new")},
		{"sprawl.maxDepth", "20", "1k", "checkpoint", "checkpoint", gittest.Tree{strings.Repeat("d/", 200) + "f": "new"}},
		{"sprawl.maxBytes", "400k", "1g", "checkpoint", "checkpoint --strict", gittest.Tree{"noise": noise(4 << 20)}},
		{"sprawl.maxCheckpoints", "1", "9", "checkpoint", "checkpoint --strict", gittest.Tree{"b": "new"}},
		{"sprawl.maxOpenSteps", "1", "9", "begin --run other", "begin --strict", gittest.Tree{"b": "new"}},
	} {
		t.Run(c.setting, func(t *testing.T) {
			dir := gittest.Repo(t, gittest.Tree{"a": "old"})
			capped(t, dir, 0, c.before)
			c.files.Write(t, dir)
			files := gittest.Read(t, dir)
			for _, bad := range []string{"-1", "0", "junk", "9999999999g"} {
				gittest.Git(t, dir, "config", c.setting, bad)
				capped(t, dir, 2, c.command)
			}
			gittest.Git(t, dir, "config", c.setting, c.limit)
			if e := capped(t, dir, 8, c.command).Error; e.Code != "E_RESOURCE_EXHAUSTED" || !strings.Contains(e.Hint, c.setting) {
				t.Errorf("want a refusal whose hint names the setting: %+v", e)
			}
			files.Check(t, dir)
			capped(t, dir, 0, "verify")
			gittest.Git(t, dir, "config", c.setting, c.raised)
			capped(t, dir, 0, c.command)
		})
	}
}

func TestTheHomeFolderIsRefusedUnderAMemoryCap(t *testing.T) {
	dir := gittest.Repo(t, gittest.Tree{"a": "old"})
	t.Setenv("HOME", dir)
	if e := capped(t, dir, 8, "checkpoint").Error; !strings.Contains(e.Hint, "sprawl.allowHome") {
		t.Errorf("want a refusal whose hint names the setting: %+v", e)
	}
}

func TestFilesPastALimitAreLeftOutUnderAMemoryCap(t *testing.T) {
	for _, c := range []struct {
		name, command, reason string
		size                  int64
	}{
		// Reading a file of this size would outlast the timeout.
		{"sprawl.maxFileSize", "checkpoint", "excluded_large", 1 << 40},
		{"sprawl.maxFileSize and strict", "checkpoint --strict", "excluded_large", 1 << 40},
		{"sprawl.maxBytes", "checkpoint", "excluded_over_budget", 20 << 20},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := gittest.Repo(t, gittest.Tree{"a": "old"})
			gittest.Git(t, dir, "config", "sprawl.maxBytes", "1m")
			gittest.Tree{"large": noise(2 << 20)}.Write(t, dir)
			if err := os.Truncate(filepath.Join(dir, "large"), c.size); err != nil {
				t.Skip("no sparse file of that size here:", err)
			}
			if got := capped(t, dir, 0, c.command).Excluded; len(got) != 1 || got[0].Path != "large" || got[0].Reason != c.reason {
				t.Errorf("want the file left out as %s: %+v", c.reason, got)
			}
			capped(t, dir, 0, "verify")
		})
	}
}

func TestPreviewsStopAtTheirLimitsUnderAMemoryCap(t *testing.T) {
	const n = 50
	dir := gittest.Repo(t, numbered(n, "old"))
	gittest.Git(t, dir, "config", "sprawl.maxPreviewChanges", "5")
	gittest.Git(t, dir, "config", "sprawl.maxPreviewConflicts", "3")
	capped(t, dir, 0, "begin")
	numbered(n, "the step's").Write(t, dir)
	capped(t, dir, 0, "end")
	if r := capped(t, dir, 0, "undo --dry-run"); len(r.Changes) != 5 || r.ChangeCount != n {
		t.Errorf("%d changes are listed of %d, want 5 of %d", len(r.Changes), r.ChangeCount, n)
	}
	numbered(n, "a later edit").Write(t, dir)
	if r := capped(t, dir, 4, "undo"); len(r.Conflicts) != 3 || r.ConflictCount != n {
		t.Errorf("%d conflicts are listed of %d, want 3 of %d", len(r.Conflicts), r.ConflictCount, n)
	}
}

func TestAnUndoDoesNotReadAFileThatIsPastTheLimit(t *testing.T) {
	dir := gittest.Repo(t, gittest.Tree{"a": "old"})
	capped(t, dir, 0, "begin")
	if err := os.Truncate(filepath.Join(dir, "a"), 1<<40); err != nil {
		t.Skip("no sparse file of that size here:", err)
	}
	capped(t, dir, 0, "end")
	capped(t, dir, 4, "undo")
	capped(t, dir, 0, "undo --discard a")
	gittest.Tree{"a": "old"}.Check(t, dir)
}
