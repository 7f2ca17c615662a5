package timeline_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestAKeyMakesEveryMutationIdempotent(t *testing.T) {
	f := start(t, nil)
	f.write(tree{"a": "0"})
	f.git("config user.name Owner")
	f.git("config user.email owner@example.com")
	f = f.with(timeline.Options{})
	// twice makes a request, repeats it, and then makes another with its key.
	twice := func(do func(other bool) (any, error)) {
		t.Helper()
		first, err := do(false)
		ok(t, err)
		files, log := f.files(), f.log()
		again, err := do(false)
		ok(t, err)
		if step, is := again.(*timeline.StepResult); is {
			equal(t, step.Replayed, true)
			step.Replayed = false
		}
		equal(t, again, first)
		refused(t, failure(do(true)), errs.Conflict, "another request")
		f.holds(files)
		equal(t, f.log(), log)
	}
	title := map[bool]string{false: "this", true: "that"}
	twice(func(other bool) (any, error) {
		return f.tl.Init(f.ctx, timeline.CheckpointOptions{Key: "init", Title: title[other]})
	})
	f.write(tree{"a": "1"})
	twice(func(other bool) (any, error) {
		return f.tl.Land(f.ctx, timeline.LandOptions{Key: "land", Message: title[other]})
	})
	twice(func(other bool) (any, error) {
		return f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{Key: "checkpoint", Title: title[other]})
	})
	mark := f.log().Cursor
	twice(func(other bool) (any, error) {
		return f.tl.Step(f.ctx, timeline.StepOptions{Key: "step", Title: title[other]}, func(context.Context) error {
			f.write(tree{"a": f.files()["a"] + "+"})
			return nil
		})
	})
	twice(func(other bool) (any, error) {
		return f.tl.Begin(f.ctx, timeline.StepOptions{Key: "begin", Title: title[other], Lease: time.Hour, Call: "1"})
	})
	f.write(tree{"b": "b"})
	f.begin(call("2"))
	for _, name := range []string{"1", "2"} {
		twice(func(other bool) (any, error) {
			return f.tl.End(f.ctx, timeline.EndOptions{Key: "end " + name, Call: name, Exit: map[bool]int{true: 1}[other]})
		})
	}
	for _, req := range []timeline.Travel{
		anUndo,
		{Kind: timeline.Redo},
		{Kind: timeline.Revert, Target: f.log().Undo},
		{Kind: timeline.TakeBack, Target: mark, Paths: paths{"a"}},
		{Kind: timeline.PutBack, Target: f.log().Cursor, Paths: paths{"b"}},
		{Kind: timeline.Rewind, Target: mark},
	} {
		twice(func(other bool) (any, error) {
			req.Key, req.FilesOnly = string(req.Kind), other
			return f.tl.Travel(f.ctx, req)
		})
	}
	fork := f.forkOf(mark)
	twice(func(other bool) (any, error) {
		fork.Key, fork.Run = "fork", title[other]
		return f.tl.Fork(f.ctx, fork)
	})
}

func TestAStepWithAUsedKeyGivesItsFirstOutcomeAndRunsNothing(t *testing.T) {
	f := start(t, nil)
	again := func(key string) error {
		return failure(f.as("main").tl.Step(f.ctx, timeline.StepOptions{Key: key}, func(context.Context) error {
			t.Error("it ran again")
			return nil
		}))
	}
	for key, cause := range map[string]error{"failed": errors.New("no"), "denied": timeline.ErrDenied} {
		_, err := f.tl.Step(f.ctx, timeline.StepOptions{Key: key}, func(context.Context) error { return cause })
		equal(t, errors.Is(err, cause), true)
	}
	refused(t, again("failed"), errs.Precondition, "ended failed")
	refused(t, again("denied"), errs.Denied, "ended denied")

	dying := f.with(timeline.Options{})
	dying.begin(timeline.StepOptions{Key: "open"})
	refused(t, again("open"), errs.Conflict, "still open")
	ok(t, dying.tl.Close())
	refused(t, again("open"), errs.Precondition, "ended interrupted")
	equal(t, f.status().Open, nil)
}
