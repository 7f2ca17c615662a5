package timeline_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestATravelThatMeetsAnotherProgramsFolderDoesNotClaimItsFiles(t *testing.T) {
	gittest.NeedUnix(t, "to build a folder aside")
	for name, req := range map[string]timeline.Travel{"undo": anUndo, "rewind": rewindTo("", fromPresent)} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"a": "old", "d/b": "old"})
			f.checkpoint()
			f.delete("d")
			racing := f.hooked(func(op fsguard.Op) error {
				if op.Name == "rename" && op.NewPath == f.path("d") {
					f.write(tree{"d/theirs": "x"})
				}
				return nil
			})
			refused(t, travelling(req)(racing), errs.Conflict, `"d"`)
			for range 2 { // what it wrote, and then the step
				_, _ = f.tl.Undo(f.ctx, timeline.TravelOptions{})
			}
			f.holds(tree{"a": "old", "d/b": "old", "d/theirs": "x"})
		})
	}
}

func TestANestedRepositoryComesBackInAReadOnlyFolder(t *testing.T) {
	f := doomed(t)
	gittest.Git(t, f.path("src"), "init", "-q")
	ok(t, os.Chmod(f.path("src"), 0o555))
	t.Cleanup(func() { _ = os.Chmod(f.path("src"), 0o755) })
	f.begin(timeline.StepOptions{})
	ok(t, os.Chmod(f.path("src"), 0o755))
	ok(t, os.RemoveAll(f.path("src")))
	_, err := f.tl.End(f.ctx, timeline.EndOptions{})
	ok(t, err)
	f.hooked(func(op fsguard.Op) error { // as it is for anyone but root
		if info, err := os.Stat(filepath.Dir(op.Path)); op.Name == "mkdir" && err == nil && info.Mode()&0o200 == 0 {
			return fs.ErrPermission
		}
		return nil
	}).undo()
	equal(t, gittest.Git(t, f.path("src"), "rev-parse", "--git-dir"), ".git")
	info, err := os.Stat(f.path("src"))
	ok(t, err)
	equal(t, info.Mode().Perm(), fs.FileMode(0o555))
}

func TestTheFirstCommitIsRecoveredFromTheCheckpointThatMadeIt(t *testing.T) {
	for name, attributes := range map[string]string{"raw": "", "converted": "* text"} {
		t.Run(name, func(t *testing.T) {
			f := doomed(t)
			f.write(tree{".gitattributes": attributes, "lines": "x\r\n"})
			_, err := f.tl.Init(f.ctx, timeline.CheckpointOptions{})
			ok(t, err)
			head := f.git("rev-parse HEAD")
			ok(t, os.RemoveAll(f.path(".git")))
			_, err = at(t, f.dir).tl.Recover(f.ctx, timeline.TravelOptions{})
			ok(t, err)
			equal(t, f.git("rev-parse HEAD"), head)
			equal(t, f.git("status --porcelain"), "")
			gittest.Fsck(t, f.dir)
		})
	}
}

func TestAFolderIsFoundToRecoverWhileAnotherIsPastTheLimit(t *testing.T) {
	f := start(t, tree{"a": "1", "docs/b": "2"})
	f.checkpoint()
	ok(t, os.RemoveAll(f.path("docs")))
	for i := range 60 {
		f.write(tree{"generated/" + strconv.Itoa(i): "x"})
	}
	limited := f.with(timeline.Options{Limits: timeline.Limits{Paths: 30}})
	found, err := limited.tl.RecoveryPaths(f.ctx, timeline.Travel{}, f.path("docs"), false)
	ok(t, err)
	equal(t, found, paths{"docs"})
}
