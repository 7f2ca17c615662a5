package owner

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

// home gives the test a home folder of its own.
func home(t *testing.T, files gittest.Tree) string {
	t.Helper()
	dir := folder(t)
	files.Write(t, dir)
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CONFIG_HOME", "")
	return dir
}

// listed formats settings as `git config --list -z` does.
func listed(settings []setting) string {
	var out strings.Builder
	for _, s := range settings {
		if out.WriteString(s.key); !s.bare {
			out.WriteString("\n" + s.value)
		}
		out.WriteByte(0)
	}
	return out.String()
}

func TestRandomConfigsParseAsInGit(t *testing.T) {
	t.Parallel()
	dir, accepted := t.TempDir(), 0
	for seed := range uint64(400) {
		r := newDice(seed)
		text := r.saved("[first]\n" + r.some(5, "\n", func() string {
			switch r.IntN(16) {
			case 0:
				return r.pick("[", "[]", "[a b]", `[a "b" ]`, `[a "b`, "1x=1", "a_b=1", "a b", "a # c", "=", `a=\x`, `a="`, "é=1")
			case 1, 2, 3:
				return r.pick("[Core]", "[a.B]", `[a "B c"]`, `[a  "x\"y\\z\q"]`, `[a ""]`, "[a-1]", `[a.b "c.d"]`) + r.pick("", " k=v", " ; c")
			case 4:
				return r.pick("", "# c", "\t; c \\", "Bare", "bare \t")
			}
			return r.pick("", "\t", " ") + r.pick("k", "Key-2") + r.pick("=", " = ", "\t=\t") + r.some(5, "", func() string {
				return r.pick("v", "Word", " ", "  ", `""`, `" q;# "`, `\n`, `\t`, `\b`, `\\`, `\"`, "\\\n", "#c", ";c", "=", "é\xff", "[x]")
			})
		}))
		gittest.Tree{"config": text}.Write(t, dir)
		want, gitErr := gittest.Try(t, dir, "config", "--file=config", "--list", "-z")
		settings, err := parseConfig([]byte(text))
		if (err == nil) != (gitErr == nil) {
			t.Fatalf("seed %d: %q: we say %v, git says %v", seed, text, err, gitErr)
		}
		if err == nil {
			accepted++
			same(t, fmt.Sprintf("seed %d: %q", seed, text), listed(settings), want)
		}
	}
	if accepted < 200 || accepted == 400 {
		t.Errorf("%d of 400 configs were valid, which is no fair mix", accepted)
	}
}

func TestBooleansAndNumbersReadAsInGit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, line := range []string{
		"", "=", "=TRUE", "=yes", "=On", "=off", "=No", "=0", "=-1", "=+7", "=010", "=0x1F", "=2k", "=3M", "=1g",
		"=k", "=1kb", "=1 k", "=1.5m", "=1_000", "=0b1", "=0o7", "=09", "=maybe", "=9007199254740992k",
	} {
		text := "[Sec]\nKey" + line
		gittest.Tree{"config": text}.Write(t, dir)
		c := &Config{must(parseConfig([]byte(text)))}
		agree := func(kind string, value any, err error) {
			want, gitErr := gittest.Try(t, dir, "config", "--file=config", "--type="+kind, "sec.key")
			if gitErr != nil {
				wantCode(t, err, errs.Invalid)
			} else if err != nil || fmt.Sprint(value) != want {
				t.Errorf("%s %q: got %v, %v; git says %s", kind, line, value, err, want)
			}
		}
		b, err := c.Bool("sec.KEY", false)
		agree("bool", b, err)
		n, err := c.Int("SEC.key", 0)
		agree("int", n, err)
	}
}

