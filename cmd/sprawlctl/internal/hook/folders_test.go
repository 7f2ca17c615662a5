package hook

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestTheScopeIsWhatAWriteCanReach(t *testing.T) {
	gittest.NeedUnix(t, "Unix links and names")
	base := t.TempDir()
	gittest.Tree{
		"w/a": "1", "w/src/b": "1", "w/twin": "1", "w/link": "-> src/b", "w/lib": "-> src", "w/dangling": "-> nowhere",
		"w/out": "-> ../elsewhere", "w/away": "-> ../elsewhere/c", "elsewhere/c": "1", "alias": "-> w", "inward": "-> w/a",
	}.Write(t, base)
	root := filepath.Join(base, "w")
	if err := os.Link(filepath.Join(root, "twin"), filepath.Join(root, "other twin")); err != nil {
		t.Fatal(err)
	}
	whole := stage.Scope{""}
	for _, c := range []struct {
		tool, name string
		want       stage.Scope
	}{
		{"write_file", "a", stage.Scope{"a"}},
		{"write_file", "./new/deep/[x]*", stage.Scope{"new/deep/[x]*"}},
		{"write_file", filepath.Join(base, "alias", "a"), stage.Scope{"a"}},
		{"write_file", filepath.Join(base, "inward"), stage.Scope{"a"}},
		{"write_file", "link", stage.Scope{"link", "src/b"}},
		{"write_file", "lib/new", stage.Scope{"src/new"}},
		{"write_file", "away", stage.Scope{"away"}},
		{"write_file", "out/c", nil},
		{"write_file", root + "2/a", nil},
		{"write_file", ".git/config", nil},
		{"write_file", "dangling", whole},
		{"write_file", "twin", whole},
		{"write_file", "lib/../a", whole},
		{"write_file", "@a", whole},
		{"write_file", ".", whole},
		{"write_file", "", whole},
		{"write_file", "a\x00b", whole},
		{"replace", "a", stage.Scope{"a"}},
		{"replace", "b", whole}, // Gemini finds src/b
	} {
		e := &event{host: gemini(), Tool: c.tool, Cwd: root, Input: fields{"file_path": c.name}}
		got, known := e.scope(t.Context(), root, root)
		if !known {
			got = whole
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s %q: got %q, want %q", c.tool, c.name, got, c.want)
		}
	}
}

func TestAPatchIsScopedToEveryFileItNames(t *testing.T) {
	start := gittest.Tree{"src/old name": "1", "src/gone": "1"}
	a := newAgent(t, "codex", start)
	patch := fields{"tool_name": "apply_patch", "tool_use_id": "x", "cwd": filepath.Join(a.dir, "src"), "tool_input": fields{
		"command": "*** Begin Patch\r\n*** Add File: new/c\r\n+*** Add File: content\r\n*** Update File: old name\r\n*** Move to: new name\r\n  *** Delete File: gone\r\n*** End Patch",
	}}
	a.send("PreToolUse", patch)
	if err := os.RemoveAll(filepath.Join(a.dir, "src")); err != nil {
		t.Fatal(err)
	}
	gittest.Tree{"src/new/c": "2", "src/new name": "1"}.Write(t, a.dir)
	a.send("PostToolUse", patch)
	if got, want := a.onlyStep().Scope, (stage.Scope{"src/gone", "src/new name", "src/new/c", "src/old name"}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	a.undo()
	start.Check(t, a.dir)
}

func TestAFileOutsideTheWorkspaceMakesNoStep(t *testing.T) {
	a := newAgent(t, "claude", gittest.Tree{"a": "1"})
	a.call(write("x", filepath.Join(t.TempDir(), "notes")), nil)
	if log := a.log(); len(log.Steps)+len(log.Checkpoints) > 0 {
		t.Errorf("the log is %+v", log)
	}
}

func TestACommandMayDeleteItsOwnFolder(t *testing.T) {
	start := gittest.Tree{"deep/er/a": "1"}
	a := newAgent(t, "codex", start)
	tool := bash("x", "rm -r ../../deep")
	tool["cwd"] = filepath.Join(a.dir, "deep", "er")
	a.send("PreToolUse", tool)
	if err := os.RemoveAll(filepath.Join(a.dir, "deep")); err != nil {
		t.Fatal(err)
	}
	a.send("PostToolUse", tool)
	if a.onlyStep().Outcome == "" {
		t.Error("the step is still open")
	}
	a.undo()
	start.Check(t, a.dir)
}

func TestClaudeIsFollowedIntoAWorktreeButNoOtherRepository(t *testing.T) {
	project, stranger := newAgent(t, "claude", gittest.Tree{"a": "1"}), newAgent(t, "claude", gittest.Tree{"b": "1"})
	worktree := agent{t, "claude", filepath.Join(t.TempDir(), "side"), "first"}
	gittest.Git(t, project.dir, "worktree", "add", "--detach", worktree.dir)
	t.Setenv("CLAUDE_PROJECT_DIR", project.dir)

	stranger.call(bash("x", "make"), nil)
	worktree.call(bash("y", "make"), nil)
	if project.onlyStep().Receipt != "x" || worktree.onlyStep().Receipt != "y" || len(stranger.log().Steps) > 0 {
		t.Error("a step is in the wrong workspace")
	}
}

func TestCursorCoversEachOpenFolderThatHasHooks(t *testing.T) {
	var agents []agent
	var roots []string
	for i := range 3 {
		a := newAgent(t, "cursor", gittest.Tree{"a": "1"})
		if agents, roots = append(agents, a), append(roots, a.dir); i > 0 {
			must(cursor().Install(t.Context(), a.dir, PortableProgram))(t)
		}
	}
	agents[0].send("preToolUse", fields{"tool_name": "Shell", "workspace_roots": roots})
	for i, want := range []int{0, 1, 1} {
		if got := len(agents[i].log().Steps); got != want {
			t.Errorf("folder %d has %d steps", i, got)
		}
	}
}

func TestACommandMayDeleteTheWholeWorkspace(t *testing.T) {
	gittest.NeedUnix(t, "to delete a folder that is in use")
	t.Setenv("GIT_CONFIG_COUNT", "0") // a store in the home
	start := gittest.Tree{"deep/a": "1"}
	for _, host := range []string{"claude", "codex"} {
		a := agent{t, host, must(fsguard.RealPath(t.TempDir()))(t), "first"}
		t.Setenv("CLAUDE_PROJECT_DIR", a.dir)
		start.Write(t, a.dir)
		if err := must(timeline.Open(t.Context(), a.dir, timeline.Options{}))(t).Close(); err != nil {
			t.Fatal(err)
		}
		tool := bash("x", "rm -rf ..")
		tool["cwd"] = filepath.Join(a.dir, "deep")
		a.send("PreToolUse", tool)
		if err := os.RemoveAll(a.dir); err != nil {
			t.Fatal(err)
		}
		a.send("PostToolUse", tool)
		if step := a.onlyStep(); step.Outcome != timeline.Completed || step.Changed == 0 {
			t.Errorf("the step is %+v", step)
		}
		// A write that makes the folder again is a step too.
		a.call(write("y", filepath.Join(a.dir, "new")), gittest.Tree{"new": "2"})
		a.undo()
		a.undo()
		start.Check(t, a.dir)
	}
}
