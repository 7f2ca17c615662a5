package hook

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

// newUser gives the test a home folder of its own, with the host's hooks in it.
func newUser(t *testing.T, h *Host) (home string) {
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("GIT_CONFIG_COUNT", "0") // a store in the home
	if _, _, err := h.InstallForUser(t.Context(), PortableProgram); err != nil {
		t.Fatal(err)
	}
	return home
}

func TestTheUsersHooksProtectAnyFolderAndWriteNothingThere(t *testing.T) {
	newUser(t, codex())
	start := gittest.Tree{"a": "1"}
	plain, worktree := t.TempDir(), filepath.Join(t.TempDir(), "side")
	start.Write(t, plain)
	gittest.Git(t, gittest.Repo(t, start), "worktree", "add", "--detach", worktree)
	for _, dir := range []string{plain, worktree} {
		before := len(must(os.ReadDir(dir))(t))
		a := agent{t, "codex", dir, "s"}
		a.send("Stop", nil)
		a.prompt("p")
		a.call(bash("x", "sed"), gittest.Tree{"a": "2"})
		a.undo()
		start.Check(t, dir)
		if left := must(os.ReadDir(dir))(t); len(left) != before {
			t.Errorf("%s has %v", dir, left)
		}
	}
}

// Codex's sandbox makes one in each folder that a command may write, and may leave it.
func TestAnEmptyDotGitIsNoRepository(t *testing.T) {
	newUser(t, codex())
	start, plain := gittest.Tree{"w/a": "1", "w/sub/b": "1"}, t.TempDir()
	for _, above := range []string{plain, gittest.Repo(t, nil)} {
		start.Write(t, above)
		a := agent{t, "codex", filepath.Join(above, "w"), "s"}
		a.prompt("p")
		a.call(bash("1", "serve"), gittest.Tree{".git/": "", "../.git/": "", "a": "2"})
		a.call(bash("2", "sed"), gittest.Tree{"sub/b": "2"})
		a.undo()
		if trip := a.undo(); len(trip.Git) > 0 {
			t.Errorf("git moves: %+v", trip.Git)
		}
		start.Check(t, above)

		inner := a.dir
		if above != plain {
			a.dir = above
		}
		a.send("PreToolUse", bash("3", "git init"))
		gittest.Git(t, inner, "init")
		a.send("PostToolUse", bash("3", "git init"))
		a.undo()
		if _, err := os.Stat(filepath.Join(inner, ".git", "HEAD")); err == nil {
			t.Errorf("the repository that filled it is still in %s", inner)
		}
	}
}

func TestCursorWithNoFolderOpenProtectsNothing(t *testing.T) {
	own := filepath.Join(newUser(t, cursor()), ".cursor")
	event := encode(fields{"hook_event_name": "beforeSubmitPrompt", "conversation_id": "c", "workspace_roots": []string{}})
	must(Run(t.Context(), "cursor", own, strings.NewReader(event)))(t)
	if _, err := openWorkspace(t.Context(), own, nil); !errors.Is(err, errs.NotFound) {
		t.Errorf("Cursor's own folder is a workspace: %v", err)
	}
}

func TestTheHomeFolderIsRefusedAndAnyFolderCanBeTurnedOff(t *testing.T) {
	home := newUser(t, claude())
	err := agent{t, "claude", home, "s"}.try("UserPromptSubmit", nil)
	if _, warned := errors.AsType[Warning](err); !warned || !strings.Contains(err.Error(), "your home folder") {
		t.Errorf("got %v", err)
	}
	gittest.Tree{
		".gitconfig": "[sprawl]\nhooksOff = ~\nhooksOff = ~/one\nhooksOff = ~/many/*\n",
		"one/a":      "", "one/inner/a": "", "many/x/a": "", "other/a": "",
	}.Write(t, home)
	repository := gittest.Repo(t, nil)
	gittest.Git(t, repository, "config", "sprawl.hooksOff", "yes")
	for dir, off := range map[string]bool{
		home: true, home + "/one": true, home + "/many/x": true, repository: true, home + "/one/inner": false, home + "/other": false,
	} {
		agent{t, "claude", dir, "s"}.prompt("p")
		w := must(openStoreless(t.Context(), dir))(t)
		if store := must(w.Location(t.Context()))(t); (store.Path == "") != off {
			t.Errorf("the store of %s is %q", dir, store.Path)
		}
		_ = w.Close()
	}
}

func TestARepositoryOfDotfilesDoesNotRefuseTheFoldersInIt(t *testing.T) {
	home := newUser(t, claude())
	gittest.Git(t, home, "init")
	if _, err := gemini().Install(t.Context(), home, PortableProgram); !errors.Is(err, errs.Exhausted) || gemini().coversAll(t.Context()) {
		t.Errorf("a project's install in the home folder: %v", err)
	}
	start, a := gittest.Tree{"a": "1", "sub/b": "1"}, agent{t, "claude", filepath.Join(home, "notes"), "s"}
	start.Write(t, a.dir)
	a.prompt("p")
	a.call(bash("x", "sed"), gittest.Tree{"a": "2"})
	agent{T: t, dir: filepath.Join(a.dir, "sub")}.undo()
	if hidden := must(a.person().HiddenStores(t.Context()))(t); len(hidden) > 0 {
		t.Errorf("hidden: %+v", hidden)
	}
	start.Check(t, a.dir)
}

