package fsguard_test

import "testing"

func TestRemovePartTakesOnlyTheNamedFilesLeftover(t *testing.T) {
	root, batch := workspace(t, tree{"d/a": "a", "d/.a.part": "half", "d/.b.part": "another's", "d/.c.part/": ""})
	ok(t, batch.RemovePart("d/a"))
	ok(t, batch.RemovePart("d/c"))
	ok(t, batch.RemovePart("gone/a"))
	ok(t, batch.Commit())
	tree{"d/a": "a", "d/.b.part": "another's", "d/.c.part/": ""}.Check(t, root.Path())
}
