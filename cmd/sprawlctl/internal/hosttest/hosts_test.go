//go:build hosts && linux

package hosttest

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

// A user has a scratch home, one agent and one folder.
type user struct {
	*testing.T
	agent
	model     *model
	dir, path string
	vars      []string
}

func TestHosts(t *testing.T) {
	for _, a := range agents() {
		t.Run(a.name, func(t *testing.T) {
			if !isolated(t) {
				return
			}
			t.Log(newUser(t, a, t.TempDir()).run(a.name, "--version"))
			t.Run("conversation", func(t *testing.T) { conversation(t, a) })
			t.Run("project", func(t *testing.T) { project(t, a) })
			t.Run("trouble", func(t *testing.T) { trouble(t, a) })
		})
	}
}

func start() gittest.Tree {
	return gittest.Tree{"greeting.txt": "hello\n", "old/notes.txt": "keep me\n", "test/t": "t\n"}
}

// conversation has the user's hooks alone, in a plain folder.
func conversation(t *testing.T, a agent) {
	u := newUser(t, a, t.TempDir())
	start().Write(t, u.dir)
	u.run("sprawlctl", "hook", "install", "--user", a.name)
	greeting := filepath.Join(u.dir, "greeting.txt")
	help := u.model.script("help", append([]call{a.shell("sleep 2; echo help > help.txt", "Help")}, a.finish...)...)
	u.say(a.start, "Tidy up", slices.Concat(a.linger, []call{
		a.read(greeting),
		a.shell("rm -rf test", "Drop the tests"), // which each host is set to refuse
		a.edit(greeting, "hello", "goodbye"),
		a.edit(greeting, "no such line", "x"),
		a.write(filepath.Join(u.dir, "plan.txt"), "plan\n"),
		a.shell("rm -r old; exit 3", "Clear out"),
	}, a.delegate("Please "+help))...)

	log := u.log()
	steps := slices.DeleteFunc(log.Steps, func(s timeline.Step) bool { return s.Touched.Count == 0 && s.Outcome != "" })
	if len(steps) != 4 || len(log.Prompts) != 1 || !strings.Contains(log.Prompts[0].Title, "Tidy up") || !strings.HasPrefix(log.Run, a.name+"-") {
		t.Fatal(u.run("sprawlctl", "log", "--all"))
	}
	helper, shell := steps[0], steps[1]
	if (helper.Subagent == "") != a.lacks("subagent") || shell.Subagent != "" || (shell.Model == "") != a.lacks("model") ||
		(shell.Title != "Clear out") != a.lacks("description") || !slices.Equal(shell.Command, []string{"rm -r old; exit 3"}) {
		t.Errorf("the commands are\n%+v\n%+v", shell, helper)
	}
	t.Log(u.run("sprawlctl", "log", "--all"))
	done := gittest.Tree{"greeting.txt": "goodbye\n", "plan.txt": "plan\n", "help.txt": "help\n", "test/t": "t\n"}
	u.wantFiles(done)
	u.run("sprawlctl", "rewind", "--yes")
	u.wantFiles(start())
	u.run("sprawlctl", "undo", "--yes")
	want := maps.Clone(done)
	for _, back := range []func(){
		func() { delete(want, "help.txt") },
		func() { want["old/notes.txt"] = "keep me\n" },
		func() { delete(want, "plan.txt") },
	} {
		u.run("sprawlctl", "undo", "--yes")
		back()
		u.wantFiles(want)
	}

	u.say(a.resume, "Go on")
	u.wantNote("help.txt", "old", "old/notes.txt", "plan.txt")
	if report, _ := u.try("sprawlctl", "doctor"); !strings.Contains(report, "last fired here") || strings.Contains(report, "have failed") {
		t.Error(report)
	}
}

