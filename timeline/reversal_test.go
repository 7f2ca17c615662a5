package timeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

// lines is a file of forty numbered lines, with some replaced.
func lines(end string, replaced map[int]string) string {
	var all []string
	for n := 1; n <= 40; n++ {
		line, found := replaced[n]
		if !found {
			line = fmt.Sprint("line ", n)
		}
		all = append(all, line)
	}
	return strings.Join(all, end)
}

// set replaces a line of a file.
func (f *fixture) set(name string, n int, text string) {
	f.Helper()
	f.write(tree{name: strings.Replace(f.files()[name], fmt.Sprint("line ", n), text, 1)})
}

func (f *fixture) prompt(text string) string {
	f.Helper()
	c, err := f.tl.Prompt(f.ctx, text)
	ok(f, err)
	return c.ID
}

var aTurn = timeline.Travel{Kind: timeline.Undo, Turn: true}

func TestAnUndoKeepsOtherLinesOfTheSameFile(t *testing.T) {
	for _, end := range []string{"\n", "\r\n"} {
		t.Run(fmt.Sprintf("%q", end), func(t *testing.T) {
			f := start(t, tree{"f": lines(end, nil)})
			f.step(func() { f.set("f", 2, "agent") })
			f.set("f", 30, "person")
			var patch string
			_, err := f.tl.PreviewDiff(f.ctx, anUndo, func(p timeline.Patch) error {
				patch += p.Text
				return nil
			})
			ok(t, err)
			if !strings.Contains(patch, "\n-agent") || strings.Contains(patch, "person") {
				t.Fatal(patch)
			}

			equal(t, f.undo().Changes[0].Merged, true)
			f.holds(tree{"f": lines(end, map[int]string{30: "person"})})
			f.redo()
			f.holds(tree{"f": lines(end, map[int]string{2: "agent", 30: "person"})})
			_ = f.with(timeline.Options{Strict: true}).conflicts(anUndo, conflicts{"f": restore.ExternalChange})
		})
	}
}

func TestAConflictNamesWhatIsInItsWayAndHasAWayOn(t *testing.T) {
	f := start(t, tree{"a": "0", "b": "0", "c": "0", "d": "0"})
	f.edit(tree{"a": "1", "b": "1", "c": "1", "d": "1"})
	rival := f.as("other").edit(tree{"a": "2"})
	f.write(tree{"b": "2"})
	equal(t, f.preview(anUndo).Conflicts, []restore.Conflict{
		{Path: "a", Kind: restore.ExternalChange, Detail: "it has been changed since, by step " + rival.ID + " of run other", Step: rival.ID},
		{Path: "b", Kind: restore.ExternalChange, Detail: "it has been changed since, by an edit outside any step"},
	})

	f.travel(timeline.Travel{Kind: timeline.Undo, Paths: paths{"c"}})
	f.holds(tree{"a": "2", "b": "2", "c": "0", "d": "1"})
	f.travel(timeline.Travel{Kind: timeline.Undo, TravelOptions: timeline.TravelOptions{Keep: paths{"a", "b"}}})
	f.holds(tree{"a": "2", "b": "2", "c": "0", "d": "0"})
	refused(t, failure(f.tl.Undo(f.ctx, plainly)), errs.NotFound, "nothing to undo")

	f.redo()
	f.holds(tree{"a": "2", "b": "2", "c": "0", "d": "1"})
	f.redo()
	f.holds(tree{"a": "2", "b": "2", "c": "1", "d": "1"})
}

func TestAnUnrelatedCommitOrBranchDoesNotBlockAnUndo(t *testing.T) {
	for _, script := range []string{"git commit -q --allow-empty -m other", "git commit -qam all", "git switch -qc try"} {
		t.Run(script, func(t *testing.T) {
			f := start(t, tree{"a": "0"})
			f.edit(tree{"a": "1"})
			f.sh(script)
			head := f.git("rev-parse HEAD") + f.git("branch --show-current")
			f.undo()
			f.holds(tree{"a": "0"})
			equal(t, f.git("rev-parse HEAD")+f.git("branch --show-current"), head)
		})
	}
}

