package repo_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/repo"
)

func (f *fixture) land(scope ...fsguard.Address) (*repo.Landed, error) {
	return f.Land(f.ctx, repo.LandRequest{Message: "Subject\r\n\r\nBody.", Scope: scope})
}

func (f *fixture) commitLFS() {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		f.Skip("git-lfs is not installed")
	}
	f.write(tree{".gitattributes": "*.bin filter=lfs -text\n", "x.bin": "large"})
	f.run("lfs install --local", "add -A", "commit -qm lfs")
}

const wide = "\xff\xfea\x00\r\x00\n\x00=\xd8\x00\xde"

// commitEncoded commits a file that is too old for git to doubt its stat data.
func (f *fixture) commitEncoded(encoding, content string) {
	f.write(tree{".gitattributes": "wide working-tree-encoding=" + encoding + "\n", "wide": content})
	ok(f, os.Chtimes(f.path("wide"), time.Time{}, time.Unix(1e9, 0)))
	f.run("add wide .gitattributes", "commit -qm encoded")
}

func (f *fixture) addSubmodule(settings string) {
	f.write(tree{"sub/s": "1", ".gitmodules": "[submodule \"s\"]\npath=sub\nurl=./sub\n" + settings})
	f.run("init -q sub", "-C sub add s", "-C sub commit -qm sub", "add -f sub .gitmodules")
}

