package owner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// readOnly returns a context under which any change to the disk fails the test.
func readOnly(t *testing.T) context.Context {
	return fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name != "open" {
			t.Errorf("unexpected %s of %s", op.Name, op.Path)
		}
		return nil
	})
}

// eachFault runs try with change 1, 2, 3... to the disk failing, alone and then
// as a crash, until try makes no change that late.
func eachFault(t *testing.T, try func(ctx context.Context)) {
	t.Helper()
	for _, crash := range []bool{false, true} {
		for n, reached := int64(1), true; reached; n++ {
			fault := faulttest.Fault{At: n, Crash: crash, Counts: faulttest.Changes}
			try(fault.In(t.Context()))
			if reached = fault.Reached(); !reached && n == 1 {
				t.Fatal("nothing was written")
			}
		}
	}
}

func TestAFaultLeavesTheOldOrTheNewAndTheSweepSparesGitsLocks(t *testing.T) {
	template, first, second := history(t)
	git(t, template, "update-ref", "refs/ours/r/both", first.String())
	git(t, template, "pack-refs", "--all")
	git(t, template, "update-ref", "refs/ours/r/both", second.String())
	git(t, template, "update-ref", "refs/ours/r/loose", second.String())
	gits := []string{".git/HEAD.lock", ".git/refs/heads/busy.lock"}
	replaceIndex := func(next gitindex.File) func(context.Context, *Checkout) error {
		return func(ctx context.Context, d *Checkout) error {
			lock, err := d.LockIndex(ctx, 0, next)
			if err != nil {
				return err
			}
			return lock.Commit()
		}
	}
	for name, change := range map[string]func(context.Context, *Checkout) error{
		"update": func(ctx context.Context, d *Checkout) error {
			return d.UpdateRef(ctx, "refs/heads/main", second, first, &Reflog{Message: "back"})
		},
		"create": func(ctx context.Context, d *Checkout) error {
			return d.UpdateRef(ctx, "refs/heads/deep/new", plumbing.ZeroHash, first, nil)
		},
		"pin": func(_ context.Context, d *Checkout) error {
			pin, err := d.PreparePin("refs/sprawling/runs/r/pin", first)
			if err != nil {
				return err
			}
			return pin.Commit()
		},
		"delete":       func(ctx context.Context, d *Checkout) error { return d.DeleteRefs(ctx, []string{"refs/ours/r/both"}) },
		"pack":         func(ctx context.Context, d *Checkout) error { return d.PackRefs(ctx, "refs/ours/") },
		"index":        replaceIndex(must(new(gitindex.Draft).Encode())),
		"remove index": replaceIndex(gitindex.File{}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fresh := func() string {
				root := folder(t)
				check(t, os.CopyFS(root, os.DirFS(template)))
				gittest.Tree{gits[0]: "", gits[1]: first.String() + "\n"}.Write(t, root)
				return root
			}
			state := func(root string) string { return git(t, root, "for-each-ref") + git(t, root, "ls-files") }
			root := fresh()
			before := state(root)
			check(t, change(t.Context(), opened(t, root)))
			after := state(root)

			eachFault(t, func(ctx context.Context) {
				root := fresh()
				err := change(ctx, must(Open(ctx, root)))
				now := state(root)
				if now != after && (err == nil || now != before) {
					t.Fatalf("after %v the repository holds\n%s", err, now)
				}
				d := opened(t, root)
				check(t, d.SweepLocks())
				same(t, fmt.Sprint("leftovers after ", err), leftovers(t, root), gits)
				if now == before {
					check(t, change(t.Context(), d))
					same(t, "a second try", state(root), after)
				}
			})
		})
	}
}

func TestTheSweepTellsOurLocksFromGitsInEveryWorktree(t *testing.T) {
	root, _, _ := history(t)
	linked := filepath.Join(folder(t), "w")
	git(t, root, "worktree", "add", "-q", linked)
	d := opened(t, root)
	raw := must(d.ReadIndex())
	eachFault(t, func(ctx context.Context) {
		// One lock is abandoned. The other was installed, and git now holds a
		// lock of that name with the very same bytes.
		must(opened(t, linked).LockIndex(t.Context(), 0, raw))
		check(t, must(d.LockIndex(t.Context(), 0, raw)).locker.commit(indexName))
		gittest.Tree{".git/index.lock": string(raw.Data)}.Write(t, root)
		_ = must(Open(ctx, root)).SweepLocks()
		check(t, d.SweepLocks())
		same(t, "leftovers", leftovers(t, root), []string{".git/index.lock"})
		check(t, d.Git.Remove("index.lock"))
	})
	sameIndex(t, d)
}

