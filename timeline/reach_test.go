package timeline_test

import (
	"os"
	"slices"
	"testing"

	"github.com/sprawlctl/sprawl/timeline"
)

func TestAStepCoversAnEditMadeThroughALink(t *testing.T) {
	for _, path := range []string{"folder/x", "folder/new", "file", "folder/on/y", "dangling", "top/real/x"} {
		t.Run(path, func(t *testing.T) {
			f := start(t, tree{
				"real/x": "old", "real/on": "-> ../other", "other/y": "old",
				"folder": "-> real", "file": "-> real/x", "dangling": "-> other/z", "top": "-> .",
			})
			before := f.files()
			step := f.step(func() { ok(t, os.WriteFile(f.path(path), []byte("new"), 0o644)) }, timeline.Address(path))
			equal(t, len(step.Files), 1)
			f.undo()
			f.holds(before)
		})
	}
}

func TestAStepSaysThatALinkLeadsOutOfTheWorkspace(t *testing.T) {
	f := start(t, tree{"out": "-> " + t.TempDir()})
	step := f.step(func() { ok(t, os.WriteFile(f.path("out/x"), nil, 0o644)) }, "out/x")
	equal(t, slices.Contains(step.Reasons, timeline.OutsideEffects), true)
}
