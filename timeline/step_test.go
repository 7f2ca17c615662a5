package timeline_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

type exitStatus int

func (e exitStatus) Error() string { return "it exited" }
func (e exitStatus) ExitCode() int { return int(e) }

func TestAStepEndsWithItsOutcomeWhateverHappens(t *testing.T) {
	f := start(t, tree{"a": "old"})
	for _, c := range []struct {
		want timeline.Outcome
		exit int
		end  func(cancel func()) error
	}{
		{timeline.Completed, 0, func(func()) error { return nil }},
		{timeline.Failed, 3, func(func()) error { return exitStatus(3) }},
		{timeline.Denied, 0, func(func()) error { return fmt.Errorf("policy: %w", timeline.ErrDenied) }},
		{timeline.Interrupted, 0, func(cancel func()) error { cancel(); return errors.New("killed") }},
		{timeline.Failed, 0, func(func()) error { panic("a bug") }},
	} {
		func() {
			ctx, cancel := context.WithCancel(f.ctx)
			defer cancel()
			returned := false
			defer func() { equal(t, recover() == nil, returned) }()
			var cause error
			_, err := f.tl.Step(ctx, timeline.StepOptions{}, func(context.Context) error {
				f.write(tree{"a": "new"})
				cause = c.end(cancel)
				return cause
			})
			returned = true
			equal(t, errors.Is(err, cause), true)
		}()
		step := f.undo().Subject
		equal(t, step.Outcome, c.want)
		equal(t, step.Exit, c.exit)
		f.holds(tree{"a": "old"})
	}
}

func TestAStepRecordsWhoAndWhatWithoutSecrets(t *testing.T) {
	f := start(t, nil).with(timeline.Options{Run: "bot", Actor: "agent"})
	key := strings.TrimSpace(secret(1))
	f.begin(timeline.StepOptions{Kind: timeline.Command, Title: "use " + key, Command: []string{"deploy", key}, Receipt: "r1", Attempt: 2, Generation: 7})
	f.write(tree{"a": "a"})
	s, err := f.tl.ShowStep(f.ctx, f.end(timeline.EndOptions{}).ID[:5])
	ok(t, err)
	equal(t, fmt.Sprint(s.Run, s.Actor, s.Kind, s.Receipt, s.Attempt, s.Generation, s.Command[0], s.Files), fmt.Sprint("bot", "agent", "command", "r1", 2, 7, "deploy", paths{"a"}))
	equal(t, s.Grade, repo.Partial)
	equal(t, s.Reasons, []stage.Reason{timeline.OutsideEffects})
	equal(t, strings.Contains(fmt.Sprint(s), key), false)
}

func TestNobodyClosesAStepThatAProcessHolds(t *testing.T) {
	f := start(t, tree{"a": "old"})
	var told []string
	other := f.with(timeline.Options{Recovered: func(what string) { told = append(told, what) }})
	step := f.begin(timeline.StepOptions{})
	f.write(tree{"a": "new"})
	for _, err := range []error{
		failure(other.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})),
		failure(other.tl.Begin(f.ctx, timeline.StepOptions{})),
		failure(other.tl.End(f.ctx, timeline.EndOptions{})),
		failure(other.as("two").tl.End(f.ctx, timeline.EndOptions{Step: step.ID})),
		failure(other.tl.Undo(f.ctx, plainly)),
		failure(other.tl.Preview(f.ctx, anUndo)),
	} {
		refused(t, err, errs.Conflict, "open step")
	}
	other.as("two").checkpoint()
	equal(t, other.status().Open[0].Live, true)
	equal(t, told, nil)

	ok(t, f.tl.Close())
	equal(t, other.status().Open[0].Live, false)
	equal(t, other.log().Steps[0].Outcome, "")
	undone := other.undo().Subject
	equal(t, undone.Outcome, timeline.Interrupted)
	equal(t, len(told) == 1 && strings.Contains(told[0], step.ID), true)
	f.holds(tree{"a": "old"})
}

