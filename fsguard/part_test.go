package fsguard_test

import (
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
)

func TestRemovePartTakesOnlyTheNamedFilesLeftover(t *testing.T) {
	root, batch := workspace(t, tree{"d/a": "a", "d/.a.sprawl.part": "half", "d/.b.sprawl.part": "another's", "d/.c.sprawl.part/e/f": "half"})
	ok(t, batch.RemovePart("d/a"))
	ok(t, batch.RemovePart("d/c/e/f"))
	ok(t, batch.RemovePart("gone/a"))
	ok(t, batch.Commit())
	tree{"d/a": "a", "d/.b.sprawl.part": "another's"}.Check(t, root.Path())
}

func TestAnotherProgramsPartIsNeverDeleted(t *testing.T) {
	root, batch := workspace(t, tree{".a.part": "download", "d/.b.part": "download"})
	ok(t, batch.Write("a", strings.NewReader("new"), 0o644, fsguard.Stat{}))
	ok(t, batch.RemovePart("d/b"))
	removed, err := batch.RemoveFolder("d")
	ok(t, err)
	equal(t, removed, false)
	ok(t, batch.Commit())
	tree{"a": "new", ".a.part": "download", "d/.b.part": "download"}.Check(t, root.Path())
}
