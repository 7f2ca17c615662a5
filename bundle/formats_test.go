package bundle

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

// TestFormat1 holds this version to a workspace and a bundle that the first one
// wrote. If it fails, mend the code or add a migration: the archive stays.
func TestFormat1(t *testing.T) {
	unixOnly(t)
	top := t.TempDir()
	// Sealed evidence is read-only, and would outlast the test.
	t.Cleanup(func() { must(t, exec.Command("chmod", "-R", "u+w", top).Run()) })
	must(t, exec.Command("tar", "-xpzf", "../testdata/format-1.tar.gz", "--no-same-owner", "-C", top).Run())

	for name, dir := range map[string]string{"workspace": filepath.Join(top, "workspace"), "bundle": restore(t, filepath.Join(top, "bundle"))} {
		t.Run(name, func(t *testing.T) {
			ctx, tl := t.Context(), openTimeline(t, dir).As(timeline.Provenance{Run: "main"})
			_, err := tl.Verify(ctx)
			must(t, err)
			runs, err := tl.Runs(ctx)
			must(t, err)
			same(t, "runs", 2, len(runs))
			status, err := tl.Status(ctx)
			must(t, err)
			same(t, "unsaved changes", 0, len(status.Changes))
			same(t, "guard", "migrate", status.Guards[0].Name)

			if name == "workspace" {
				again := timeline.StepOptions{Kind: timeline.Command, Command: []string{"sh", "-c", "echo edited >a.txt; rm -r docs"}, Key: "k1"}
				step, err := tl.Begin(ctx, again)
				must(t, err)
				same(t, "the step that had the key", "e86d79c8a5dcd542", step.ID)
			}

			want := tree{
				".gitignore": "*.db\n", "a.txt": "edited\n", "empty/": "", "link": "-> a.txt", "new.txt": "new\n",
				"private.txt": "private\n", "run.sh": "#!/bin/sh\n", "staged.txt": "staged\n",
			}
			if name == "workspace" {
				want["app.db"] = "new\n"
			}
			_, err = tl.Redo(ctx, timeline.TravelOptions{})
			must(t, err)
			want.Check(t, dir)

			// The redo is in the index by path, and the rest came before that.
			log, err := tl.Log(ctx, timeline.LogOptions{Paths: []timeline.Address{"new.txt"}})
			must(t, err)
			var touched []string
			for _, step := range log.Steps {
				touched = append(touched, string(step.Kind)+" "+string(step.Touched.First[0].Kind))
			}
			same(t, "steps that touched new.txt", []string{"redo added", "undo deleted", "command added"}, touched)
			same(t, "their prompt", "third", log.Prompts[0].Title)
			same(t, "edits outside them", 0, len(log.Edits))

			for range 2 {
				_, err = tl.Undo(ctx, timeline.TravelOptions{})
				must(t, err)
			}
			delete(want, "new.txt")
			want["a.txt"], want["docs/b.txt"] = "one\n", "two\n"
			want.Check(t, dir)

			// The checkpoint that forget rewrote, by the id it had before.
			must(t, exec.Command("rm", filepath.Join(dir, "private.txt")).Run())
			gittest.Git(t, dir, "reset", "-q")
			// That version passed over such names, so its checkpoints do not show them absent.
			want[".htaccess.staging"] = "mine\n"
			tree{".htaccess.staging": "mine\n"}.Write(t, dir)
			trip, err := tl.Rewind(ctx, "d172b4792fa7", timeline.TravelOptions{FromPresent: true})
			must(t, err)
			want.Check(t, dir)
			same(t, "left out", timeline.Address("oops.txt"), trip.Left[len(trip.Left)-1].Path)
			same(t, "mode", fs.FileMode(0o600), modes(t, dir)["/private.txt"].Perm())
			same(t, "staged", "A  staged.txt\n?? .htaccess.staging", gittest.Git(t, dir, "status", "--porcelain"))
			gittest.Fsck(t, dir)
		})
	}
}

// unpackFormat2 returns the archive's two worktrees, and makes its home and key the test's.
// Whatever names the folder in which it was written is made to name the new one.
func unpackFormat2(t *testing.T) (workspace, side string) {
	t.Helper()
	unixOnly(t)
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, exec.Command("tar", "-xpzf", "../testdata/format-2.tar.gz", "--no-same-owner", "-C", top).Run())
	t.Setenv("SPRAWL_HOME", filepath.Join(top, "home"))
	t.Setenv("SPRAWL_KEY_FILE", filepath.Join(top, "key"))

	const was, store = "/tmp/fixture", "home/workspaces/workspace-eqytganzmw/"
	for _, name := range []string{
		"side/.git", "workspace/.git/worktrees/side/gitdir", store + "workspace.json", store + "sprawling/worktrees/side-57e40bfa7641/folder",
	} {
		edit(t, filepath.Join(top, name), func(data []byte) []byte { return []byte(strings.ReplaceAll(string(data), was, top)) })
	}
	byPath := func(top string) string {
		return fmt.Sprintf("home/workspaces/.by-path/%x", sha256.Sum256([]byte(top+"/workspace")))
	}
	must(t, os.Rename(filepath.Join(top, byPath(was)), filepath.Join(top, byPath(top))))
	return filepath.Join(top, "workspace"), filepath.Join(top, "side")
}

