package timeline_test

import (
	"testing"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestAnotherSystemsFolderIsListedAndNeverRewound(t *testing.T) {
	f := start(t, tree{"a": "1", "d/.svn/tracked": "1"})
	f.write(tree{".jj/op": "1", ".hg/dirstate": "1", "e/.sl/x": "1", "d/.svn/wc.db": "1", "d/.svn/lock": "", "d/.hg": "a file"})
	first := f.checkpoint()
	listed := map[timeline.Address]stage.Reason{}
	for _, x := range f.status().Excluded {
		listed[x.Path] = x.Reason
	}
	why := stage.OtherVCS
	equal(t, listed, map[timeline.Address]stage.Reason{".jj": why, ".hg": why, "e/.sl": why, "d/.svn/wc.db": why, "d/.svn/lock": why})

	f.edit(tree{"a": "2", "d/.svn/tracked": "2", ".jj/op": "2", "new/.jj/op": "2"})
	f.step(func() {
		f.write(tree{".jj/op2": "3", "d/.svn/wc.db": "3", "d/.svn/journal": "3"})
		f.remove("d/.svn/lock")
		f.remove(".hg/dirstate")
	})
	want := f.files()
	want["a"], want["d/.svn/tracked"] = "1", "1"
	f.undo() // the last step changed nothing, so this is the one before
	f.holds(want)
	f.rewind(first)
	f.holds(want)

	f.step(func() { f.git("rm -q d/.svn/tracked") })
	f.undo()
	f.holds(want)
}

func TestAnOldCheckpointThatHoldsAnotherSystemsFolderLeavesItAlone(t *testing.T) {
	f := start(t, tree{"a": "1", ".jj/changed": "1", ".jj/d/gone": "1", ".hg/gone": "1"})
	id := f.checkpoint()
	f.git("rm -rq --cached .jj .hg")
	f.remove(".jj/d")
	f.remove(".hg")
	f.write(tree{"a": "2", ".jj/changed": "2", ".jj/new": "2"})
	ok(t, (*engine.Workspace)(f.tl.Repo()).Update(f.ctx, func(tx *engine.Tx) error {
		old, err := tx.Load(id)
		ok(t, err)
		old.Snapshot.Manifest.Version = 1 // which stored such files though git did not track them
		live, err := tx.Look(f.ctx, nil)
		ok(t, err)
		deltas, err := stage.Diff(old.Snapshot, live)
		ok(t, err)
		planner, err := tx.Planner(live)
		ok(t, err)
		p, err := planner.Plan(f.ctx, plan.Move{Target: old.Snapshot, Goals: plan.Reverse(deltas), FilesOnly: true})
		ok(t, err)
		return p.Apply(f.ctx)
	}))
	f.holds(tree{"a": "1", ".jj/changed": "2", ".jj/new": "2"})
}

func TestWhatAnOldCheckpointIgnoredIsNotTakenForRebuiltOutput(t *testing.T) {
	f := start(t, tree{".gitignore": "build\n"})
	f.write(tree{"build/app.js": "1"})
	id := f.checkpoint()
	f.remove("build")
	ok(t, (*engine.Workspace)(f.tl.Repo()).Update(f.ctx, func(tx *engine.Tx) error {
		old, err := tx.Load(id)
		ok(t, err)
		old.Snapshot.Manifest.Version = 1 // which noted every ignored path as output is now
		live, err := tx.Look(f.ctx, nil)
		ok(t, err)
		deltas, err := stage.Diff(old.Snapshot, live)
		ok(t, err)
		planner, err := tx.Planner(live)
		ok(t, err)
		p, err := planner.Plan(f.ctx, plan.Move{Target: old.Snapshot, Goals: plan.Reverse(deltas), FilesOnly: true})
		ok(t, err)
		left := p.Preview.Left
		equal(t, len(left), 1)
		equal(t, left[0].Lost && !left[0].Rebuilt, true)
		return nil
	}))
}
