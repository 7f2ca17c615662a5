package timeline_test

import (
	"fmt"
	"testing"

	"github.com/sprawlctl/sprawl/timeline"
)

func TestAKeyedCheckpointIsMadeOnceWhereverItsRecordsAreTorn(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.checkpoint()
	for lines := 1; lines <= 4; lines++ { // its intent, itself, its name and its answer
		opts := timeline.CheckpointOptions{Key: fmt.Sprint("key", lines), Name: fmt.Sprint("name-", lines)}
		f.write(tree{"a": opts.Key})
		before := len(f.log().Checkpoints)
		first, err := f.tl.Checkpoint(f.ctx, opts)
		ok(t, err)
		f.tear(lines)
		f.write(tree{"a": "after " + opts.Key})
		again, err := f.tl.Checkpoint(f.ctx, opts)
		ok(t, err)
		equal(t, again.ID == first.ID, lines <= 2)
		equal(t, again.Names, []string{opts.Name})
		equal(t, len(f.log().Checkpoints), before+1)
	}
}

func TestAKeyedLandingCommitsOnceWhereverItCrashes(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.checkpoint()
	f.write(tree{"a": "1"})
	opts := timeline.LandOptions{Message: "once", Key: "k"}
	f.crashEverywhere(func(f *fixture) error { return failure(f.tl.Land(f.ctx, opts)) }, func(f *fixture) {
		f.write(tree{"a": "2"})
		landed, err := f.tl.Land(f.ctx, opts)
		ok(f, err)
		equal(f, f.git("rev-list --count HEAD"), "2")
		equal(f, f.git("rev-parse HEAD"), landed.ID)
	})
}