func TestUndoingATurnKeepsEveryoneElsesEdits(t *testing.T) {
	f := start(t, tree{"f": lines("\n", nil)})
	f.prompt("first")
	f.step(func() { f.set("f", 38, "first turn") })
	prompt := f.prompt("second")
	f.step(func() { f.set("f", 2, "agent") })
	f.set("f", 10, "person")
	f.as("other").step(func() { f.set("f", 20, "other") })
	f.step(func() { f.set("f", 30, "agent"); f.write(tree{"new": "n"}) })
	f.prompt("a question")
	done, undone := f.files(), tree{"f": lines("\n", map[int]string{10: "person", 20: "other", 38: "first turn"})}

	for range 2 {
		equal(t, f.travel(aTurn).Prompt.ID, prompt)
		f.holds(undone)
		f.redo()
		f.holds(done)
	}
	f.travel(timeline.Travel{Kind: timeline.Revert, Target: prompt})
	f.holds(undone)
	f.undo()
	f.travel(aTurn)
	f.travel(aTurn)
	f.holds(tree{"f": lines("\n", map[int]string{10: "person", 20: "other"})})
}

func TestUndoingATurnTakesBackItsCommits(t *testing.T) {
	f := busy(t)
	f.prompt("ship it")
	files, git := f.files(), f.asGitSees()
	f.edit(tree{"src/main.go": "worse\n"}, "src/main.go")
	f.run("git add -A")
	f.run("git switch -c ship; git commit -m ship")
	f.edit(tree{"README": "shipped\n"}, "README")
	later := f.asGitSees()
	f.travel(aTurn)
	f.holds(files)
	equal(t, f.asGitSees(), git)
	f.redo()
	equal(t, f.asGitSees(), later)
}

func TestARewindMarksWhatIsNotTheRunsOwn(t *testing.T) {
	f := start(t, tree{"both": "0", "hand": "0", "other": "0", "own": "0"})
	id := f.checkpoint()
	f.write(tree{"both": "1"})
	f.edit(tree{"own": "1", "both": "2"})
	f.as("b").edit(tree{"other": "1"})
	f.write(tree{"hand": "1"})
	said := map[timeline.Address]string{}
	for _, c := range f.preview(rewindTo(id, fromPresent)).Changes {
		said[c.Path] = fmt.Sprint(c.ByHand, c.ByRun)
	}
	equal(t, said, map[timeline.Address]string{"both": "true", "hand": "true", "other": "falseb", "own": "false"})

	f.write(tree{"z": "1"})
	f.git("config sprawl.maxPreviewChanges 4")
	cut := f.preview(rewindTo(id, fromPresent))
	equal(t, fmt.Sprint(cut.ChangeCount, cut.Changes[3].Path, cut.Changes[3].ByHand), fmt.Sprint(5, timeline.Address("z"), true))
}

func TestTheLastActiveRunIsTheOneThatLastChangedSomething(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.as("agent").edit(tree{"a": "1"})
	f.as("new-conversation").prompt("what does this do?")
	equal(t, f.as(timeline.LastActive).undo().Run, "agent")

	mine := f.checkpoint()
	f.write(tree{"a": "2"})
	equal(t, f.as(timeline.LastActive).rewind("").Target, mine)
}

func TestAPathThatAStepNamedIsThatStepsWhateverElseIsOpen(t *testing.T) {
	f := start(t, tree{"f": lines("\n", nil), "named": "0", "built": "0"})
	shell := f.as("shell")
	shell.begin(timeline.StepOptions{})
	f.set("f", 2, "shell")
	f.write(tree{"built": "1"})
	f.step(func() { f.set("f", 20, "editor") }, "f")
	f.edit(tree{"named": "1"}, "named")
	f.undo()
	equal(t, f.files()["named"], "0")
	f.redo()
	f.set("f", 30, "shell")
	equal(t, shell.end(timeline.EndOptions{}).Files, paths{"built", "f"})

	shell.undo()
	f.holds(tree{"f": lines("\n", map[int]string{20: "editor"}), "named": "1", "built": "0"})
}

func TestAPathThatChangedUnderTwoUnscopedStepsIsAConflictUntilNamed(t *testing.T) {
	f := start(t, tree{"a": "0"})
	other := f.as("other")
	other.begin(timeline.StepOptions{})
	f.edit(tree{"a": "1"})
	other.end(timeline.EndOptions{})
	_ = f.conflicts(anUndo, conflicts{"a": restore.ExternalChange})
	f.travel(timeline.Travel{Kind: timeline.Undo, Paths: paths{"a"}})
	f.holds(tree{"a": "0"})
}

func TestUndoingATurnLeavesWhatAPersonBroughtBack(t *testing.T) {
	f := start(t, tree{"a": "0", "notes": "mine"})
	earlier := f.checkpoint()
	f.remove("notes")
	f.prompt("edit")
	f.edit(tree{"a": "1"})
	f.travel(timeline.Travel{Kind: timeline.PutBack, Target: earlier, Paths: paths{"notes"}})
	f.travel(aTurn)
	f.holds(tree{"a": "0", "notes": "mine"})
}
