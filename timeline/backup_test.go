package timeline_test

import (
	"path/filepath"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

// unpacked returns the workspace after it and its home have been put back from a backup.
func (f *fixture) unpacked() *fixture {
	f.Helper()
	equal(f, f.sh(`for d in "$SPRAWL_HOME" "$PWD"; do cd /; cp -a "$d" "$d.new" && rm -rf "$d" && mv "$d.new" "$d"; done`), "")
	return f.with(timeline.Options{})
}

func TestRefsMoveBackInARepositoryUnpackedFromABackup(t *testing.T) {
	newHome(t)
	f := open(t.Context(), t, gittest.Repo(t, tree{"a": "1"}), timeline.Options{})
	f.sh("git init -q lib; git -C lib commit -q --allow-empty -m one")
	start, before := f.checkpoint(), f.asGitSees()
	f.run("echo 2 >a; git commit -qam two; git branch side; git -C lib commit -q --allow-empty -m two")
	after := f.asGitSees()

	f = f.unpacked()
	f.undo()
	equal(t, f.asGitSees(), before)
	f.redo()
	equal(t, f.asGitSees(), after)
	f.run("echo 3 >a; git commit -qam three")
	f.rewind(start)
	equal(t, f.asGitSees(), before)
}

func TestACloneWithTheSameRefsIsAnotherRepository(t *testing.T) {
	f := start(t, tree{"a": "1"})
	f.sh("git init -q lib; git -C lib commit -q --allow-empty -m one")
	f.run("git -C lib commit -q --allow-empty -m two")
	clone := filepath.Join(t.TempDir(), "clone")
	f.git("clone -q lib " + clone)
	equal(t, f.sh("git -C "+clone+" remote remove origin; rm -rf lib; mv "+clone+" lib"), "")
	_ = f.conflicts(anUndo, conflicts{"": restore.GitUnreadable})
}