func TestLandIsGitAddAndCommit(t *testing.T) {
	gittest.NeedUnix(t, "Unix permissions")
	for name, c := range map[string]struct {
		scope  paths
		change func(*fixture)
	}{
		"edits, deletions, modes and links": {nil, func(f *fixture) {
			f.write(tree{"a": "2", "new/n": "1", "link": "-> a", ".env": "-> a", "empty/": "", "node_modules/x": "1", "x.o": "1", "big": strings.Repeat("x", 2<<20)})
			f.remove("d/b")
			f.git("config", "sprawl.maxFileSize", "1k")
			ok(f, os.Chmod(f.path("d/c"), 0o755))
		}},
		"a scope beside staged and unstaged work": {paths{"d", "n[1]"}, func(f *fixture) {
			f.write(tree{"staged": "1", "intended": "1"})
			f.run("add staged", "add -N intended")
			f.write(tree{"a": "2", "d/b": "2", "n[1]": "1", "n1": "1", "staged": "2"})
		}},
		"files and folders swapped": {nil, func(f *fixture) {
			f.remove("a")
			f.remove("d")
			f.write(tree{"a/x": "1", "d": "1"})
		}},
		"a scope through what was a file": {paths{"a/x"}, func(f *fixture) {
			f.remove("a")
			f.write(tree{"a/x": "1", "a/y": "1"})
		}},
		"swapped for something ignored": {nil, func(f *fixture) {
			f.remove("a")
			f.remove("d")
			f.write(tree{"a/x": "1", "d": "1", ".gitignore": "a\nd\n"})
		}},
		"a tracked file that is ignored": {nil, func(f *fixture) { f.write(tree{".gitignore": "d\n", "d/b": "2", "d/new": "1"}) }},
		"autocrlf": {nil, func(f *fixture) {
			f.git("config", "core.autocrlf", "input")
			f.write(tree{"a": "a\r\nb\r\n", "binary": "\x00\r\n", "dos": "was\r\nand is\r\n"})
		}},
		"text attributes": {nil, func(f *fixture) {
			f.write(tree{"d/.gitattributes": "b text\nc -text\nn eol=crlf\n", "d/b": "b\r\n", "d/c": "c\r\n", "d/n": "n\r\n"})
			f.checkpoint()
		}},
		"no file modes": {nil, func(f *fixture) {
			f.run("config core.filemode false", "update-index --chmod=+x a")
			f.write(tree{"a": "2"})
			ok(f, os.Chmod(f.path("d/b"), 0o755))
		}},
		"gitlinks": {nil, func(f *fixture) {
			f.run("update-index --add --cacheinfo 160000," + strings.Repeat("a", 40) + ",absent")
			f.write(tree{"absent/": "", "inner/x": "1"})
			f.run("init -q inner", "-C inner add x", "-C inner commit -qm inner")
			f.write(tree{"inner/x": token(1), "inner/y": "dirty"})
		}},
		"an LFS file that is as it was": {nil, func(f *fixture) {
			f.commitLFS()
			f.write(tree{"x.bin": "large", "a": "2"})
		}},
		"a UTF-16 file that is as it was": {nil, func(f *fixture) {
			f.commitEncoded("UTF-16 text", wide)
			f.write(tree{"wide": wide, "a": "2"})
		}},
		"assume-unchanged": {nil, func(f *fixture) {
			f.git("update-index", "--assume-unchanged", "a")
			f.write(tree{"a": "2", "d/b": "2"})
		}},
		"a sparse checkout": {nil, func(f *fixture) {
			f.run("sparse-checkout set other")
			f.write(tree{"a": "2"})
		}},
		"a split index of version 4": {nil, func(f *fixture) {
			f.run("update-index --index-version 4 --split-index")
			f.write(tree{"a": "2"})
		}},
		"an ignored worktree": {nil, func(f *fixture) {
			f.write(tree{".gitignore": "inner\n"})
			f.run("worktree add -q --detach inner")
		}},
		"a detached HEAD": {nil, func(f *fixture) {
			f.run("checkout -q --detach")
			f.write(tree{"a": "2"})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"a": "1", "d/b": "1", "d/c": "1", "dos": "was\r\n", ".gitignore": "*.o\n"})
			c.change(f)
			twin := &fixture{T: t, dir: t.TempDir()}
			ok(t, os.CopyFS(twin.dir, os.DirFS(f.dir)))
			add := []string{"--literal-pathspecs", "add", "-A", "--"}
			for _, path := range c.scope {
				add = append(add, string(path))
			}
			twin.git(add...)
			twin.git("commit", "-qm", "Subject")

			landed, err := f.land(c.scope...)
			ok(t, err)
			equal(t, f.git("rev-parse", "HEAD", "HEAD^{tree}"), landed.ID+"\n"+landed.Tree)
			for _, question := range []string{
				"ls-tree -r HEAD", "ls-files -sv", "status --porcelain --branch", "log -1 --format=%P%s", "reflog --format=%gs", "reflog main --format=%gs",
			} {
				equal(t, f.git(strings.Fields(question)...), twin.git(strings.Fields(question)...))
			}
			equal(t, len(landed.Files), strings.Count(f.git("diff-tree", "-r", "HEAD^", "HEAD"), "\t"))
		})
	}
}

