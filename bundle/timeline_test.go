package bundle

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/timeline"
)

func openTimeline(t *testing.T, dir string) *timeline.Timeline {
	t.Helper()
	tl, err := timeline.Open(t.Context(), dir, timeline.Options{MustExist: true})
	must(t, err)
	t.Cleanup(func() { must(t, tl.Close()) })
	return tl
}

func step(t *testing.T, tl *timeline.Timeline, files tree) {
	t.Helper()
	_, err := tl.Step(t.Context(), timeline.StepOptions{}, func(context.Context) error {
		files.Write(t, tl.Root())
		return nil
	})
	must(t, err)
}

// crashAt returns a context in which the disk fails for good from the first
// operation that matches.
func crashAt(t *testing.T, match func(fsguard.Op) bool) context.Context {
	var crashed atomic.Bool
	return fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if crashed.Load() || match(op) {
			crashed.Store(true)
			return errors.New("crashed")
		}
		return nil
	})
}

func TestTimelineGoesOnInTheNewPlace(t *testing.T) {
	ctx, dir := t.Context(), gittest.Repo(t, tree{"a": "0"})
	tree{"staged": "in the index"}.Write(t, dir)
	git(t, dir, "add", "staged")
	tree{"staged": "on disk"}.Write(t, dir)
	old := openTimeline(t, dir)
	first, err := old.Checkpoint(ctx, timeline.CheckpointOptions{})
	must(t, err)
	step(t, old, tree{"a": "1"})
	step(t, old, tree{"a": "2", "b": "new"})
	want, err := old.Log(ctx, timeline.LogOptions{})
	must(t, err)

	bundle, _ := export(t, dir, ExportOptions{})
	dest := restore(t, bundle)
	moved := openTimeline(t, dest)
	got, err := moved.Log(ctx, timeline.LogOptions{})
	must(t, err)
	same(t, "log", want, got)

	_, err = moved.Undo(ctx, timeline.TravelOptions{})
	must(t, err)
	tree{"a": "1", "staged": "on disk"}.Check(t, dest)
	tree{"c": "here"}.Write(t, dest)
	c, err := moved.Checkpoint(ctx, timeline.CheckpointOptions{})
	must(t, err)
	same(t, "changed", []fsguard.Address{"c"}, c.Files)
	_, err = moved.Rewind(ctx, first.ID, timeline.TravelOptions{})
	must(t, err)
	tree{"a": "0", "staged": "on disk"}.Check(t, dest)
	same(t, "the index", "in the index", git(t, dest, "show", ":staged"))
	gittest.Fsck(t, dest)
}

func TestOpenStepIsDeadOnArrival(t *testing.T) {
	ctx, dir := t.Context(), gittest.Repo(t, tree{"a": "0"})
	begun, err := openTimeline(t, dir).Begin(ctx, timeline.StepOptions{Lease: time.Hour})
	must(t, err)
	tree{"a": "half done"}.Write(t, dir)
	bundle, _ := export(t, dir, ExportOptions{})
	moved := openTimeline(t, restore(t, bundle))
	step(t, moved, tree{"b": "new"})
	closed, err := moved.ShowStep(ctx, begun.ID)
	must(t, err)
	same(t, "outcome", timeline.Interrupted, closed.Outcome)
}

func TestInterruptedRewindIsNotResumed(t *testing.T) {
	ctx, dir := t.Context(), gittest.Repo(t, tree{"a": "0", "b": "0"})
	old := openTimeline(t, dir)
	first, err := old.Checkpoint(ctx, timeline.CheckpointOptions{})
	must(t, err)
	step(t, old, tree{"a": "1", "b": "1"})
	crash := crashAt(t, func(op fsguard.Op) bool { return op.NewPath == filepath.Join(old.Root(), "b") })
	if _, err := old.Rewind(crash, first.ID, timeline.TravelOptions{}); err == nil {
		t.Fatal("the rewind survived")
	}
	bundle, _ := export(t, dir, ExportOptions{})
	dest := restore(t, bundle)
	tree{"a": "0", "b": "1"}.Check(t, dest)
	trip, err := openTimeline(t, dest).Rewind(ctx, first.ID, timeline.TravelOptions{})
	must(t, err)
	same(t, "resumed", false, trip.Resumed)
	tree{"a": "0", "b": "0"}.Check(t, dest)
}

