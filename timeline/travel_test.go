package timeline_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestUndoAndRedoGoToAnyDepthUntilANewChange(t *testing.T) {
	f := start(t, tree{"a": "0", ".gitignore": "build/\n"})
	at := func(n int) { t.Helper(); equal(t, f.files()["a"], fmt.Sprint(n)) }
	for n := 1; n <= 3; n++ {
		f.edit(tree{"a": fmt.Sprint(n)})
		f.edit(tree{"build/log": fmt.Sprint(n)}) // no change that counts
	}
	for n := 2; n >= 0; n-- {
		f.undo()
		at(n)
	}
	refused(t, failure(f.tl.Undo(f.ctx, plainly)), errs.NotFound, "nothing to undo")
	f.redo()
	f.edit(nil)
	f.redo()
	at(2)
	f.edit(tree{"a": "9"})
	refused(t, failure(f.tl.Redo(f.ctx, plainly)), errs.NotFound, "nothing to redo")
	f.undo()
	f.undo()
	at(1)
}

func TestRevertKeepsLaterWorkAndIsAStepOfItsOwn(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	middle := f.edit(tree{"a": "new"})
	f.edit(tree{"b": "new"})
	earlier := f.log().Steps
	trip, err := f.tl.Revert(f.ctx, middle.ID[:6], plainly)
	ok(t, err)
	f.holds(tree{"a": "old", "b": "new"})
	log := f.log()
	own := log.Steps[0]
	equal(t, log.Steps[1:], earlier)
	equal(t, []string{own.ID, own.Target, own.Before, own.After, log.Cursor}, []string{trip.Step, middle.ID, trip.Before, trip.After, trip.After})
}

func TestAPreviewNamesEachKindOfChange(t *testing.T) {
	f := start(t, tree{"gone": "1", "edited": "2", "moved": "3", "mode": "4"})
	f.step(func() {
		f.remove("gone")
		f.remove("moved")
		f.write(tree{"edited": "5", "there": "3", "d/new": "6", "empty/": ""})
		ok(t, os.Chmod(f.path("mode"), 0o444))
	})
	equal(t, f.undo().Changes, []restore.Change{
		{Path: "d/new", Kind: stage.Deleted},
		{Path: "edited", Kind: stage.Modified},
		{Path: "empty", Kind: stage.Deleted, Folder: true},
		{Path: "gone", Kind: stage.Added},
		{Path: "mode", Kind: stage.ModeChanged},
		{Path: "moved", Kind: stage.Renamed, From: "there"},
	})
}

func TestTravelLeavesEveryOtherMtimeAlone(t *testing.T) {
	f := start(t, tree{"a": "old", "same": "same", "d/same": "same", "back": "old"})
	mark := f.checkpoint()
	f.edit(tree{"a": "new", "back": "new"})
	f.write(tree{"back": "old"})
	untouched, then := []string{"same", "d", "d/same", "back"}, time.Unix(1e9, 0)
	for _, name := range untouched {
		ok(t, os.Chtimes(f.path(name), then, then))
	}
	equal(t, f.rewind(mark).ChangeCount, 1)
	for _, name := range untouched {
		info, err := os.Stat(f.path(name))
		ok(t, err)
		equal(t, info.ModTime(), then)
	}
}

func TestTravelRemovesOnlyTheFoldersThatItEmptied(t *testing.T) {
	f := start(t, tree{"shared/old": "old"})
	f.write(tree{"was empty/": ""})
	f.edit(tree{"was empty/a": "a", "new/deep/b": "b", "shared/c": "c"})
	f.remove("shared/old")
	f.undo()
	f.holds(tree{"was empty/": ""})
}

func TestRewindDefaultsToTheLatestCheckpointThatWasAskedFor(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.edit(tree{"a": "1"})
	refused(t, failure(f.tl.Rewind(f.ctx, "", fromPresent)), errs.NotFound, "no checkpoint")
	f.checkpoint()
	f.edit(tree{"a": "2"})
	f.rewind("")
	f.holds(tree{"a": "1"})
}

