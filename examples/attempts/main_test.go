package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func TestTheBestAttemptStaysAndTheNextTurnIsUndone(t *testing.T) {
	dir := stores.Repo(t, gittest.Tree{"README": "committed\n"})
	gittest.Tree{"notes": "not committed\n"}.Write(t, dir)
	var out strings.Builder
	if err := harness(t.Context(), dir, &out); err != nil {
		t.Fatal(err)
	}
	want := `(?s)^== attempt-1\n.*\+hi\n== attempt-2\n.*\+Hello, world!\n== attempt-3\n.*\+Hello\n` +
		`== applied \S+-attempt-2: 1 changed\n== undid "Make it louder": 2 steps\n$`
	if !regexp.MustCompile(want).MatchString(out.String()) {
		t.Errorf("it printed:\n%s", &out)
	}
	gittest.Tree{"README": "committed\n", "notes": "not committed\n", "greeting.txt": "Hello, world!\n"}.Check(t, dir)
	folders, _ := filepath.Glob(dir + "-*")
	if branches := gittest.Git(t, dir, "branch", "--list", "attempt-*"); branches != "" || len(folders) > 0 {
		t.Errorf("it left the branches %q and the folders %q", branches, folders)
	}
}

func TestTheHarnessIsShortAndNeedsOnlyTheTimeline(t *testing.T) {
	source, err := os.ReadFile("main.go")
	if err != nil {
		t.Fatal(err)
	}
	if lines, imports := strings.Count(string(source), "\n"), strings.Count(string(source), `"github.com/`); lines >= 150 || imports != 1 {
		t.Errorf("it has %d lines, and imports %d packages of ours", lines, imports)
	}
}
