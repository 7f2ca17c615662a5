package owner

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// gitOrSkip runs a command that an older git lacks.
func gitOrSkip(t *testing.T, dir string, args ...string) {
	t.Helper()
	if _, err := gittest.Try(t, dir, args...); err != nil {
		t.Skip("this git is too old:", args)
	}
}

func TestEveryLayoutIsReadAndWrittenWhereGitLooks(t *testing.T) {
	type layout func(t *testing.T, origin, spare string) (root string)
	inPlace := func(commands ...string) layout {
		return func(t *testing.T, origin, _ string) string {
			for _, command := range commands {
				git(t, origin, strings.Fields(command)...)
			}
			return origin
		}
	}
	clone := func(flags ...string) layout {
		return func(t *testing.T, origin, spare string) string {
			git(t, origin, "config", "uploadpack.allowFilter", "true")
			git(t, spare, append([]string{"clone", "-q", "file://" + filepath.ToSlash(origin), "c"}, flags...)...)
			return filepath.Join(spare, "c")
		}
	}
	worktree := func(flags ...string) layout {
		return func(t *testing.T, origin, spare string) string {
			gitOrSkip(t, origin, append([]string{"worktree", "add", "-q", filepath.Join(spare, "w")}, flags...)...)
			return filepath.Join(spare, "w")
		}
	}
	for name, build := range map[string]layout{
		"plain":             inPlace(),
		"detached":          inPlace("checkout -q --detach"),
		"packed":            inPlace("tag -am note v1", "pack-refs --all", "gc -q", "maintenance run --task=loose-objects --task=commit-graph"),
		"branch git allows": inPlace("update-ref refs/heads/-odd/@ HEAD", "symbolic-ref HEAD refs/heads/-odd/@"),
		"shallow":           clone("--depth=1"),
		"blobless":          clone("--filter=blob:none"),
		"sparse":            clone("--sparse"),
		"separate git dir":  clone("--separate-git-dir=elsewhere"),
		"worktree":          worktree(),
		"relative worktree": worktree("--relative-paths"),
		"detached worktree": worktree("--detach"),
		"shared": func(t *testing.T, origin, spare string) string {
			git(t, spare, "clone", "-q", "--shared", origin, "c")
			return filepath.Join(spare, "c")
		},
		"worktree of a bare repository": func(t *testing.T, origin, spare string) string {
			git(t, spare, "clone", "-q", "--bare", origin, "bare")
			return worktree()(t, filepath.Join(spare, "bare"), spare)
		},
		"submodule": func(t *testing.T, origin, spare string) string {
			git(t, spare, "init", "-q")
			git(t, spare, "submodule", "-q", "add", origin, "deep/sub")
			return filepath.Join(spare, "deep", "sub")
		},
		"linked .git": func(t *testing.T, origin, spare string) string {
			needUnix(t)
			check(t, os.Rename(filepath.Join(origin, ".git"), filepath.Join(spare, "real")))
			check(t, os.Symlink(filepath.Join(spare, "real"), filepath.Join(origin, ".git")))
			return origin
		},
		"linked HEAD": func(t *testing.T, origin, _ string) string {
			needUnix(t)
			gittest.Tree{".git/HEAD": "-> refs/heads/main"}.Write(t, origin)
			git(t, origin, "pack-refs", "--all")
			return origin
		},
		"CRLF in the .git file": func(t *testing.T, origin, spare string) string {
			gittest.Tree{".git": "gitdir: " + filepath.Join(origin, ".git") + "\r\n"}.Write(t, spare)
			return spare
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spare := folder(t)
			origin, _, _ := history(t)
			root := build(t, origin, spare)
			gittest.Tree{"some/where/": ""}.Write(t, root)
			d, err := Find(t.Context(), filepath.Join(root, "some", "where"))
			check(t, err)
			paths := git(t, root, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
			same(t, "folders", filepath.ToSlash(d.Root()+"\n"+d.Git.Root()+"\n"+d.Common.Root()), paths)

			branch, _ := gittest.Try(t, root, "symbolic-ref", "-q", "HEAD")
			head := Head{Branch: branch, Commit: revision(t, root, "HEAD")}
			same(t, "HEAD", must(d.Head()), head)
			sameRefs(t, d, "refs/")
			sameIndex(t, d)
			if name == "shallow" {
				same(t, "boundary", must(d.Shallow()), []plumbing.Hash{head.Commit})
			}

			next := plumbing.NewHash(git(t, root, "commit-tree", "-m", "next", "-p", "HEAD", "HEAD^{tree}"))
			check(t, d.UpdateRef(t.Context(), "HEAD", head.Commit, next, &Reflog{"A", "a@b", time.Now(), "moved"}))
			check(t, must(d.PreparePin("refs/sprawling/pin", next)).Commit())
			same(t, "what git sees", git(t, root, "rev-parse", "HEAD", "refs/sprawling/pin"), next.String()+"\n"+next.String())
			same(t, "the reflog", git(t, root, "reflog", "-1", "--format=%gs"), "moved")
			gittest.Fsck(t, root)
		})
	}
}

