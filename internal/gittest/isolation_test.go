package gittest_test

import (
	"flag"
	"go/build"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/sandbox"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryPackageRunsItsTestsInTheSandbox(t *testing.T) {
	const module = "../.."
	must(t, filepath.WalkDir(module, func(dir string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() {
			return err
		}
		if dir != module && (d.Name()[0] == '.' || d.Name() == "testdata" || d.Name() == "node_modules") {
			return filepath.SkipDir
		}
		// A TestMain behind a build constraint leaves the other builds open.
		for _, system := range []string{"linux", "darwin", "windows"} {
			for _, tags := range [][]string{nil, {"torture"}} {
				target := build.Default
				target.GOOS, target.BuildTags = system, tags
				pkg, _ := target.ImportDir(dir, 0) // an error leaves it without files
				var source []byte
				for _, name := range slices.Concat(pkg.TestGoFiles, pkg.XTestGoFiles) {
					text, err := os.ReadFile(filepath.Join(dir, name))
					must(t, err)
					if strings.Contains(string(text), "\nfunc TestMain(") || source == nil {
						source = text
					}
				}
				_, body, _ := strings.Cut(string(source), "\nfunc TestMain(")
				if source != nil && !strings.Contains(body, "gittest.Main(") {
					t.Errorf("%s, on %s with tags %v, has no TestMain that calls gittest.Main", dir, system, tags)
				}
			}
		}
		return nil
	}))
}

var userFolder = flag.String("user", "", "the folder that a test started by another must stay out of")

func TestNoVariableLeadsATestToTheUsersFiles(t *testing.T) {
	if *userFolder != "" {
		useEverything(t, *userFolder)
		return
	}
	user := gittest.Repo(t, gittest.Tree{
		".gitconfig": "[user]\nsigningKey = theirs\n", "git/config": "[user]\nsigningKey = theirs\n", "git/ignore": "*\n",
		"tmp/": "",
	})
	in := func(name string) string { return filepath.Join(user, name) }
	env := []string{
		"GIT_CONFIG_GLOBAL=" + in(".gitconfig"), "GIT_CONFIG_SYSTEM=" + in(".gitconfig"), "GIT_CONFIG=" + in(".gitconfig"),
		"GIT_CONFIG_NOSYSTEM=0", "GIT_CONFIG_PARAMETERS='user.signingKey=theirs'",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=user.signingKey", "GIT_CONFIG_VALUE_0=theirs",
		"GIT_DIR=" + in(".git"), "GIT_INDEX_FILE=" + in(".git/index"), "GIT_OBJECT_DIRECTORY=" + in(".git/objects"),
		"GIT_TRACE=" + in("trace"), "GIT_CEILING_DIRECTORIES=",
	}
	for name := range strings.FieldsSeq(`HOME USERPROFILE AppData LocalAppData XDG_CONFIG_HOME XDG_STATE_HOME XDG_CACHE_HOME
		XDG_RUNTIME_DIR SPRAWL_HOME GIT_WORK_TREE CLAUDE_PROJECT_DIR CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME NOT_YET_INVENTED`) {
		env = append(env, name+"="+user)
	}
	for _, name := range []string{"TMPDIR", "TMP", "TEMP", "GOTMPDIR"} {
		env = append(env, name+"="+in("tmp"))
	}
	files, repository := gittest.Read(t, user), gittest.Read(t, in(".git"))

	self, err := os.Executable()
	must(t, err)
	child := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$", "-user="+user)
	child.Env = append(os.Environ(), env...)
	out, err := child.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("%v\n%s", err, out)
	}
	files.Check(t, user)
	repository.Check(t, in(".git"))
}

// useEverything reads and writes wherever git, sprawl and Go keep a user's things.
func useEverything(t *testing.T, user string) {
	for _, entry := range os.Environ() {
		_, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(value, user) && !strings.HasPrefix(value, os.TempDir()) {
			t.Errorf("%s leads to the user's files", entry)
		}
	}
	for _, find := range []func() (string, error){os.UserHomeDir, os.UserConfigDir, os.UserCacheDir} {
		folder, err := find()
		must(t, err)
		gittest.Tree{"sprawl/key": "ours"}.Write(t, folder)
	}

	plain := t.TempDir()
	gittest.Tree{"a": "one"}.Write(t, plain)
	gittest.Git(t, plain, "config", "--global", "sprawl.allowHome", "true")
	settings := gittest.Git(t, plain, "config", "--list")
	if strings.Contains(settings, "theirs") {
		t.Errorf("git reads the user's settings:\n%s", settings)
	}
	for _, dir := range []string{plain, gittest.Repo(t, gittest.Tree{"a": "one"})} {
		tl, err := timeline.Open(t.Context(), dir, timeline.Options{})
		must(t, err)
		_, err = tl.Checkpoint(t.Context(), timeline.CheckpointOptions{})
		must(t, err)
		must(t, tl.Close())
	}
	_, err := os.Lstat(filepath.Join(plain, ".git"))
	if asked := os.Getenv(sandbox.StoreVariable) == "git"; asked != (err == nil) {
		t.Errorf("a git store is asked for: %t; and of a .git in the plain folder: %v", asked, err)
	}
}

func TestTheGoCommandKeepsItsCaches(t *testing.T) {
	_, err := exec.LookPath("go")
	if err != nil {
		t.Skip("go is not installed")
	}
	out, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE", "GOMODCACHE").Output()
	must(t, err)
	if strings.Contains(string(out), os.Getenv("HOME")) {
		t.Errorf("the caches are in the sandbox's home, and so empty:\n%s", out)
	}
}
