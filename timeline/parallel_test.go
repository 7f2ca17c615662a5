package timeline_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

func (f *fixture) endCall(name string) *timeline.StepResult {
	f.Helper()
	return f.end(timeline.EndOptions{Call: name})
}

func TestStepsWithDisjointScopesAreOpenTogether(t *testing.T) {
	f := start(t, nil)
	one := f.begin(timeline.StepOptions{Scope: paths{"new/a"}, Title: "first"})
	two := f.begin(timeline.StepOptions{Scope: paths{"new/b"}})
	for _, scope := range []paths{nil, {"new"}, {"c", "new/a"}} {
		refused(t, failure(f.tl.Begin(f.ctx, timeline.StepOptions{Scope: scope})), errs.Conflict, "open step")
	}
	refused(t, failure(f.with(timeline.Options{Strict: true}).tl.Begin(f.ctx, call("x", "c"))), errs.Conflict, "open step")
	refused(t, failure(f.tl.End(f.ctx, timeline.EndOptions{})), errs.Invalid, one.ID[:12]+` "first"`)
	equal(t, len(f.log().Steps), 2)
	equal(t, len(f.status().Open), 2)

	f.write(tree{"new/a": "1", "new/b": "1"})
	equal(t, f.end(timeline.EndOptions{Step: one.ID}).Files, paths{"new/a"})
	equal(t, f.status().Open[0].Live, true)
	equal(t, f.end(timeline.EndOptions{}).ID, two.ID)
	f.undo()
	f.holds(tree{"new/a": "1"})
	f.undo()
	f.holds(tree{})
}

func TestEachOfOverlappingCallsIsAStep(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old", "c": "old"})
	f.begin(call("1", "a"))
	f.write(tree{"a": "new", "b": "a person's"})
	id := f.begin(call("2", "b")).ID
	equal(t, f.begin(call("2", "b")).ID, id) // a repeated event
	f.begin(call("3"))
	f.write(tree{"b": "new", "c": "new"})
	equal(t, f.endCall("1").Files, paths{"a"})
	refused(t, failure(f.tl.End(f.ctx, timeline.EndOptions{Call: "1"})), errs.NotFound, "no such open step")
	equal(t, f.endCall("3").Files, paths{"c"})
	equal(t, f.endCall("2").Files, paths{"b"})
	f.undo()
	f.holds(tree{"a": "new", "b": "a person's", "c": "new"})
	f.undo()
	f.undo()
	f.holds(tree{"a": "old", "b": "a person's", "c": "old"})
	for range 3 {
		f.redo()
	}
	f.holds(tree{"a": "new", "b": "new", "c": "new"})
}

func TestUndoPassesOverACallWhoseChangesProveToBeAnothers(t *testing.T) {
	f := start(t, tree{"a": "0"})
	first := f.edit(tree{"a": "1"})
	f.begin(call("edit", "a"))
	f.begin(call("ls"))
	f.write(tree{"a": "2"})
	f.endCall("ls")
	f.endCall("edit")
	f.undo()
	equal(t, f.log().Undo, first.ID)
	f.undo()
	f.holds(tree{"a": "0"})
	refused(t, failure(f.tl.Undo(f.ctx, plainly)), errs.NotFound, "nothing to undo")
}

func TestParallelShellCallsGoBackTogether(t *testing.T) {
	f := busy(t)
	prompt := f.prompt("do both")
	files, git := f.files(), f.asGitSees()
	f.begin(call("1"))
	f.write(tree{"README": "one\n"})
	f.begin(call("2"))
	f.write(tree{"README": "two\n"})
	f.sh("git add -A; git commit -qm both")
	f.endCall("1")
	f.write(tree{"README": "three\n"})
	f.endCall("2")
	equal(t, f.preview(anUndo).ConflictCount > 0, true)
	for _, req := range []timeline.Travel{{Kind: timeline.Revert, Target: prompt}, rewindTo(prompt, plainly), aTurn} {
		f.travel(req)
		f.holds(files)
		equal(t, f.asGitSees(), git)
		if !req.Turn {
			f.undo()
		}
	}
}

