package timeline_test

import (
	"os"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// Each test here is a way in which another checkpoint tool has lost work.

func TestUndoBringsBackALargeFileThatARewindRemoved(t *testing.T) {
	f := start(t, tree{"a": "old"})
	mark := f.checkpoint()
	f.write(tree{"a": "new", "models/w": large})
	equal(t, f.rewind(mark).Left, nil)
	f.holds(tree{"a": "old"})
	f.undo()
	f.holds(tree{"a": "new", "models/w": large})
}

func TestRewindLeavesAnUnsavedLargeFileAloneAndSaysSo(t *testing.T) {
	f := start(t, tree{"a": "old"}).withoutVault()
	mark := f.checkpoint()
	f.write(tree{"a": "new", "models/w": large})
	equal(t, f.rewind(mark).Left, []restore.Left{{Path: "models/w", Reason: stage.Large}})
	f.holds(tree{"a": "old", "models/w": large})
}

func TestRewindPastAnIgnoreRuleKeepsTheIgnoredFiles(t *testing.T) {
	f := start(t, tree{"a": "a"})
	mark := f.checkpoint()
	f.write(tree{".gitignore": "*.db\nout/\n", "x.db": "rows", "out/y": "built"})
	ignoring := f.checkpoint()
	f.rewind(mark)
	f.holds(tree{"a": "a", "x.db": "rows", "out/y": "built"})
	// Nor do they go when the target did not vouch for them.
	f.rewind(ignoring)
	f.holds(tree{"a": "a", ".gitignore": "*.db\nout/\n", "x.db": "rows", "out/y": "built"})
}

func TestUndoBringsBackUntrackedOutputThatARewindRemoved(t *testing.T) {
	f := start(t, tree{"a": "a"})
	mark := f.checkpoint()
	f.write(tree{"results/run.csv": "1,2"})
	f.rewind(mark)
	f.holds(tree{"a": "a"})
	f.undo()
	f.holds(tree{"a": "a", "results/run.csv": "1,2"})
}

func TestUndoConflictsWithAPersonsEditToTheSameFile(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	f.edit(tree{"a": "agent", "b": "agent"})
	f.write(tree{"b": "person"})
	_ = f.conflicts(anUndo, conflicts{"b": restore.ExternalChange})
}

func TestUndoLeavesAPersonsEditToAnotherFile(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	f.edit(tree{"a": "agent", "new/x": "agent"})
	f.write(tree{"b": "person", "new/y": "person"})
	f.undo()
	f.holds(tree{"a": "old", "b": "person", "new/y": "person"})
}

func TestUndoLeavesAnotherRunsWork(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	f.as("one").edit(tree{"a": "one"})
	f.as("two").edit(tree{"b": "two"})
	f.as("one").undo()
	f.holds(tree{"a": "old", "b": "two"})
}

func TestUndoNamesWhatCannotComeBackAndSkipsNoStep(t *testing.T) {
	f := start(t, tree{"a": "old", ".gitignore": "data/\n"}).withoutVault()
	f.write(tree{"w": large, "key": secret(1), "data/x": "rows"})
	f.edit(tree{"a": "new"})
	for name, reason := range map[timeline.Address]stage.Reason{"w": stage.Large, "key": stage.Sensitive, "data": stage.Ignored} {
		step := f.step(func() { f.remove(string(name)) })
		equal(t, step.Unsaved[0].Path, name)
		trip := f.undo()
		equal(t, trip.Subject.ID, step.ID)
		equal(t, trip.Left, []restore.Left{{Path: name, Reason: reason, Lost: true}})
	}
	f.holds(tree{"a": "new", ".gitignore": "data/\n"})
}

func TestRewindToASubfolderLeavesItsSibling(t *testing.T) {
	f := start(t, tree{"app/a": "old", "app2/b": "old"})
	mark := f.checkpoint("app")
	f.write(tree{"app/a": "new", "app/c": "new", "app2/b": "new"})
	f.rewind(mark)
	f.holds(tree{"app/a": "old", "app2/b": "new"})
}

func TestUndoCoversAnEditByAnotherProgram(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.step(func() { f.git("config -f generated.ini a.b c") })
	f.undo()
	f.holds(tree{"a": "old"})
}

func TestUndoReachesIntoANestedRepositoryAndSparesItsGitFolder(t *testing.T) {
	f := start(t, tree{"a": "a"})
	f.write(tree{"lib/x": "old"})
	for _, command := range []string{"init -q", "add -A", "commit -qm lib"} {
		f.git("-C lib " + command)
	}
	history := gittest.Read(t, f.path("lib/.git"))
	f.edit(tree{"lib/x": "new"})
	f.undo()
	f.holds(tree{"a": "a", "lib/x": "old"})
	history.Check(t, f.path("lib/.git"))

	f.redo()
	f.git("-C lib commit -qam more")
	_ = f.with(timeline.Options{Strict: true}).conflicts(anUndo, conflicts{"lib/x": restore.CommitDrift})
	f.undo()
	equal(t, f.git("-C lib log -1 --format=%s"), "more")
}

func TestUndoSaysThatANestedRepositorysHistoryCannotComeBack(t *testing.T) {
	f := start(t, nil)
	f.git("config sprawl.vault false")
	f.edit(tree{"lib/x": "x"})
	for _, name := range []string{"lib/.git", "lib"} {
		f.git("-C lib init -q")
		f.step(func() { f.remove(name) })
		equal(t, f.undo().Left, []restore.Left{{Path: "lib/.git", Reason: stage.Nested, Lost: true}})
		f.holds(tree{"lib/x": "x"})
	}
}

func TestHeadNeverMoves(t *testing.T) {
	f := start(t, tree{"a": "old"})
	mark := f.checkpoint()
	f.write(tree{"a": "new"})
	f.git("commit -qam second")
	head := f.git("rev-parse HEAD")
	refused(t, f.conflicts(rewindTo(mark, fromPresent), conflicts{"": restore.CommitDrift}), timeline.ErrConflict, "TravelOptions.FilesOnly")
	f.travel(rewindTo(mark, timeline.TravelOptions{FromPresent: true, FilesOnly: true}))
	f.holds(tree{"a": "old"})
	equal(t, f.git("rev-parse HEAD"), head)
	equal(t, f.git("status --porcelain"), " M a")
}

func TestStagedWorkSurvivesTheUndoOfAnEdit(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old", "c": "old"})
	f.write(tree{"b": "staged before"})
	f.git("add b")
	f.edit(tree{"a": "new"})
	f.write(tree{"c": "staged after"})
	f.git("add c")
	f.undo()
	equal(t, f.git("status --porcelain"), "M  b\nM  c")
}

func TestABackgroundGitStatusIsNoIndexConflict(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	f.step(func() {
		f.write(tree{"a": "new"})
		f.git("add a")
	})
	raw := f.index()
	ok(t, os.Chtimes(f.path("b"), time.Unix(1e9, 0), time.Unix(1e9, 0)))
	if f.git("status"); f.index() == raw {
		t.Fatal("git did not refresh the index")
	}
	f.undo()
	equal(t, f.git("status --porcelain"), "")
}

func TestRawBytesAndOddNamesComeBack(t *testing.T) {
	f := start(t, tree{".gitattributes": "* text=auto eol=lf\n*.up filter=upper\n"})
	f.git("config core.autocrlf true")
	f.git("config filter.upper.smudge false")
	f.git("config filter.upper.required true")
	f.write(tree{"dos.txt": "a\r\nb\n", "x.up": "lower", "empty": "", "größe/日本.txt": "x", "a:b": "colon", "go.sum": "sums", "bin/run.sh": "run"})
	want := f.files()
	f.step(func() {
		for name := range want {
			f.remove(name)
		}
	})
	f.undo()
	f.holds(want)
}
