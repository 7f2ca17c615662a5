package timeline_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestAnUndoDoesNotClaimWhatAnotherRunWroteMeanwhile(t *testing.T) {
	f := start(t, tree{"mine": "0", "theirs": "0"})
	f.edit(tree{"mine": "1"}, "mine")
	other := f.as("other")
	other.begin(timeline.StepOptions{Scope: paths{"theirs"}})
	f.hooked(func(op fsguard.Op) error {
		if filepath.Base(op.NewPath) == "mine" {
			return os.WriteFile(f.path("theirs"), []byte("edited"), 0o644)
		}
		return nil
	}).undo()
	other.end(timeline.EndOptions{})
	other.undo()
	f.holds(tree{"mine": "0", "theirs": "0"})
}
