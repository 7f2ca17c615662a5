package timeline_test

import (
	"testing"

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