func TestATimedLeaseOutlivesItsProcessUntilItExpires(t *testing.T) {
	f := start(t, nil)
	timed := timeline.StepOptions{Lease: time.Hour}
	first := f.with(timeline.Options{})
	first.begin(timed)
	ok(t, first.tl.Close())
	refused(t, failure(f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})), errs.Conflict, "sprawlctl end")
	equal(t, f.end(timeline.EndOptions{Outcome: timeline.Denied}).Outcome, timeline.Denied)
	refused(t, failure(f.tl.End(f.ctx, timeline.EndOptions{})), errs.NotFound, "no such open step")

	step := f.begin(timed)
	f.with(timeline.Options{Run: "later", Clock: func() time.Time { return time.Now().Add(2 * time.Hour) }}).checkpoint()
	refused(t, failure(f.tl.End(f.ctx, timeline.EndOptions{Step: step.ID})), errs.Conflict, "ended interrupted")
}

func TestOpenStepsAreLimitedUnderTheStrictPolicy(t *testing.T) {
	f := start(t, nil).with(timeline.Options{Strict: true, Limits: timeline.Limits{OpenSteps: 1}})
	f.begin(timeline.StepOptions{})
	refused(t, failure(f.as("two").tl.Begin(f.ctx, timeline.StepOptions{})), errs.Exhausted, "sprawl.maxOpenSteps")
}

func TestAStepWhoseEndIsRefusedIsClosedAndCanBeUndone(t *testing.T) {
	f := start(t, tree{"a": "old"}).with(timeline.Options{Strict: true})
	step, err := f.tl.Step(f.ctx, timeline.StepOptions{}, func(context.Context) error {
		f.write(tree{"a": "new", "key": secret(1)})
		return nil
	})
	refused(t, err, errs.Secret, "key")
	equal(t, step.Reasons, []stage.Reason{timeline.NotCaptured})
	refused(t, failure(f.tl.Revert(f.ctx, step.ID, plainly)), errs.Precondition, "never captured")
	f.undo()
	f.holds(tree{"a": "old", "key": secret(1)})
	refused(t, failure(f.tl.Redo(f.ctx, plainly)), errs.Precondition, "never captured")
}

func TestOverlappingStepsSaySoAndContestOnlyWhatBothClaim(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old", "c": "old"})
	one, two, three := f.as("one"), f.as("two"), f.as("three")
	var inner *timeline.StepResult
	outer := one.step(func() {
		f.write(tree{"a": "one"})
		inner = two.edit(tree{"b": "two"}, "b")
		three.edit(tree{"c": "three"}, "c")
		_ = two.conflicts(anUndo, conflicts{"b": restore.ExternalChange})
	}, "a", "b")
	equal(t, inner.Overlaps, []string{outer.ID})
	equal(t, slices.Contains(outer.Overlaps, inner.ID), true)
	equal(t, outer.Reasons, []stage.Reason{timeline.Overlapped})
	refused(t, one.conflicts(anUndo, conflicts{"b": restore.ExternalChange}), errs.Conflict, inner.ID)
	three.undo()
	f.holds(tree{"a": "one", "b": "two", "c": "old"})
	equal(t, one.edit(tree{"a": "alone"}).Reasons, nil)
}

func call(name string, scope ...timeline.Address) timeline.StepOptions {
	return timeline.StepOptions{Call: name, Lease: time.Hour, Scope: scope}
}

func TestACallThatNeverEndsBlocksNothing(t *testing.T) {
	f := start(t, tree{"a": "old"})
	for _, next := range []func(){func() {}, func() { f.checkpoint() }, func() { f.end(timeline.EndOptions{}) }, func() { f.edit(nil) }, func() { f.begin(call("lost", "b")) }} {
		id := f.begin(call("lost", "a")).ID
		f.write(tree{"a": "new"})
		next()
		subject := f.preview(anUndo).Subject
		equal(t, subject.ID, id)
		equal(t, subject.Reasons, []stage.Reason{timeline.Unattended})
		f.undo()
		f.holds(tree{"a": "old"})
	}
}