func TestHalfMadeForkIsForgotten(t *testing.T) {
	ctx, dir := t.Context(), gittest.Repo(t, tree{"a": "0"})
	old := openTimeline(t, dir)
	c, err := old.Checkpoint(ctx, timeline.CheckpointOptions{})
	must(t, err)
	fork := filepath.Join(t.TempDir(), "fork")
	crash := crashAt(t, func(op fsguard.Op) bool { return filepath.Base(op.NewPath) == "a" })
	if _, err := old.Fork(crash, timeline.ForkOptions{Checkpoint: c.ID, Dir: fork, Branch: "side"}); err == nil {
		t.Fatal("the fork survived")
	}
	bundle, _ := export(t, dir, ExportOptions{})
	moved := openTimeline(t, restore(t, bundle))
	for tl, pending := range map[*timeline.Timeline]bool{old: true, moved: false} {
		status, err := tl.Status(ctx)
		must(t, err)
		same(t, "a half-made fork", pending, status.HalfMadeFork != nil)
	}
	step(t, moved, tree{"b": "new"})
	_, err = os.Stat(fork)
	must(t, err)
}

func TestWorkspaceThatGitNeverTouchedMoves(t *testing.T) {
	dir, files := t.TempDir(), tree{"a": "1", "src/b": "2", "empty/": ""}
	files.Write(t, dir)
	tl, err := timeline.Open(t.Context(), dir, timeline.Options{})
	must(t, err)
	defer tl.Close()
	base, err := tl.Init(t.Context(), timeline.CheckpointOptions{})
	must(t, err)
	bundle, _ := export(t, dir, ExportOptions{})
	dest := t.TempDir()
	_, err = Restore(t.Context(), bundle, dest, RestoreOptions{})
	must(t, err)
	files.Check(t, dest)
	next := checkpoint(t, dest)
	same(t, "previous and tree", []string{base.ID, base.Tree}, []string{next.Previous, next.Tree})
}

func TestPruneFreesWhatCameInABundle(t *testing.T) {
	dir := gittest.Repo(t, tree{"a": "0"})
	tree{"gone": "only a checkpoint has this"}.Write(t, dir)
	blob := git(t, dir, "hash-object", "gone")
	checkpoint(t, dir)
	must(t, os.Remove(filepath.Join(dir, "gone")))
	checkpoint(t, dir)
	bundle, _ := export(t, dir, ExportOptions{})
	dest := restore(t, bundle)
	git(t, stores.Git(t, dest), "cat-file", "-e", blob)
	_, err := openTimeline(t, dest).Prune(t.Context(), timeline.PruneOptions{Keep: 1})
	must(t, err)
	if _, err := gittest.Try(t, stores.Git(t, dest), "cat-file", "-e", blob); err == nil {
		t.Error("the blob is still there")
	}
}

func TestNotesThatMakeNoSenseDoNotStopTheNextCheckpoint(t *testing.T) {
	dir := gittest.Repo(t, tree{"a": "0"})
	last := checkpoint(t, dir)
	state := fsguard.OpenStore(t.Context(), stores.State(t, dir))
	notes, err := ledger.OpenCAS(state).Put([]byte(`[{"path":"b"},{"path":"a"}]`))
	must(t, err)
	manifest, err := ledger.OpenCAS(state).Put([]byte(`{"version":2,"umask":"022","notes":"` + notes + `"}`))
	must(t, err)
	w, err := ledger.Open(state).Begin(t.Context())
	must(t, err)
	_, err = w.Add(history.Entry(last.Run, last.Actor, &history.Checkpoint{ID: last.ID, Tree: last.Tree, Manifest: string(manifest)}, history.LatestKey))
	must(t, errors.Join(err, w.Sync(), w.Close()))

	tree{"a": "1"}.Write(t, dir)
	same(t, "a", "1", git(t, stores.Git(t, dir), "show", checkpoint(t, dir).ID+":a"))
}