func TestAnUnendedCallTakesNeitherTheCommitNorThePlaceOfALaterOne(t *testing.T) {
	f := busy(t)
	git := f.asGitSees()
	denied := f.begin(call("denied"))
	f.begin(call("commit"))
	f.sh("git add -A; git commit -qm all")
	commit := f.endCall("commit")
	f.write(tree{"late": "by anyone"})
	equal(t, f.undo().Subject.ID, commit.ID)
	equal(t, f.files()["late"], "by anyone")
	equal(t, f.undo().Subject.ID, denied.ID)
	equal(t, f.asGitSees(), git)
	equal(t, f.redo().Subject.ID, denied.ID)
	equal(t, f.redo().Subject.ID, commit.ID)
}

func TestAStepIsUndoneBesideAServerOfItsOwnRun(t *testing.T) {
	f := start(t, tree{"a": "0", "b": "0"})
	f.edit(tree{"a": "1"})
	server := f.begin(timeline.StepOptions{Kind: timeline.Background, Lease: time.Hour})
	f.write(tree{"served": "1"})
	f.begin(call("edit", "b"))
	f.write(tree{"b": "1"})
	f.endCall("edit")
	f.undo()
	f.undo()
	f.holds(tree{"a": "0", "b": "0", "served": "1"})
	refused(t, failure(f.tl.Undo(f.ctx, plainly)), errs.Conflict, server.ID)
	refused(t, failure(f.tl.Revert(f.ctx, server.ID, plainly)), errs.Conflict, "open step")
	refused(t, failure(f.tl.Rewind(f.ctx, server.Before, fromPresent)), errs.Conflict, "open step")
	refused(t, failure(f.with(timeline.Options{Strict: true}).tl.Redo(f.ctx, plainly)), errs.Conflict, "open step")
	equal(t, f.end(timeline.EndOptions{}).Files, paths{"served"})
	f.undo()
	f.holds(tree{"a": "0", "b": "0"})
}

func TestAnOpenStepDoesNotClaimWhatAnUndoDidToGit(t *testing.T) {
	f := busy(t)
	f.run("git add -A; git commit -qm all")
	f.begin(timeline.StepOptions{})
	f.undo()
	equal(t, f.end(timeline.EndOptions{}).Changed, 0)
}

func TestAnotherRunsOpenCallMayYetProveToOwnItsFile(t *testing.T) {
	f := start(t, tree{"a": "0"})
	other := f.as("other")
	other.begin(call("awaiting permission", "a"))
	f.edit(tree{"a": "1"})
	_ = f.conflicts(anUndo, conflicts{"a": restore.ExternalChange})
	other.end(timeline.EndOptions{Call: "awaiting permission", Outcome: timeline.Denied})
	f.undo()
	f.holds(tree{"a": "0"})
}

func TestATurnGoesBackInTheOrderInWhichItWasRedone(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.prompt("count")
	f.edit(tree{"a": "1"})
	f.edit(tree{"a": "2"})
	f.edit(tree{"a": "3"})
	f.undo()
	f.travel(aTurn)
	f.redo()
	f.redo()
	f.travel(aTurn)
	f.holds(tree{"a": "0"})
}

func TestRevertingAPromptTakesItsUnendedCallToo(t *testing.T) {
	f := start(t, tree{"a": "0"})
	prompt := f.prompt("count")
	f.edit(tree{"a": "1"})
	f.begin(call("lost"))
	f.write(tree{"a": "2"})
	f.travel(timeline.Travel{Kind: timeline.Revert, Target: prompt})
	f.holds(tree{"a": "0"})
}

func TestATravelThatDiesBesideAnOpenStepKeepsItsOwnWrites(t *testing.T) {
	for _, repeated := range []bool{true, false} {
		t.Run(fmt.Sprint(repeated), func(t *testing.T) {
			f := start(t, tree{"a": "0", "b": "0"})
			f.edit(tree{"a": "1", "b": "1"})
			server := f.begin(timeline.StepOptions{})
			f.halfway(anUndo)
			f.write(tree{"served": "1"})
			if repeated {
				equal(t, f.undo().Resumed, true)
			}
			equal(t, f.end(timeline.EndOptions{Step: server.ID}).Files, paths{"served"})
			equal(t, f.status().Open, nil)
			travel, err := f.tl.ShowStep(f.ctx, f.log().Steps[1].ID)
			ok(t, err)
			equal(t, slices.Contains(travel.Files, "served"), false)
			f.undo()
			if repeated {
				f.holds(tree{"a": "0", "b": "0"})
			} else {
				f.undo()
				f.holds(tree{"a": "1", "b": "1"})
			}
		})
	}
}
