//go:build unix

package timeline_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// shell is a step that runs a script.
func (f *fixture) shell(script string) *timeline.StepResult {
	f.Helper()
	return f.step(func() {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = f.dir
		if out, err := cmd.CombinedOutput(); err != nil {
			f.Fatalf("%v\n%s", err, out)
		}
	})
}

// modes returns the mode of all that can be seen, .git aside.
func (f *fixture) modes() map[string]fs.FileMode {
	modes := map[string]fs.FileMode{}
	_ = filepath.WalkDir(f.dir, func(path string, d fs.DirEntry, _ error) error {
		if d.Name() == ".git" {
			return filepath.SkipDir
		}
		if info, err := d.Info(); err == nil {
			modes[path[len(f.dir):]] = info.Mode()
		}
		return nil
	})
	return modes
}

func TestAllModesComeBack(t *testing.T) {
	if gittest.RerunAsUser(t, "^TestAllModesComeBack$") {
		return
	}
	for _, script := range []string{
		"chmod -R 777 .",
		"chmod 711 .",
		"chmod 644 *",
		"chmod 000 a d",
		"find * -depth -exec chmod 000 {} +",
		"echo edited >a; echo edited >d/e/c; rm d/b; echo new >d/new; chmod 200 a; chmod 000 d/e; chmod 644 d",
		"mkdir -p n/m; echo new >n/m/f; chmod 000 n/m",
	} {
		t.Run(script, func(t *testing.T) {
			f := start(t, tree{"a": "1", "d/b": "1", "d/e/c": "1", ".gitignore": "*.o\n"})
			f.write(tree{"empty/": "", "d/empty/deeper/": ""})
			f.edit(tree{"earlier": "stays"})
			files, before := f.files(), f.modes()
			f.shell(script)
			after, left := f.modes(), 0
			if script == "chmod -R 777 ." && !f.inHome() {
				left = 1 // a .git that holds the store keeps no copy of info/exclude
			}
			for range 2 {
				trip, err := f.tl.Undo(f.ctx, plainly)
				ok(t, err)
				equal(t, trip.LeftCount, left)
				equal(t, trip.ChangeCount > 0, true)
				equal(t, f.modes(), before)
				f.holds(files)
				f.redo()
				equal(t, f.modes(), after)
			}
		})
	}
}

func TestWhatWasInAClosedFolderIsSavedBeforeItIsReplaced(t *testing.T) {
	if gittest.RerunAsUser(t, "^TestWhatWasInAClosedFolder") {
		return
	}
	f := start(t, tree{"d/a": "1"})
	first := f.checkpoint()
	f.write(tree{"d/a": "by hand", "d/b": "new"})
	ok(t, os.Chmod(f.path("d"), 0o600))
	trip, err := f.tl.Rewind(f.ctx, first, fromPresent)
	ok(t, err)
	equal(t, trip.ChangeCount, 3)
	f.holds(tree{"d/a": "1"})
	f.undo()
	equal(t, f.modes()["/d"].Perm(), 0o600)
	ok(t, os.Chmod(f.path("d"), 0o700))
	f.holds(tree{"d/a": "by hand", "d/b": "new"})
}

func TestAHardLinkedFileIsReplacedUnderThatNameAlone(t *testing.T) {
	f := start(t, tree{"a": "1", "b": "1"})
	outside := filepath.Join(t.TempDir(), "outside")
	ok(t, os.Link(f.path("a"), outside))
	ok(t, os.Link(f.path("a"), f.path("twin")))
	f.shell("echo 2 >>a; ln b new")
	_ = f.with(timeline.Options{Strict: true}).conflicts(anUndo, conflicts{"a": restore.RedirectedPath, "twin": restore.RedirectedPath, "new": restore.RedirectedPath})
	equal(t, f.undo().Changes, []restore.Change{
		{Path: "a", Kind: stage.Modified, BreaksLink: true}, {Path: "new", Kind: stage.Deleted}, {Path: "twin", Kind: stage.Modified, BreaksLink: true},
	})
	f.holds(tree{"a": "1", "b": "1", "twin": "1"})
	tree{"outside": "12\n"}.Check(t, filepath.Dir(outside))
}

func TestAConflictInAClosedPathClosesItAgainAndWritesNothing(t *testing.T) {
	if gittest.RerunAsUser(t, "^TestAConflictInAClosedPath") {
		return
	}
	for name, c := range map[string]struct {
		step  string
		later tree
		kind  restore.ConflictKind
	}{
		"an edit in a folder": {"chmod 300 d", tree{"d/a": "mine"}, restore.ExternalChange},
		"an edit of a file":   {"chmod 200 d/a", tree{"d/a": "mine"}, restore.ExternalChange},
		"a secret":            {"printf '" + secret(1) + "' >d/a; chmod 644 d", nil, restore.Unrecoverable},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"d/a": "1", "b": "1"})
			if c.kind == restore.Unrecoverable {
				f.withoutVault()
			}
			step := f.shell("echo 2 >b; " + c.step)
			time.Sleep(20 * time.Millisecond)
			c.later.Write(t, f.dir)
			modes := f.modes()
			_, err := f.tl.Undo(f.ctx, plainly)
			refused(t, err, timeline.ErrConflict, `nothing was written: "d/a"`)
			refused(t, err, timeline.ErrConflict, string(c.kind))
			equal(t, f.modes(), modes)
			equal(t, f.git("diff --name-only -- b"), "b")
			equal(t, f.log().Undo, step.ID)
		})
	}
}

func TestAForkOfAPrivateFolderIsPrivate(t *testing.T) {
	f := start(t, tree{"a": "1"})
	ok(t, os.Chmod(f.dir, 0o700))
	fork, err := f.tl.Fork(f.ctx, timeline.ForkOptions{Checkpoint: f.checkpoint(), Dir: filepath.Join(t.TempDir(), "fork"), Branch: "try"})
	ok(t, err)
	info, err := os.Stat(fork.Dir)
	ok(t, err)
	equal(t, info.Mode().Perm(), 0o700)
}