func TestARepositoryThatWillNotOpenIsNeverPassedOverOrReplaced(t *testing.T) {
	needUnix(t)
	withConfig := func(config string) gittest.Tree {
		return gittest.Tree{".git/HEAD": "ref: refs/heads/main\n", ".git/objects/": "", ".git/refs/": "", ".git/config": config}
	}
	const v1 = "[core]\nrepositoryformatversion=1\n[extensions]\n"
	outer := gittest.Repo(t, nil)
	for name, c := range map[string]struct {
		files gittest.Tree
		code  errs.Code
	}{
		"empty file":        {gittest.Tree{".git": ""}, errs.Corrupt},
		"dangling file":     {gittest.Tree{".git": "gitdir: gone\n"}, errs.Corrupt},
		"dangling link":     {gittest.Tree{".git": "-> gone"}, errs.Corrupt},
		"no objects":        {gittest.Tree{".git/HEAD": "ref: refs/heads/main\n", ".git/refs/": ""}, errs.Corrupt},
		"lost commondir":    {gittest.Tree{".git/HEAD": "ref: refs/heads/main\n", ".git/commondir": "gone\n"}, errs.Corrupt},
		"bad config":        {withConfig("[core\n"), errs.Corrupt},
		"UTF-16 config":     {withConfig("\xff\xfe[\x00c\x00]\x00"), errs.Corrupt},
		"circular include":  {withConfig("[include]\npath=config\n"), errs.Corrupt},
		"bad setting":       {withConfig("[core]\nautocrlf=maybe\n"), errs.Invalid},
		"an unknown hash":   {withConfig(v1 + "objectFormat=blake3\n"), errs.Unsupported},
		"two hashes":        {withConfig(v1 + "compatObjectFormat=sha256\n"), errs.Unsupported},
		"refs elsewhere":    {withConfig(v1 + "refStorage=reftable:///refs\n"), errs.Unsupported},
		"bare reftable":     {gittest.Tree{"HEAD": stubHead + "\n", "objects/": "", "refs/": ""}, errs.Unsupported},
		"unknown extension": {withConfig(v1 + "future=true\n"), errs.Unsupported},
		"version 2":         {withConfig("[core]\nrepositoryformatversion=2\n"), errs.Unsupported},
		"core.bare":         {withConfig("[core]\nbare\n"), errs.Unsupported},
		"another work tree": {withConfig("[core]\nworktree=../..\n"), errs.Unsupported},
		"bare":              {gittest.Tree{"HEAD": "ref: refs/heads/main\n", "objects/": "", "refs/": ""}, errs.Unsupported},
	} {
		t.Run(name, func(t *testing.T) {
			root := filepath.Join(outer, name)
			c.files.Write(t, root)
			ctx := readOnly(t)
			_, findErr := Find(ctx, root)
			_, openErr := Open(ctx, root)
			_, initErr := Init(ctx, root)
			for _, err := range []error{findErr, openErr, initErr} {
				wantCode(t, err, c.code)
				if errs.HintOf(err) == "" {
					t.Errorf("%v has no hint", err)
				}
			}
		})
	}
}

func TestFindStopsWhereGitDoes(t *testing.T) {
	root, _, _ := history(t)
	t.Setenv("GIT_DIR", folder(t))
	same(t, "from inside .git", must(Find(t.Context(), filepath.Join(root, ".git", "refs"))).Root(), root)
	check(t, os.Unsetenv("GIT_DIR"))

	_, err := Open(t.Context(), filepath.Join(root, "in"))
	wantCode(t, err, errs.NotFound)
	_, err = Find(t.Context(), filepath.Join(root, "gone"))
	wantCode(t, err, errs.NotFound)
	t.Setenv("GIT_CEILING_DIRECTORIES", root)
	_, err = Find(t.Context(), filepath.Join(root, "in"))
	wantCode(t, err, errs.NotFound)
	same(t, "from the ceiling itself", must(Find(t.Context(), root)).Root(), root)
}

