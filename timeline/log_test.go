package timeline_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestLogPagesAddUpToTheWholeHistory(t *testing.T) {
	f := start(t, nil)
	for n := range 4 {
		f.edit(tree{"a": fmt.Sprint(n)})
		f.edit(nil)
		f.write(tree{"b": fmt.Sprint(n)})
		f.checkpoint()
	}
	f.as("other").edit(nil)
	undone := f.undo().Subject.ID
	open := f.begin(timeline.StepOptions{}).ID
	whole := f.log()
	equal(t, len(whole.Steps), 10)
	equal(t, []string{whole.Steps[0].ID, whole.Redo, whole.Undo}, []string{open, undone, whole.Steps[5].ID})
	for limit := 1; limit <= 3; limit++ {
		var joined timeline.Log
		for first := true; first || joined.Next != 0; first = false {
			page, err := f.tl.Log(f.ctx, timeline.LogOptions{Limit: limit, Before: joined.Next})
			ok(t, err)
			equal(t, len(page.Checkpoints) <= limit, true)
			joined.Steps, joined.Checkpoints, joined.Next = append(joined.Steps, page.Steps...), append(joined.Checkpoints, page.Checkpoints...), page.Next
		}
		equal(t, joined.Steps, whole.Steps)
		equal(t, joined.Checkpoints, whole.Checkpoints)
	}
	runs, err := f.tl.Runs(f.ctx)
	ok(t, err)
	equal(t, []string{runs[0].Name, runs[0].Cursor, runs[1].Name}, []string{"main", whole.Cursor, "other"})
}

func TestStatusSaysWhatIsNotProtected(t *testing.T) {
	f := start(t, tree{"a": "old"}).with(timeline.Options{Strict: true, Limits: timeline.Limits{Checkpoints: 1}})
	equal(t, f.status().Storage.NearLimit, false)
	mark := f.checkpoint()
	f.write(tree{"a": "new", "w": large})
	s := f.status()
	equal(t, []string{s.Cursor, s.Last, s.Head, s.Branch}, []string{mark, mark, f.git("rev-parse HEAD"), "refs/heads/main"})
	equal(t, s.Changes, []repo.Change{{Path: "a", Kind: "modified"}})
	equal(t, s.Excluded, []stage.Exclusion{{Path: "w", Reason: stage.Large, Size: int64(len(large))}})
	equal(t, s.Grade, repo.Partial)
	equal(t, s.Storage.NearLimit, true)
}

func TestStepsAndTravelWorkUnderAWatcher(t *testing.T) {
	f := start(t, tree{"d/a": "old"})
	ctx, stop := context.WithCancel(f.ctx)
	defer stop()
	stopped, err := f.tl.Watch(ctx)
	if errors.Is(err, errs.Unsupported) {
		t.Skip(err)
	}
	ok(t, err)
	other := f.with(timeline.Options{})
	refused(t, failure(other.tl.Watch(ctx)), errs.Conflict, "")
	equal(t, other.status().Watcher, timeline.Watching{InUse: true})
	equal(t, other.edit(tree{"d/a": "new", "e/f/g": "new"}).Files, paths{"d/a", "e/f/g"})
	f.undo()
	f.holds(tree{"d/a": "old"})
	stop()
	ok(t, <-stopped)
	equal(t, f.status().Watcher.InUse, false)
}