func TestLayersAndIncludesApplyInGitsOrder(t *testing.T) {
	files := gittest.Tree{
		"system":             "[t]\nv=system\n",
		".config/git/config": "[t]\nv=xdg\n",
		"nested/one":         "\ufeff[t]\r\nv=one\r\n[include]\r\npath=two\r\npath=absent\r\n",
		"nested/two":         "[t]\nv=two\n",
		".gitconfig":         "[t]\nv=before\n[include]\npath=~/nested/one\n[t]\nv=after\n",
	}
	for i, condition := range []string{
		"gitdir:~/Work/", "gitdir:~/work/", "gitdir/i:~/work/", "gitdir:./Work/", "gitdir:Work/", "gitdir:ork/", "gitdir:~/Work",
		"gitdir:repo/.git", "gitdir:~/*/.git", "gitdir:~/**/.git", "gitdir:~/", "gitdir:/", "gitdir:~/Work/repo/.git/",
		"onbranch:topic/", "onbranch:topic", "onbranch:*", "onbranch:topic/*", "onbranch:main", "unknown:x",
		"hasconfig:remote.*.url:https://example.com/**", "hasconfig:remote.*.url:https://example.com/*", "hasconfig:remote.*.url:https://*/team/*",
	} {
		files[".gitconfig"] += fmt.Sprintf("[includeIf %q]\npath=if%d\n", condition, i)
		files[fmt.Sprint("if", i)] = fmt.Sprintf("[t]\nv=%q\n", condition)
	}
	dir := home(t, files)
	root, linked := filepath.Join(dir, "Work", "repo"), filepath.Join(dir, "linked")
	git(t, dir, "init", "-q", "-b", "topic/x", root)
	git(t, root, "commit", "-qm", "first", "--allow-empty")
	git(t, root, "worktree", "add", "-qb", "main", linked)
	git(t, root, "config", "remote.origin.url", "https://example.com/team/repo")
	git(t, root, "config", "t.v", "local")
	git(t, root, "config", "extensions.worktreeConfig", "true")
	git(t, linked, "config", "--worktree", "t.v", "worktree")
	for key, value := range map[string]string{
		"GIT_CONFIG_NOSYSTEM": "0", "GIT_CONFIG_SYSTEM": filepath.Join(dir, "system"),
		"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "T.V", "GIT_CONFIG_VALUE_0": "environment",
	} {
		t.Setenv(key, value)
	}
	agree := func() {
		for _, root := range []string{root, linked} {
			same(t, root, opened(t, root).Config.All("t.v"), strings.Split(git(t, root, "config", "--get-all", "t.v"), "\n"))
		}
	}
	agree()
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(dir, "nested", "one"))
	agree()
}

func TestPathConditionsSeeLinksAndWorkTreesAsGitDoes(t *testing.T) {
	needUnix(t)
	conditions := []string{"gitdir:~/link/", "gitdir:~/real/", "gitdir/i:LINK/", "gitdir:~/real/aside/.git", "gitdir:~/link/linked/", "gitdir:~/elsewhere"}
	files := gittest.Tree{"link": "-> real", "real/repo/sub/": "", "real/aside/.git": "-> ../../elsewhere", "yes": "[t]\nv=yes\n"}
	dir := home(t, files)
	git(t, dir, "init", "-q", "real/repo")
	git(t, dir, "init", "-q", "--separate-git-dir=elsewhere", "unused")
	git(t, dir, "-C", "real/repo", "commit", "-qm", "first", "--allow-empty")
	git(t, dir, "-C", "real/repo", "worktree", "add", "-q", "../linked")
	if git(t, dir, "-C", "real/repo", "-c", "t.v=no", "-c", "includeIf.worktree:/.path=~/yes", "config", "t.v") == "yes" {
		conditions = append(conditions, "worktree:~/real/", "worktree:~/link/", "worktree:linked", "worktree:repo/", "worktree/i:REPO", "worktree:./real/repo")
	}
	config := "[t]\nv=first\n"
	for i, condition := range conditions {
		config += fmt.Sprintf("[includeIf %q]\npath=if%d\n", condition, i)
		files[fmt.Sprint("if", i)] = fmt.Sprintf("[t]\nv=%q\n", condition)
	}
	files[".gitconfig"] = config
	files.Write(t, dir)
	for _, from := range []string{"real/repo", "link/repo", "link/repo/sub", "link/linked", "real/aside"} {
		t.Chdir(filepath.Join(dir, from))
		same(t, from, must(Find(t.Context(), ".")).Config.All("t.v"), strings.Split(git(t, "", "config", "--get-all", "t.v"), "\n"))
	}
}

func TestParametersInTheEnvironmentReadAsInGit(t *testing.T) {
	home(t, nil)
	t.Setenv("GIT_CONFIG_COUNT", "")
	for _, text := range []string{
		`'A.b.C'='v'`, `'a.b=v=w'  'a.c'`, `'a.b'= 'a.c'='' 'a.d='`, `'a.b'='it'\''s'\!'' 'a.x=y.z'='1'`,
		`a.b=v`, `'a.b'=v`, `'a.b=v`, `'a.b=v''a.c'`, `'nosection=v'`, `'a.b'='v'x`,
	} {
		t.Setenv("GIT_CONFIG_PARAMETERS", text)
		git := exec.Command("git", "config", "--list", "-z")
		git.Dir = folder(t)
		want, err := git.Output()
		if errors.Is(err, exec.ErrNotFound) {
			t.Skip("git is not installed")
		}
		got, whole := envConfig()
		same(t, text, whole, err == nil)
		if whole {
			same(t, text, listed(got.settings), string(want))
		}
	}
}
