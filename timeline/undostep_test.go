package timeline_test

import (
	"context"
	"errors"
	"io/fs"
	"testing"

	"github.com/sprawlctl/sprawl/timeline"
)

func (f *fixture) undoStep(step *timeline.StepResult) *timeline.Trip {
	f.Helper()
	trip, err := f.tl.UndoStep(f.ctx, step, plainly)
	ok(f, err)
	return trip
}

func TestUndoStepNeverReachesAnotherStep(t *testing.T) {
	f := start(t, tree{"a": "1", "b": "1"})
	first := f.edit(tree{"a": "2"})
	idle, err := f.tl.Step(f.ctx, timeline.StepOptions{}, func(context.Context) error { return errors.New("no") })
	equal(t, err.Error(), "no")
	f.undoStep(idle)
	f.undoStep(nil)
	f.holds(tree{"a": "2", "b": "1"})

	second := f.edit(tree{"b": "2"})
	equal(t, f.undoStep(second).Kind, timeline.Undo)
	equal(t, f.log().Undo, first.ID)
	equal(t, f.undoStep(second).ChangeCount, 0)
	f.holds(tree{"a": "2", "b": "1"})

	f.edit(tree{"b": "3"})
	equal(t, f.undoStep(first).Kind, timeline.Revert)
	f.holds(tree{"a": "1", "b": "3"})
}

func TestAnExitStatusFailsAStepThatNamesNoOutcome(t *testing.T) {
	f := start(t, nil)
	f.begin(timeline.StepOptions{})
	equal(t, f.end(timeline.EndOptions{Exit: 1}).Outcome, timeline.Failed)
}

func TestNothingWorksAfterClose(t *testing.T) {
	f := start(t, tree{"a": "1"})
	ok(t, f.tl.Close())
	_, step := f.tl.Step(f.ctx, timeline.StepOptions{}, func(context.Context) error {
		t.Error("the step ran")
		return nil
	})
	for _, err := range []error{step, failure(f.tl.Status(f.ctx)), failure(f.tl.Verify(f.ctx)), failure(f.tl.Repo().Show(f.ctx, "a"))} {
		equal(t, errors.Is(err, fs.ErrClosed), true)
	}
}