func TestFindDistrustsAnotherUsersRepositoryUntilTold(t *testing.T) {
	root := must(Init(t.Context(), folder(t))).Root()
	if os.Geteuid() != 0 || os.Chown(filepath.Join(root, ".git"), 12345, -1) != nil {
		t.Skip("needs to give a folder away")
	}
	_, err := Find(t.Context(), root)
	wantCode(t, err, errs.Denied)
	home(t, gittest.Tree{".gitconfig": "[safe]\ndirectory=" + root})
	_, err = Find(t.Context(), root)
	check(t, err)
}

func TestRacingInitsMakeOneRepositoryLikeGits(t *testing.T) {
	home(t, gittest.Tree{".gitconfig": "[init]\ndefaultBranch=trunk\n[core]\nautocrlf=true\n"})
	root := folder(t)
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			if _, err := Init(t.Context(), root); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	gittest.Tree{}.Check(t, root)
	same(t, "HEAD", must(opened(t, root).Head()), Head{Branch: "refs/heads/trunk"})
	same(t, "autocrlf", git(t, root, "config", "core.autocrlf"), "false")
	byGit := gittest.Repo(t, nil)
	for _, key := range []string{"core.filemode", "core.symlinks", "core.ignorecase", "core.bare"} {
		same(t, key, git(t, root, "config", "--default=unset", key), git(t, byGit, "config", "--default=unset", key))
	}
	git(t, root, "commit", "-qm", "first", "--allow-empty")
	gittest.Fsck(t, root)
}

func TestAPlainFolderFollowsTheUsersRules(t *testing.T) {
	home(t, gittest.Tree{".config/git/ignore": "*.log\n"})
	d := must(OpenPlain(readOnly(t), folder(t)))
	ignore, _, _, err := baseRules(d)
	check(t, err)
	same(t, "ignored", ignore.Match("a.log", false), true)
	same(t, "index", must(d.Dir().ReadIndex()), gitindex.File{})
}

func TestSharedRepositoriesGetGitsPermissions(t *testing.T) {
	needUnix(t)
	for _, mode := range []string{"umask", "group", "true", "all", "2", "0640", "0600"} {
		root, _, id := history(t)
		git(t, root, "config", "core.sharedRepository", mode)
		git(t, root, "update-ref", "refs/theirs/x", "HEAD")
		check(t, opened(t, root).UpdateRef(t.Context(), "refs/ours/x", plumbing.ZeroHash, id, nil))
		for _, name := range []string{"", "x"} {
			perm := func(dir string) os.FileMode {
				return must(os.Stat(filepath.Join(root, ".git", "refs", dir, name))).Mode().Perm()
			}
			same(t, mode, perm("ours"), perm("theirs"))
		}
	}
}

func TestOperationNamesWhatGitIsInTheMiddleOf(t *testing.T) {
	inEachFormat(t, func(t *testing.T, history historyMaker) {
		root := conflicting(t, history)
		patch := git(t, root, "format-patch", "-1", "side", "-o", t.TempDir())
		for _, command := range [][]string{
			{"merge", "side"}, {"rebase", "side"}, {"rebase", "--apply", "side"},
			{"cherry-pick", "side"}, {"revert", "side"}, {"am", patch},
		} {
			same(t, "at rest", must(opened(t, root).Operation()).Name, "")
			_, _ = gittest.Try(t, root, command...)
			same(t, "operation", must(opened(t, root).Operation()).Name, command[0])
			git(t, root, command[0], "--abort")
		}
	})
}

// conflicting returns a repository whose branch "side" does not merge cleanly.
func conflicting(t *testing.T, history historyMaker) string {
	t.Helper()
	root, _, _ := history(t)
	for _, branch := range []string{"side", "main"} {
		git(t, root, "checkout", "-qB", branch, "main")
		gittest.Tree{"a": branch}.Write(t, root)
		git(t, root, "commit", "-qam", branch)
	}
	return root
}