// project has the hooks at both levels, in a repository, and then a new worktree that has
// only the user's. Copilot also runs Claude Code's.
func project(t *testing.T, a agent) {
	u := newUser(t, a, gittest.Repo(t, start()))
	u.run("sprawlctl", "hook", "install", a.name)
	if a.name == "copilot" {
		u.run("sprawlctl", "hook", "install", "claude")
	}
	u.say(a.start, "Stash", a.shell("echo 1 > one.txt", "One"), a.shell("git stash -u", "Stash"), a.shell("echo 2 > two.txt", "Two"))
	u.run("sprawlctl", "undo", "--yes")
	u.run("sprawlctl", "hook", "install", "--user", a.name)
	u.say(a.resume, "Again", a.shell("echo 3 > three.txt", "Three"))
	u.wantNote("two.txt")
	log := u.log()
	prompts := 0
	for _, c := range log.Checkpoints {
		if !c.Auto {
			prompts++
		}
	}
	if len(log.Steps) != 5 || prompts != 2 || !strings.HasPrefix(log.Run, a.name+"-") {
		t.Error(u.run("sprawlctl", "log", "--all"))
	}
	u.run("sprawlctl", "undo", "--turn", "--yes")
	// Codex's sandbox does not let it stash.
	if seen := strings.TrimPrefix(gittest.Git(t, u.dir, "status", "--porcelain"), "?? one.txt"); seen != "" {
		t.Errorf("git sees %s", seen)
	}

	side := filepath.Join(t.TempDir(), "side")
	gittest.Git(t, u.dir, "worktree", "add", "--detach", side)
	u.dir = side
	u.say(a.start, "Aside", a.shell("rm greeting.txt", "Remove"))
	u.run("sprawlctl", "undo", "--yes")
	u.wantFiles(start())
}

// trouble has hooks that fail, and then none to run. Neither may stop the agent.
func trouble(t *testing.T, a agent) {
	u := newUser(t, a, gittest.Repo(t, start()))
	u.run("sprawlctl", "hook", "install", map[bool]string{false: a.name, true: "claude"}[a.name == "copilot"])
	gittest.Git(t, u.dir, "config", "sprawl.maxPaths", "1")
	want := func(name, message string) {
		t.Helper()
		shown := u.say(a.start, "Write", a.shell("echo 1 > "+name, "One"), a.shell("echo 2 >> "+name, "Two"))
		if got := gittest.Read(t, u.dir)[name]; got != "1\n2\n" || strings.Count(shown, message) != 1 && !a.lacks("messages") {
			t.Errorf("%s has %q after\n%s", name, got, shown)
		}
	}
	want("failing", "hook failed")
	if report, _ := u.try("sprawlctl", "doctor"); !strings.Contains(report, "have failed") {
		t.Error(report)
	}
	u.run("sprawlctl", "hook", "install", "--user", a.name)
	program, _ := exec.LookPath("sprawlctl")
	u.path = strings.ReplaceAll(u.path, filepath.Dir(program)+":", "")
	if a.name != "copilot" {
		u.run(program, "hook", "uninstall", a.name)
	}
	want("missing", "sprawlctl is missing")
}

func newUser(t *testing.T, a agent, dir string) *user {
	m, home := newModel(t), t.TempDir()
	a.home(m.url, dir).Write(t, home)
	gittest.Tree{".gitconfig": "[user]\nname = User\nemail = user@example.com\n"}.Write(t, home)
	return &user{t, a, m, dir, os.Getenv("PATH"), append(a.env(m.url), "HOME="+home, "TMPDIR="+t.TempDir())}
}

func (u *user) try(argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(u.Context(), 4*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = u.dir, append(u.vars, "PATH="+u.path), 5*time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (u *user) run(argv ...string) string {
	u.Helper()
	out, err := u.try(argv...)
	if err != nil {
		u.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return out
}

// say gives a prompt to which the model answers with those calls, and returns what the host showed.
func (u *user) say(command []string, prompt string, calls ...call) string {
	u.Helper()
	return u.run(append(slices.Clone(command), prompt+" "+u.model.script(strings.Fields(prompt)[0], calls...))...)
}

func (u *user) log() (log timeline.Log) {
	u.Helper()
	if err := json.Unmarshal([]byte(u.run("sprawlctl", "log", "--json")), &log); err != nil {
		u.Fatal(err)
	}
	return log
}

// wantFiles allows for the empty folders that Codex's sandbox leaves if a command is killed.
func (u *user) wantFiles(want gittest.Tree) {
	u.Helper()
	got := gittest.Read(u, u.dir)
	maps.DeleteFunc(got, func(name, _ string) bool { return slices.Contains([]string{".agents/", ".aws/", ".codex/"}, name) })
	if !maps.Equal(got, want) {
		u.Errorf("the files are %q, want %q", got, want)
	}
}

// wantNote requires that the model was told once of a change to just those paths.
func (u *user) wantNote(paths ...string) {
	u.Helper()
	heard := u.model.heard()
	_, note, _ := strings.Cut(heard, "undone or restored")
	if strings.Count(heard, "undone or restored") != 1 || !strings.Contains(note, strings.Trim(encode(encode(paths)), `"`)) {
		u.Errorf("the model heard %d notes: %.300s", strings.Count(heard, "undone or restored"), note)
	}
}