func TestLandRefusesWithNothingChanged(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*fixture)
		code   errs.Code
		cause  string
	}{
		"no change":  {func(f *fixture) { f.write(tree{"a": "1"}) }, errs.Precondition, "nothing to land"},
		"a secret":   {func(f *fixture) { f.write(tree{"key": token(1)}) }, errs.Secret, "key:0+40"},
		"a withheld": {func(f *fixture) { f.write(tree{".env": "A=1"}); f.checkpoint() }, errs.Secret, ".env"},
		"a staged secret": {func(f *fixture) {
			f.write(tree{"key": token(1)})
			f.run("add key")
		}, errs.Secret, "key:0+40"},
		"a secret that only a checkpoint holds": {func(f *fixture) {
			f.write(tree{"key": token(1)})
			f.run("add key", "commit -qm oops")
			f.checkpoint()
			f.run("reset -q HEAD~")
			f.write(tree{"key": token(1) + "\nedited\n"})
		}, errs.Secret, "key:0+40"},
		"a changed LFS file":         {func(f *fixture) { f.commitLFS(); f.write(tree{"x.bin": "other"}) }, errs.Unsupported, "x.bin"},
		"an encrypted file":          {func(f *fixture) { f.write(tree{".gitattributes": "a filter=git-crypt\n"}) }, errs.Unsupported, `"a"`},
		"a sparse index":             {func(f *fixture) { f.run("sparse-checkout set --sparse-index other") }, errs.Unsupported, "sparse index"},
		"an empty nested repository": {func(f *fixture) { f.run("init -q inner") }, errs.Precondition, "inner"},
		"a name git refuses":         {func(f *fixture) { f.write(tree{"git~1": "1"}) }, errs.IO, "git~1"},
		"signing":                    {func(f *fixture) { f.run("config commit.gpgSign true") }, errs.Unsupported, "git commit"},
		"no name":                    {func(f *fixture) { f.git("config", "user.name", "") }, errs.Precondition, "git commit"},
		"a tab in a name":            {func(f *fixture) { f.git("config", "user.name", "A\tB") }, errs.Unsupported, "git commit"},
		"another user's home":        {func(f *fixture) { f.run("config core.attributesFile ~root/absent") }, errs.Unsupported, "git commit"},
		"a changed UTF-16 file":      {func(f *fixture) { f.commitEncoded("UTF-16", wide); f.write(tree{"wide": wide + "b\x00"}) }, errs.Unsupported, "git commit"},
		"an inner worktree":          {func(f *fixture) { f.run("worktree add -q --detach inner") }, errs.Unsupported, "inner"},
		"a file that two repositories rule": {func(f *fixture) {
			f.run("init -q d")
			f.write(tree{".gitignore": "*.o\n", "d/x.o": "1"})
		}, errs.Unsupported, "d/x.o"},
		"attributes that go": {func(f *fixture) {
			f.write(tree{".gitattributes": "* text\n"})
			f.run("add .gitattributes")
			f.remove(".gitattributes")
		}, errs.Unsupported, ".gitattributes"},
		"a moved submodule that is ignored": {func(f *fixture) {
			f.addSubmodule("ignore=all\n")
			f.run("-C sub commit -qm moved --allow-empty")
		}, errs.Unsupported, "ignore=all"},
		"a squash with work put aside": {func(f *fixture) {
			f.run("checkout -qb other", "rm -q d/b", "commit -qm other", "checkout -q main", "commit -qm main --allow-empty",
				"merge -q --squash --autostash other")
		}, errs.Precondition, "squash"},
		"a merge": {func(f *fixture) {
			f.run("checkout -qb other", "commit -qm other --allow-empty", "checkout -q main", "merge -q --no-ff --no-commit other")
		}, errs.Precondition, "merge"},
		"a rebase":   {func(f *fixture) { f.write(tree{".git/rebase-merge/": ""}) }, errs.Precondition, "rebase"},
		"index.lock": {func(f *fixture) { f.write(tree{".git/index.lock": "git's"}) }, errs.Busy, "index.lock"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"a": "1", "d/b": "1"})
			f.write(tree{"a": "2"})
			c.change(f)
			before := f.owners()
			refused(t, failure(f.land()), c.code, c.cause)
			equal(t, f.owners(), before)
		})
	}
}

func TestLandTrustsACtimeOnlyWhereGitDoes(t *testing.T) {
	gittest.NeedUnix(t, "a ctime in the index")
	for _, setting := range []string{"core.trustctime false", "core.checkStat minimal"} {
		t.Run(setting, func(t *testing.T) {
			f := start(t, tree{"a": "1"})
			f.commitEncoded("ISO-8859-1", "\xe9")
			f.write(tree{"a": "2"})
			time.Sleep(2 * fsguard.Tick)
			ok(t, os.Chmod(f.path("wide"), 0o600))
			refused(t, failure(f.land()), errs.Unsupported, "git commit")
			f.run("config " + setting)
			landed, err := f.land()
			ok(t, err)
			equal(t, landed.Files, paths{"a"})
		})
	}
}