// TestFormat2 holds this version to a home store of the first one that had homes.
// If it fails, mend the code or add a migration: the archive stays.
func TestFormat2(t *testing.T) {
	files := func(dotEnv, a string) tree {
		all := tree{".gitignore": ".env\nbuild/\n", ".env": dotEnv, "a.txt": a}
		for i := range 100 {
			all[fmt.Sprintf("empty/folder-%d/", i+1)] = ""
		}
		return all
	}
	const refs = "for-each-ref --format=%(refname:short):%(subject)"
	git := func(t *testing.T, dir, command string) string { return gittest.Git(t, dir, strings.Fields(command)...) }

	t.Run("history", func(t *testing.T) {
		dir, _ := unpackFormat2(t)
		ctx, tl := t.Context(), openTimeline(t, dir).As(timeline.Provenance{Run: "main"})
		// Its record is in the compressed segment.
		first, err := tl.Show(ctx, "905d4445f7ad")
		must(t, err)
		same(t, "title", "first", first.Title)
		_, err = tl.Verify(ctx)
		must(t, err)
		status, err := tl.Status(ctx)
		must(t, err)
		same(t, "unsaved changes", 0, len(status.Changes))
	})

	t.Run("travel", func(t *testing.T) {
		dir, _ := unpackFormat2(t)
		ctx, tl := t.Context(), openTimeline(t, dir).As(timeline.Provenance{Run: "main"})
		undo := func() *timeline.Trip {
			trip, err := tl.Undo(ctx, timeline.TravelOptions{})
			must(t, err)
			same(t, "paths left", 0, trip.LeftCount)
			return trip
		}
		_, err := tl.Redo(ctx, timeline.TravelOptions{})
		must(t, err)
		same(t, "refs", "feature:Second\nmain:Second\nside:Start\nv1:Second", git(t, dir, refs))
		undo()

		passed := undo().Passed
		same(t, "steps passed over", 1, len(passed))
		same(t, "the one that cleans", "clean", passed[0].Title)
		same(t, "the private index's file", secret(), git(t, dir, "show :token.txt")+"\n")
		want := files("MODE=two\n", "two\n")
		want["token.txt"] = secret()
		want.Check(t, dir)

		for range 3 {
			undo()
		}
		files("MODE=one\n", "one\n").Check(t, dir)
		same(t, "mode", fs.FileMode(0o600), modes(t, dir)["/.env"].Perm())
		same(t, "refs", "main:Start\nside:Start", git(t, dir, refs))
		same(t, "git's status", "", git(t, dir, "status --porcelain"))
		gittest.Fsck(t, dir)
		_, err = tl.Verify(ctx)
		must(t, err)
	})

	t.Run("repository copy", func(t *testing.T) {
		dir, _ := unpackFormat2(t)
		must(t, os.RemoveAll(dir))
		_, err := openTimeline(t, dir).Recover(t.Context(), timeline.TravelOptions{})
		must(t, err)
		files("MODE=two\n", "two\n").Check(t, dir)
		same(t, "refs", "main:Second\nside:Start\nv1:Second", git(t, dir, refs))
		same(t, "reflog", "commit: Second\ncommit (initial): Start", git(t, dir, "reflog --format=%gs main"))
		gittest.Fsck(t, dir)
	})

	t.Run("worktree", func(t *testing.T) {
		_, side := unpackFormat2(t)
		_, err := openTimeline(t, side).As(timeline.Provenance{Run: "side"}).Undo(t.Context(), timeline.TravelOptions{})
		must(t, err)
		tree{".gitignore": ".env\nbuild/\n", "a.txt": "one\n"}.Check(t, side)
	})

	t.Run("removed worktree", func(t *testing.T) {
		dir, side := unpackFormat2(t)
		git(t, dir, "worktree remove --force side")
		_, err := timeline.Open(t.Context(), side, timeline.Options{MustExist: true})
		removed, found := errors.AsType[*timeline.RemovedWorktree](err)
		if !found {
			t.Fatalf("got %v, want the removed worktree", err)
		}
		same(t, "its branch", "refs/heads/side", removed.Last.Branch)
	})
}
