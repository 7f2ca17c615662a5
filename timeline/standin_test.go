package timeline_test

import (
	"runtime"
	"testing"
)

func TestWithoutSymlinksAPlainFileStandsForATrackedLink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the fixture needs a real link")
	}
	f := start(t, tree{"link": "-> a", "a": ""})
	f.git("config core.symlinks false")
	f.remove("link")
	f.git("checkout link")
	f.holds(tree{"link": "a", "a": ""})
	gitsTree := func(id string) {
		t.Helper()
		f.git("add -A")
		equal(t, f.stored().git("rev-parse "+id+"^{tree}"), f.git("write-tree"))
		f.git("reset -q")
	}
	gitsTree(f.checkpoint())
	gitsTree(f.edit(tree{"link": "b"}).After)
	f.stored().remove("sprawling/cache")
	f.step(func() { f.remove("link") })
	f.undo()
	f.undo()
	f.holds(tree{"link": "a", "a": ""})
	equal(t, f.git("status --porcelain"), "")
	f.git("rm -q --cached link")
	gitsTree(f.checkpoint())
}
