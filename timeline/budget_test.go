package timeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

const mib = 1 << 20

// noise returns bytes that do not compress, different for each seed.
func noise(seed, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data) // it cannot fail
	return string(data)
}

// budgeted starts a workspace with that sprawl.maxBytes and the usual size limit.
func budgeted(t *testing.T, maxBytes string) *fixture {
	f := start(t, tree{"notes": "0"})
	f.git("config sprawl.maxBytes " + maxBytes)
	tl, err := timeline.Open(f.ctx, f.dir, timeline.Options{})
	ok(t, err)
	t.Cleanup(func() { ok(t, tl.Close()) })
	f.tl = tl
	return f
}

// overBudget returns the paths that a checkpoint had no room for.
func (f *fixture) overBudget(id string) (left paths) {
	f.Helper()
	c, err := f.tl.Show(f.ctx, id)
	ok(f, err)
	for _, x := range c.Excluded {
		equal(f, x.Reason, stage.OverBudget)
		left = append(left, x.Path)
	}
	return left
}

// has is holds for one file, and prints none of it.
func (f *fixture) has(name, content string) {
	f.Helper()
	if f.files()[name] != content {
		f.Fatalf("%s holds something else", name)
	}
}

func TestALargeFileRewrittenAtEachStepNeverEndsProtection(t *testing.T) {
	f := budgeted(t, "4m")
	f.git("config sprawl.maxCheckpoints 2")
	const size, fit, steps = mib + mib/4, 3, 8
	for i := 1; i <= steps; i++ {
		step := f.edit(tree{"data": noise(i, size), "notes": fmt.Sprint(i)})
		equal(t, len(f.overBudget(step.After)) == 0, i <= fit)
		equal(t, len(step.Unsaved) == 0, i <= fit)
	}
	s := f.status()
	equal(t, s.Excluded, []stage.Exclusion{{Path: "data", Reason: stage.OverBudget, Size: size}})
	equal(t, []bool{s.Storage.OverBudget, s.Storage.Used <= 4*mib, len(s.Changes) == 0}, []bool{true, true, true})

	trip := f.undo()
	equal(t, fmt.Sprintln(trip.Left[0].Path, trip.Left[0].Reason, trip.Left[0].Lost), "data excluded_over_budget true\n")
	f.has("notes", fmt.Sprint(steps-1))
	f.has("data", noise(steps, size))
}

func TestARewindPastTheBudgetFirstSavesWhatItOverwrites(t *testing.T) {
	f := budgeted(t, "2m")
	f.write(tree{"data": noise(1, mib+1)})
	mark := f.checkpoint()
	equal(t, f.overBudget(f.edit(tree{"data": noise(2, mib+1)}).After), paths{"data"})
	f.rewind(mark)
	f.has("data", noise(1, mib+1))
	f.undo()
	f.has("data", noise(2, mib+1))
}

func TestUndoTakesBackAFileThatThereWasNoRoomFor(t *testing.T) {
	f := budgeted(t, "2m")
	f.edit(tree{"data": noise(1, mib+1)})
	f.edit(tree{"data": noise(2, mib+1)})
	f.edit(tree{"new": noise(3, mib+1)})
	f.undo()
	equal(t, len(f.files()), 2)
	f.undo()
	f.has("data", noise(1, mib+1))
	f.redo()
	f.redo()
	f.has("data", noise(2, mib+1))
	f.has("new", noise(3, mib+1))

	f.edit(tree{"data": noise(4, mib+1)})
	f.write(tree{"data": noise(5, mib+2)})
	_ = f.conflicts(anUndo, conflicts{"data": restore.ExternalChange})
}

func TestAFileLeftOutAndUntouchedIsNotCalledLost(t *testing.T) {
	f := budgeted(t, "1")
	f.write(tree{"data": noise(1, mib+1)})
	mark := f.checkpoint()
	f.edit(tree{"notes": "1"})
	equal(t, len(f.rewind(mark).Left), 0)
}

func TestKeepAppliesWhereThereAreNoSteps(t *testing.T) {
	now := time.Now()
	f := start(t, nil).with(timeline.Options{Clock: func() time.Time { return now }})
	f.git("config sprawl.keep 1w")
	first := f.checkpoint()
	for _, days := range []int{7, 1} {
		now = now.AddDate(0, 0, days)
		f.checkpoint()
	}
	refused(t, failure(f.tl.Show(f.ctx, first)), errs.Precondition, "pruned")
}

func TestAClockThatJumpsLosesNothing(t *testing.T) {
	for _, years := range []int{-40, -1, 1, 200} {
		t.Run(fmt.Sprint(years), func(t *testing.T) {
			now := time.Now()
			f := start(t, tree{"a": "0"}).with(timeline.Options{Clock: func() time.Time { return now }})
			f.git("config sprawl.keep 1w")
			for i, jump := range []int{0, years, 0, -years, 0} {
				now = now.AddDate(jump, 0, 0)
				f.edit(tree{"a": fmt.Sprint(i + 1)})
			}
			now = now.AddDate(0, 0, 1)
			f.checkpoint()
			for i := 4; i >= 0; i-- {
				f.undo()
				f.holds(tree{"a": fmt.Sprint(i)})
			}
		})
	}
}