func TestLandRefusesANamedPathThatIsIgnoredOrInASubmodule(t *testing.T) {
	f := start(t, tree{"a": "1", ".gitignore": "out\n"})
	f.addSubmodule("")
	f.write(tree{"a": "2", "out/x": "1", "sub/s": "2"})
	for _, path := range (paths{"out", "out/x", "sub/s"}) {
		refused(t, failure(f.land("a", path)), errs.Precondition, "git commit")
	}
}

func TestLandRefusesWhereTheEnvironmentSendsGitElsewhere(t *testing.T) {
	f := open(t.Context(), t, gittest.Repo(t, tree{"a": "1"}), repo.Options{})
	f.write(tree{"a": "2"})
	for name, here := range map[string]string{
		"GIT_DIR": ".git", "GIT_COMMON_DIR": f.path(".git"), "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": ".git/index", "GIT_OBJECT_DIRECTORY": ".git/objects",
	} {
		t.Setenv(name, t.TempDir())
		refused(t, failure(f.land()), errs.Unsupported, name)
		t.Setenv(name, here)
	}
	ok(t, failure(f.land()))
}

func TestLandEndsASquashAsGitDoes(t *testing.T) {
	for _, command := range []string{"merge -q --squash other", "cherry-pick -n other"} {
		f := open(t.Context(), t, gittest.Repo(t, tree{"a": "1", "b": "1"}), repo.Options{})
		f.run("checkout -qb other", "rm -q b", "commit -qm other", "checkout -q main", "bisect start")
		gittest.Git(t, f.dir, "update-ref", "refs/heads/other", gittest.Git(t, f.dir, "commit-tree", "-p", "main", "-m", "revert is no command here", "other^{tree}"))
		f.run(command)
		ok(t, failure(f.land()))
		_, err := gittest.Try(t, f.dir, "commit", "--allow-empty", "--no-edit")
		if err == nil {
			t.Errorf("git took the message of `git %s` for the next commit", command)
		}
		f.run("bisect log")
	}
}

func TestLandKeepsTheTrailersOfAMessage(t *testing.T) {
	f := start(t, tree{"a": "1"})
	for message, trailers := range map[string]string{
		"fix: no trailer":                                 "",
		"Subject\n\nNote: this\nis prose":                 "",
		"Subject\n\nBody\n\nCo-authored-by: A\n B\nCc: C": "Co-authored-by: A\n B\nCc: C\n",
		"Subject\n\n[amended]\nSigned-off-by: A\n":        "Signed-off-by: A\n",
	} {
		f.write(tree{"a": message})
		ok(t, failure(f.Land(f.ctx, repo.LandRequest{Message: message})))
		equal(t, strings.TrimSpace(f.git("log", "-1", "--format=%(trailers:only)")), trailers+"Sprawling-Run: main\nSprawling-Actor: sprawl")
	}
}

func TestLandSignsAsTheOwnerAndKeepsTheMessage(t *testing.T) {
	f := start(t, tree{"a": "1"})
	f.run("config user.name Somebody", "config user.email somebody@example.com")
	dir := t.TempDir() + "/linked"
	f.git("worktree", "add", "-q", dir)
	linked := open(f.ctx, t, dir, repo.Options{})
	linked.write(tree{"a": "2"})
	refused(t, failure(linked.Land(f.ctx, repo.LandRequest{Message: " \n"})), errs.Invalid, "message")
	landed, err := linked.land()
	ok(t, err)
	equal(t, landed.Branch, "refs/heads/linked")
	equal(t, f.git("log", "-1", "--format=%an %ce%n%B", "linked"),
		"Somebody somebody@example.com\nSubject\n\nBody.\n\nSprawling-Run: main\nSprawling-Actor: sprawl\n")
	equal(t, f.git("status", "--porcelain")+linked.git("status", "--porcelain"), "")
	gittest.Fsck(t, dir)
}
