package owner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestAReftableWriteSurvivesEveryFault(t *testing.T) {
	template, first, second := tableHistory(t)
	git(t, template, "update-ref", "--create-reflog", "refs/ours/old", first.String())
	git(t, template, "worktree", "add", "-qb", "side", "--relative-paths", "linked")
	for name, change := range map[string]func(context.Context, *Checkout) error{
		"update": func(ctx context.Context, d *Checkout) error {
			return d.UpdateRef(ctx, "HEAD", second, first, &Reflog{Message: "back"})
		},
		"a ref of the worktree": func(ctx context.Context, d *Checkout) error {
			return d.UpdateRef(ctx, "refs/bisect/bad", plumbing.ZeroHash, first, nil)
		},
		"pin": func(_ context.Context, d *Checkout) error { return must(d.PreparePin("refs/ours/new", first)).Commit() },
		"pins that replace every table": func(ctx context.Context, d *Checkout) error {
			pins := map[string]plumbing.Hash{}
			for i := range 100 {
				pins[fmt.Sprint("refs/ours/", i)] = first
			}
			return d.PinAll(ctx, pins)
		},
		"delete": func(ctx context.Context, d *Checkout) error { return d.DeleteRefs(ctx, []string{"refs/ours/old"}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fresh := func() (root, linked string) {
				root = folder(t)
				check(t, os.CopyFS(root, os.DirFS(template)))
				return root, filepath.Join(root, "linked")
			}
			state := func(root string) string {
				return git(t, root, "for-each-ref") + git(t, root, "reflog", "list") + git(t, root, "reflog", "side")
			}
			_, linked := fresh()
			before := state(linked)
			check(t, change(t.Context(), opened(t, linked)))
			after := state(linked)

			eachFault(t, func(ctx context.Context) {
				root, linked := fresh()
				err := change(ctx, must(Open(ctx, linked)))
				now := state(linked)
				if now != after && (err == nil || now != before) {
					t.Fatalf("after %v the repository holds\n%s", err, now)
				}
				d := opened(t, linked)
				check(t, opened(t, root).SweepLocks())
				same(t, fmt.Sprint("leftovers after ", err), leftovers(t, root), nil)
				if now == before {
					check(t, change(t.Context(), d))
					same(t, "a second try", state(linked), after)
				}
				git(t, root, "refs", "verify", "--strict")

				// The next write to a stack removes what a dead writer left in it.
				check(t, d.UpdateRef(t.Context(), "refs/next", plumbing.ZeroHash, first, nil))
				listed := strings.Fields(string(must(d.Common.ReadFile(tablesList))))
				same(t, "tables", must(d.Common.Names(tablesFolder)), append(listed, "tables.list"))
			})
		})
	}
}

func TestGitsLockOnTheReftableIsHeededAndSpared(t *testing.T) {
	t.Parallel()
	root, first, second := tableHistory(t)
	d := opened(t, root)
	gittest.Tree{tablesList + lockSuffix: ""}.Write(t, d.Common.Root())
	before := must(d.Common.Names(tablesFolder))
	wantCode(t, d.UpdateRef(t.Context(), "HEAD", second, first, nil), errs.Busy)
	check(t, d.SweepLocks())
	same(t, "the folder", must(d.Common.Names(tablesFolder)), before)
}

func TestAReftableIsSyncedBeforeItIsLockedAndAfterItIsFreed(t *testing.T) {
	root, first, second := tableHistory(t)
	check(t, opened(t, root).Common.MakeDirs(draftFolder))
	var ops []string
	ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name != "open" {
			ops = append(ops, op.Name)
		}
		return nil
	})
	check(t, must(Open(ctx, root)).UpdateRef(ctx, "HEAD", second, first, nil))
	same(t, "an update", strings.Join(slices.Compact(ops), " "), "create sync create write sync create write sync link rename remove sync remove")
}

func TestRootsAreWhatGitKeeps(t *testing.T) {
	inEachFormat(t, func(t *testing.T, history historyMaker) {
		root, _, _ := history(t)
		linked := filepath.Join(folder(t), "w")
		git(t, root, "worktree", "add", "-q", "--detach", linked)
		commit := func(message string) string { return git(t, root, "commit-tree", "-m", message, "HEAD^{tree}") }
		var refs, logged []string
		for _, dir := range []string{root, linked} {
			refs, logged = append(refs, commit("ref of "+dir)), append(logged, commit("note of "+dir), commit("log of "+dir))
			git(t, dir, "update-ref", "refs/bisect/bad", refs[len(refs)-1])
			git(t, dir, "update-ref", "ORIG_HEAD", logged[len(logged)-2])
			git(t, dir, "update-ref", "HEAD", logged[len(logged)-1])
			git(t, dir, "update-ref", "HEAD", refs[0])
		}
		roots := must(opened(t, linked).Roots())
		for _, id := range refs {
			same(t, "a ref is a root", slices.ContainsFunc(roots.Refs, func(r Ref) bool { return r.ID.String() == id }), true)
		}
		for _, id := range logged {
			same(t, "what is logged is a root", slices.Contains(roots.Logged, plumbing.NewHash(id)), true)
		}
	})
}

func TestStashesAreCountedAsGitListsThem(t *testing.T) {
	inEachFormat(t, func(t *testing.T, history historyMaker) {
		root, _, _ := history(t)
		for i, command := range []string{"stash", "stash", "stash", "stash drop stash@{1}", "reflog expire --expire=all refs/stash", "stash clear"} {
			gittest.Tree{"a": fmt.Sprint(i)}.Write(t, root)
			git(t, root, strings.Fields(command)...)
			same(t, "after git "+command, must(opened(t, root).Stashes()), strings.Count(git(t, root, "stash", "list"), "stash@"))
		}
	})
}

func TestEachWorktreeHasItsOwnBranchAndLog(t *testing.T) {
	inEachFormat(t, func(t *testing.T, history historyMaker) {
		root, first, second := history(t)
		linked := filepath.Join(folder(t), "w")
		git(t, root, "worktree", "add", "-qb", "side", linked)
		git(t, root, "config", "includeIf.onbranch:side.path", "side.config")
		git(t, root, "config", "core.logAllRefUpdates", "false") // logs that exist go on
		gittest.Tree{".git/side.config": "[t]\nv=side\n"}.Write(t, root)
		same(t, "included on main", opened(t, root).Config.All("t.v"), nil)
		d := opened(t, linked)
		same(t, "included on side", d.Config.All("t.v"), []string{"side"})

		check(t, d.UpdateRef(t.Context(), "HEAD", second, first, &Reflog{Message: "back"}))
		for _, name := range []string{"HEAD", "side"} {
			same(t, name, git(t, linked, "reflog", "-1", "--format=%gs", name), "back")
		}
		same(t, "the other HEAD", git(t, root, "reflog", "-1", "--format=%gs"), "commit: second")
		git(t, linked, "checkout", "-q", "--detach")
		check(t, d.UpdateRef(t.Context(), "HEAD", first, second, nil))
		same(t, "detached", must(d.Head()), Head{Commit: revision(t, linked, "main")})
		same(t, "the branch", revision(t, root, "side"), first)
	})
}
