package bundle

import (
	"io/fs"
	"os/exec"
	"path/filepath"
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