func TestLocksWorkWithoutHardLinks(t *testing.T) {
	inEachFormat(t, func(t *testing.T, history historyMaker) {
		root, first, second := history(t)
		ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
			if op.Name == "link" {
				return errors.ErrUnsupported
			}
			return nil
		})
		check(t, must(Open(ctx, root)).UpdateRef(ctx, "HEAD", second, first, nil))
		same(t, "HEAD", revision(t, root, "HEAD"), first)
		same(t, "leftovers", leftovers(t, root), nil)
	})
}

func TestWithoutHardLinksTheSweepStillTellsOurLocksFromGits(t *testing.T) {
	root, first, second := history(t)
	d, abandoned := opened(t, root), 0
	for n, reached := int64(1), true; reached; n++ {
		crash := faulttest.CrashAt(n)
		ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
			if op.Name == "link" {
				return errors.ErrUnsupported
			}
			return crash.Hook(op)
		})
		_ = must(Open(ctx, root)).UpdateRef(ctx, "refs/heads/main", second, first, nil)
		reached = crash.Reached()
		if exists(root + "/.git/refs/heads/main.lock") {
			abandoned++
		}
		gittest.Tree{".git/refs/heads/gits.lock": first.String() + "\n"}.Write(t, root) // the very same bytes
		check(t, d.SweepLocks())
		same(t, "leftovers", leftovers(t, root), []string{".git/refs/heads/gits.lock"})
		git(t, root, "update-ref", "refs/heads/main", second.String())
	}
	same(t, "a crash left a lock", abandoned > 0, true)
}

func TestARefIsSyncedBeforeItIsLockedAndItsFolderAfter(t *testing.T) {
	root, first, second := history(t)
	check(t, opened(t, root).Common.MakeDirs(draftFolder))
	var ops []string
	ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		ops = append(ops, op.Name)
		return nil
	})
	changes := func() string {
		defer func() { ops = nil }()
		return strings.Join(slices.DeleteFunc(ops, func(op string) bool { return op == "open" }), " ")
	}
	d := must(Open(ctx, root))
	check(t, d.UpdateRef(ctx, "refs/heads/main", second, first, nil))
	same(t, "an update", changes(), "create write sync sync link rename sync remove")
	pin := must(d.PreparePin("refs/tags/pin", first))
	same(t, "preparing a pin", changes(), "create write sync")
	check(t, pin.Commit())
	same(t, "committing it", changes(), "rename sync")
}

func TestInitIsWholeOrAbsent(t *testing.T) {
	t.Parallel()
	eachFault(t, func(ctx context.Context) {
		root := folder(t)
		_, err := Init(ctx, root)
		if exists(filepath.Join(root, ".git")) || err == nil {
			same(t, "git's view", git(t, root, "status", "-sb"), "## No commits yet on main")
		}
		must(Init(t.Context(), root))
		gittest.Tree{}.Check(t, root)
	})
}

func TestAHalfMadeWorktreeCanBeFinishedOrRemoved(t *testing.T) {
	inEachFormat(t, func(t *testing.T, history historyMaker) {
		t.Parallel()
		root, _, _ := history(t)
		git(t, root, "branch", "fork")
		d := opened(t, root)
		for _, finish := range []bool{true, false} {
			eachFault(t, func(ctx context.Context) {
				fork := folder(t)
				_, _ = must(Open(ctx, root)).AddWorktree(ctx, fork, "fork")
				check(t, d.SweepLocks())
				if finish {
					must(d.AddWorktree(t.Context(), fork, "fork"))
					same(t, "branch", git(t, fork, "branch", "--show-current"), "fork")
				}
				check(t, d.RemoveWorktree(fork))
				same(t, "what is left in the folder", len(must(os.ReadDir(fork))), 0)
				same(t, "worktrees left", len(must(d.Common.Names(worktreesFolder))), 0)
				same(t, "leftovers", leftovers(t, root), nil)
			})
		}
	})
}