func TestTheVaultsKeyStaysOutOfTheStoreOfItsOwnFolder(t *testing.T) {
	newUser(t, claude())
	a := agent{t, "claude", t.TempDir(), "s"}
	t.Setenv("SPRAWL_KEY_FILE", filepath.Join(a.dir, "key"))
	gittest.Tree{"a": "1", ".env": "TOKEN=1"}.Write(t, a.dir)
	a.prompt("makes the key")
	a.prompt("meets it")
	must(os.Stat(filepath.Join(a.dir, "key")))(t)
	store := must(a.person().Store(t.Context()))(t)
	if files := strings.Fields(gittest.Git(t, store.Path, "--git-dir=.", "ls-tree", "--name-only", a.log().Cursor)); !slices.Contains(files, "a") || slices.Contains(files, "key") {
		t.Errorf("the store has %v", files)
	}
}

func TestUninstallLeavesNoFolderThatPassesForTheHost(t *testing.T) {
	home := newUser(t, copilot())
	if _, _, err := copilot().UninstallForUser(t.Context()); err != nil || len(must(os.ReadDir(home))(t)) > 0 {
		t.Errorf("%v; the home has %v", err, must(os.ReadDir(home))(t))
	}
}

func TestExamineFindsHooksThatAreThereButCannotHold(t *testing.T) {
	newUser(t, codex())
	for want, c := range map[string]struct {
		dir   string
		files gittest.Tree
	}{
		"cannot make the first":                 {t.TempDir(), nil},
		".claude/settings.json turns all hooks": {gittest.Repo(t, nil), gittest.Tree{".claude/settings.json": `{"disableAllHooks": true}`}},
		"is in git's sight":                     {gittest.Repo(t, nil), gittest.Tree{".gitignore": "*\n!*/\n!*.json\n"}},
	} {
		c.files.Write(t, c.dir)
		must(claude().Install(t.Context(), c.dir, must(Program())(t)))(t)
		checks := must(Examine(t.Context(), c.dir))(t)
		if !slices.ContainsFunc(checks, func(c Check) bool { return c.Name == "claude" && c.Fault && strings.Contains(c.Found, want) }) {
			t.Errorf("no %q in %+v", want, checks)
		}
	}
}

func TestTheUsersSettingsAreFoundAsEachHostFindsThem(t *testing.T) {
	for variable, file := range map[string]string{
		"CLAUDE_CONFIG_DIR": "claude settings.json", "CODEX_HOME": "codex hooks.json", "GEMINI_CLI_HOME": "gemini .gemini/settings.json",
		"COPILOT_HOME": "copilot hooks/sprawl.json", "XDG_CONFIG_HOME": "opencode opencode/plugins/sprawl.js",
	} {
		name, file, _ := strings.Cut(file, " ")
		h, dir := must(Lookup(name))(t), t.TempDir()
		t.Setenv(variable, dir)
		for _, want := range []bool{true, false} {
			if _, changed, err := h.InstallForUser(t.Context(), PortableProgram); err != nil || changed != want {
				t.Errorf("%s: changed is %v, error %v", name, changed, err)
			}
		}
		if gittest.Read(t, dir)[file] == "" || !h.coversAll(t.Context()) {
			t.Errorf("%s has no hooks in %s", name, file)
		}
		if _, changed, err := h.UninstallForUser(t.Context()); err != nil || !changed || gittest.Read(t, dir)[file] != "" {
			t.Errorf("%s: changed is %v, error %v", name, changed, err)
		}
	}
}

func TestTheUsersSettingsMayBeALinkIntoDotfiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(dir, "own"))
	tree := gittest.Tree{"own/settings.json": "-> ../dotfiles/claude.json", "dotfiles/claude.json": "{}\n"}
	tree.Write(t, dir)
	if _, _, err := claude().InstallForUser(t.Context(), PortableProgram); err != nil || !strings.Contains(gittest.Read(t, dir)["dotfiles/claude.json"], "hook run") {
		t.Errorf("the link's target has no hooks: %v", err)
	}
	if _, _, err := claude().UninstallForUser(t.Context()); err != nil {
		t.Error(err)
	}
	tree.Check(t, dir)
}

func TestAProjectsHooksAreOutOfGitsSight(t *testing.T) {
	const mine = byteOrderMark + "# mine\r\n/.codex/hooks.json\r\nno newline"
	dir, side := gittest.Repo(t, gittest.Tree{"a": "1"}), filepath.Join(t.TempDir(), "side")
	gittest.Git(t, dir, "worktree", "add", "--detach", side)
	gittest.Tree{".git/info/exclude": mine}.Write(t, dir)
	for _, h := range Hosts() {
		for _, root := range []string{dir, side, dir} {
			must(h.Install(t.Context(), root, PortableProgram))(t)
		}
		must(h.Uninstall(t.Context(), side))(t)
	}
	if seen := gittest.Git(t, dir, "status", "--porcelain"); seen != "" {
		t.Errorf("git sees %s", seen)
	}
	gittest.Git(t, dir, "stash", "-u")
	for _, h := range Hosts() {
		if !must(h.Uninstall(t.Context(), dir))(t) {
			t.Errorf("the stash took the hooks of %s", h.Name)
		}
	}
	gittest.Tree{"exclude": mine}.Check(t, filepath.Join(dir, ".git", "info"))
	gittest.Tree{"a": "1"}.Check(t, dir)
}