func TestABudgetThatRunsOutMidwayCostsOnlyLargeNewFiles(t *testing.T) {
	f := budgeted(t, "3m")
	f.write(tree{"a": noise(1, mib+1), "d/b": noise(2, mib+1), "d/c": noise(3, mib+1), "e": noise(4, mib+1), "streamed": noise(5, 9*mib)})
	left := f.overBudget(f.checkpoint())
	equal(t, len(left), 3)

	// Small files go past it, and what is held already costs nothing.
	saved := slices.DeleteFunc(paths{"a", "d/b", "d/c", "e"}, func(a timeline.Address) bool { return slices.Contains(left, a) })
	f.write(tree{"small": noise(6, mib), "smaller": noise(7, mib-1), "copy": f.files()[string(saved[0])]})
	equal(t, f.overBudget(f.checkpoint()), left)
	s := f.status().Storage
	equal(t, s.Used > s.Quota && s.OverBudget, true)
	refused(t, failure(f.with(timeline.Options{Strict: true}).tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})), errs.Exhausted, "sprawl.maxBytes")

	f.git("config sprawl.maxBytes 1g")
	equal(t, f.overBudget(f.checkpoint()), nil)
	equal(t, f.status().Storage.OverBudget, false)
}

func TestAFileComesInOncePruningMakesRoom(t *testing.T) {
	f := budgeted(t, "2m")
	f.edit(tree{"data": noise(1, mib+1)})
	f.edit(tree{"data": noise(2, mib+1)})
	equal(t, f.overBudget(f.checkpoint()), paths{"data"})
	ok(t, failure(f.tl.Prune(f.ctx, timeline.PruneOptions{Keep: 1})))
	equal(t, f.overBudget(f.checkpoint()), nil)
}

func TestOnlyAFullDiskEndsProtection(t *testing.T) {
	gittest.NeedUnix(t, "ENOSPC")
	f := start(t, nil).with(timeline.Options{Limits: timeline.Limits{Bytes: 1, Checkpoints: 1, OpenSteps: 1}})
	for _, run := range []string{"one", "two", "three"} {
		f.write(tree{run: "1"})
		f.as(run).begin(timeline.StepOptions{})
	}
	f.write(tree{"a": "1"})
	full := f.hooked(func(op fsguard.Op) error {
		if strings.Contains(op.Path, "pack") && op.Name == "write" {
			return syscall.ENOSPC
		}
		return nil
	})
	refused(t, failure(full.tl.Begin(full.ctx, timeline.StepOptions{})), errs.IO, "the disk is full")
}

func TestKeepDropsOldCheckpointsAboutOnceADay(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Now()
	var told []string
	f := start(t, nil).with(timeline.Options{Clock: func() time.Time { return now }, Recovered: func(what string) { told = append(told, what) }})
	stepAfter := func(wait time.Duration) string {
		now = now.Add(wait)
		return f.edit(tree{"a": now.String()}).Before
	}
	kept := func(id string) bool { return failure(f.tl.Show(f.ctx, id)) == nil }
	first := stepAfter(0)
	stepAfter(0)
	stepAfter(400 * day)
	equal(t, kept(first), true)

	for _, bad := range []string{"30", "0d", "-1d", "soon"} {
		f.git("config sprawl.keep " + bad)
		told = nil
		stepAfter(time.Second)
		equal(t, len(told) == 1 && strings.Contains(told[0], "sprawl.keep") && kept(first), true)
		refused(t, failure(f.tl.Status(f.ctx)), errs.Invalid, bad)
	}

	f.git("config sprawl.keep 1h")
	recent := stepAfter(time.Second)
	refused(t, failure(f.tl.Show(f.ctx, first)), errs.Precondition, "pruned")
	stepAfter(time.Second)
	stepAfter(day - time.Hour)
	equal(t, kept(recent), true)
	was := f.files()
	stepAfter(2 * time.Hour)
	equal(t, kept(recent), false)
	f.undo()
	f.holds(was)
	ok(t, failure(f.tl.Verify(f.ctx)))
}

func TestAFailureToApplyKeepFailsNoStep(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.git("config sprawl.keep 30d")
	var told []string
	broken := open(fsguard.WithFaults(f.ctx, func(op fsguard.Op) error {
		if strings.Contains(op.Path, "expired") {
			return syscall.EIO
		}
		return nil
	}), t, f.dir, timeline.Options{Recovered: func(what string) { told = append(told, what) }})
	broken.edit(tree{"a": "new"})
	equal(t, len(told), 1)
	f.undo()
	f.holds(tree{"a": "old"})
}