func TestAScopedRewindAlsoTakesBackTheRunsLaterSteps(t *testing.T) {
	f := start(t, tree{"a": "0", "b": "0", "c": "0", "d": "0"})
	f.edit(tree{"d": "earlier"}, "d")
	mark := f.edit(tree{"a": "1"}, "a").Before
	f.write(tree{"b": "person's"})
	f.edit(tree{"b": "1"}, "b")
	f.edit(tree{"b": "2", "new/e": "2"})
	f.as("other").edit(tree{"c": "theirs"})
	f.rewind(mark)
	f.holds(tree{"a": "0", "b": "person's", "c": "theirs", "d": "earlier"})
}

func TestAScopedStepSavesAFileInItsWayAndRevivesNoStaleOne(t *testing.T) {
	f := start(t, tree{"a": "stale", "b": "stale"})
	f.checkpoint()
	f.write(tree{"a": "a person's"})
	f.remove("b")
	f.step(func() {
		f.remove("a")
		f.write(tree{"a/x/y": "new", "b/x": "new"})
	}, "a/x/y", "b/x")
	f.undo()
	f.holds(tree{"a": "a person's"})
}

func TestFilesComeBackAsStepsThatCanBeUndone(t *testing.T) {
	f := start(t, tree{"d/a": "old", "d/b": "old", "c": "old"})
	mark := f.checkpoint()
	f.remove("d/a")
	f.write(tree{"d/new": "new", "c": "new"})
	req := timeline.Travel{Kind: timeline.PutBack, Target: mark, Paths: paths{"d"}}
	f.travel(req)
	f.write(tree{"d/b": "new"})
	_ = f.conflicts(req, conflicts{"d/b": restore.ExternalChange})
	req.Kind = timeline.TakeBack
	f.travel(req)
	f.holds(tree{"d/a": "old", "d/b": "old", "c": "new"})
	f.undo()
	f.holds(tree{"d/a": "old", "d/b": "new", "d/new": "new", "c": "new"})
}

func TestAuthorizeIsAskedEachTimeAndCanDeny(t *testing.T) {
	var asked []timeline.Action
	var verdict error
	f := start(t, tree{"a": "old"}).with(timeline.Options{Run: "bot", Actor: "agent", Authorize: func(_ context.Context, a timeline.Action) error {
		asked = append(asked, a)
		return verdict
	}})
	step := f.edit(tree{"a": "new"})
	f.undo()
	verdict = errors.New("not now")
	refused(t, failure(f.tl.Redo(f.ctx, plainly)), errs.Denied, "not now")
	fork := f.forkOf(step.After)
	refused(t, failure(f.tl.Fork(f.ctx, fork)), errs.Denied, "not now")
	f.holds(tree{"a": "old"})
	f.hasNoFork(fork)
	equal(t, asked[:2], []timeline.Action{{Kind: timeline.Undo, Run: "bot", Actor: "agent"}, {Kind: timeline.Redo, Run: "bot", Actor: "agent"}})
	equal(t, asked[2].Branch, fork.Branch)
}

func TestATravelThatStopsMidwayCanBeUndone(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	f.edit(tree{"a": "new", "b": "new"})
	g := f.hooked(func(op fsguard.Op) error {
		if op.Name == "rename" && strings.HasSuffix(op.Path, ".b.sprawl.part") {
			return errors.New("disk full")
		}
		return nil
	})
	refused(t, failure(g.tl.Undo(g.ctx, plainly)), errs.IO, "sprawlctl undo")
	f.holds(tree{"a": "old", "b": "new"})
	f.undo()
	f.holds(tree{"a": "new", "b": "new"})
	f.undo()
	f.holds(tree{"a": "old", "b": "old"})
}

func TestSavingBeforeATravelMayExceedTheQuota(t *testing.T) {
	f := start(t, tree{"a": "old"})
	mark := f.checkpoint()
	f = f.with(timeline.Options{Strict: true, Limits: timeline.Limits{Checkpoints: 1}})
	f.write(tree{"a": "new"})
	f.rewind(mark)
	f.undo()
	f.holds(tree{"a": "new"})
}

func TestATravelThatMakesNoSenseIsInvalid(t *testing.T) {
	f := start(t, tree{"a": "a"})
	for cause, req := range map[string]timeline.Travel{
		"not a kind":    {Kind: timeline.Edit},
		"the last turn": {Kind: timeline.Redo, Turn: true},
		"neither an id": {Kind: timeline.Revert},
		"no path":       {Kind: timeline.TakeBack, Target: f.checkpoint()},
	} {
		refused(t, failure(f.tl.Travel(f.ctx, req)), errs.Invalid, cause)
	}
}
