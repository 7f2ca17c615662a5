package owner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

// state is a folder that goes by the worktree's id.
func state(c *Checkout) *fsguard.Store { return c.Common.Sub("state/of-" + c.StateID()) }

func TestStateFollowsAWorktreeThroughMovesAndDiesWithItsName(t *testing.T) {
	top := folder(t)
	at := func(name string) string { return filepath.Join(top, name) }
	git(t, top, "init", "-q", "main")
	git(t, at("main"), "commit", "-qm", "first", "--allow-empty")
	git(t, at("main"), "worktree", "add", "-q", "--detach", at("w"))
	for _, name := range []string{"main", "w"} {
		check(t, state(must(Open(t.Context(), at(name)))).WriteFile("mark", []byte(name), 0o666))
	}
	mark := func(name string) string {
		data, _ := state(must(Open(readOnly(t), at(name)))).ReadFile("mark")
		return string(data)
	}

	git(t, at("main"), "worktree", "move", at("w"), at("moved"))
	same(t, "after git worktree move", mark("moved"), "w")
	check(t, os.Rename(at("moved"), at("renamed")))
	same(t, "after a rename", mark("renamed"), "w")
	check(t, os.Rename(at("main"), at("home")))
	same(t, "the main one after a rename", mark("home"), "main")
	git(t, at("home"), "worktree", "repair", at("renamed"))
	same(t, "after a repair", mark("renamed"), "w")

	d := opened(t, at("renamed"))
	check(t, d.KeepState())
	check(t, os.Chtimes(d.Git.Path("commondir"), time.Unix(1, 0), time.Unix(1, 0)))
	same(t, "after losing file times", mark("renamed"), "w")

	git(t, at("home"), "worktree", "remove", at("renamed"))
	git(t, at("home"), "worktree", "add", "-q", "--detach", at("w"))
	same(t, "a new worktree of the old name", mark("w"), "")
}

func TestARenamedSubmoduleStillOpens(t *testing.T) {
	origin, _, id := history(t)
	super := folder(t)
	git(t, super, "init", "-q")
	git(t, super, "submodule", "-q", "add", origin, "old")
	before := state(opened(t, filepath.Join(super, "old"))).Root()
	check(t, os.Rename(filepath.Join(super, "old"), filepath.Join(super, "new")))
	d := opened(t, filepath.Join(super, "new"))
	same(t, "state", state(d).Root(), before)
	same(t, "HEAD", must(d.Head()).Commit, id)
}

// sameWorktrees checks Worktrees against git.
func sameWorktrees(t *testing.T, d *Checkout, count int) {
	t.Helper()
	var got, want []string
	for _, w := range must(d.Worktrees()) {
		got = append(got, filepath.ToSlash(w.Root))
		same(t, "state of "+w.Root, w.StateID, opened(t, w.Root).StateID())
	}
	for line := range strings.SplitSeq(git(t, d.Root(), "worktree", "list", "--porcelain"), "\n") {
		if root, ok := strings.CutPrefix(line, "worktree "); ok {
			want = append(want, root)
		}
	}
	same(t, "worktrees", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	same(t, "count", len(got), count)
}

func TestGitAcceptsOurWorktrees(t *testing.T) {
	inEachFormat(t, func(t *testing.T, history historyMaker) {
		root, first, _ := history(t)
		d, top := opened(t, root), folder(t)
		gittest.Tree{"1/my fork.lock/": "", "2/my fork.lock/": ""}.Write(t, top)
		one, two := filepath.Join(top, "1", "my fork.lock"), filepath.Join(top, "2", "my fork.lock")
		check(t, d.UpdateRef(t.Context(), "refs/heads/one", plumbing.ZeroHash, first, nil))
		added := must(d.AddWorktree(t.Context(), one, "refs/heads/one"))
		must(added.AddWorktree(t.Context(), two, "two"))
		sameWorktrees(t, d, 3)
		sameWorktrees(t, added, 3)

		git(t, one, "reset", "-q", "--hard")
		git(t, one, "update-ref", "refs/bisect/mine", "HEAD")
		git(t, root, "update-ref", "refs/bisect/theirs", "HEAD")
		sameRefs(t, added, "")
		git(t, root, "gc", "-q")
		same(t, "branch", git(t, one, "status", "-sb"), "## one")
		same(t, "repeated", must(d.AddWorktree(t.Context(), one, "one")).StateID(), added.StateID())

		check(t, d.RemoveWorktree(one))
		check(t, d.RemoveWorktree(one))
		check(t, d.RemoveWorktree(root))
		same(t, "the files", gittest.Read(t, one), gittest.Read(t, root))
		same(t, ".git is left", exists(filepath.Join(one, ".git")), false)
		git(t, root, "worktree", "remove", "--force", two)
		sameWorktrees(t, d, 1)
	})
}

func TestAddWorktreeTakesOverNothing(t *testing.T) {
	root, _, _ := history(t)
	d, top := opened(t, root), folder(t)
	gittest.Tree{"full/file": "mine", "foreign/.git": "gitdir: /elsewhere/worktrees/x\n"}.Write(t, top)
	for _, name := range []string{"taken", "deleted"} {
		git(t, root, "worktree", "add", "-q", filepath.Join(top, name))
	}
	check(t, os.RemoveAll(filepath.Join(top, "deleted")))
	gittest.Tree{"deleted/": ""}.Write(t, top)
	for _, name := range []string{"full", "foreign", "taken", "deleted"} {
		ctx := readOnly(t)
		_, err := must(Open(ctx, root)).AddWorktree(ctx, filepath.Join(top, name), "deleted")
		wantCode(t, err, errs.Conflict)
	}
	check(t, d.RemoveWorktree(filepath.Join(top, "foreign")))
	same(t, "another repository's .git is left", exists(filepath.Join(top, "foreign", ".git")), true)
}
