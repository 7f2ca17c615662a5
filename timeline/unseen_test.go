package timeline_test

import (
	"testing"

	"github.com/sprawlctl/sprawl/timeline"
)

var environment = tree{"tool/pyvenv.cfg": "home", "tool/bin/activate": "1", "tool/lib/site-packages/pip.py": "theirs"}

func TestUndoNamesAFolderThatItsStepBroughtIntoTheCheckpoint(t *testing.T) {
	for name, c := range map[string]struct {
		before tree
		step   string
	}{
		"environment": {environment, ""},
		"cache":       {tree{"tool/CACHEDIR.TAG": "", "tool/old": "1"}, "rm tool/CACHEDIR.TAG"},
		"emptied":     {tree{"tool/CACHEDIR.TAG": "", "tool/old": "1"}, "rm tool/*"},
		"ignored":     {tree{".gitignore": "tool\n", "tool/old": "1"}, "rm .gitignore"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"main.go": "v1"}).withoutVault()
			f.write(c.before)
			f.run("echo mine >tool/own.py; " + c.step)
			equal(t, leftOf(f.undo()), map[timeline.Address]bool{"tool": false})
		})
	}
}

func TestUndoOfOnePathNamesItIfItsFolderWasLeftOut(t *testing.T) {
	f := start(t, tree{"main.go": "v1"})
	f.write(environment)
	f.edit(tree{"tool/own.py": "mine"})
	trip := f.travel(timeline.Travel{Kind: timeline.Undo, Paths: paths{"tool/own.py"}})
	equal(t, leftOf(trip), map[timeline.Address]bool{"tool/own.py": false})
	equal(t, f.files()["tool/own.py"], "mine")
}
