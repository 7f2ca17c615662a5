package fsguard_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

func TestAFileHeldOpenForAMomentIsWaitedFor(t *testing.T) {
	root, b := workspace(t, tree{"f": "old", "g": "old"})
	hold := func(name string) {
		f, err := os.Open(filepath.Join(root.Path(), name)) // forbids deleting
		ok(t, err)
		time.AfterFunc(20*time.Millisecond, func() { _ = f.Close() })
	}
	ok(t, write(b, "f", "new", look(t, root, "f")))
	hold("g")
	ok(t, b.Remove("g", look(t, root, "g")))
	hold("f")
	ok(t, b.Commit())
	tree{"f": "new"}.Check(t, root.Path())
}

func TestAJunctionStopsReadsAndWrites(t *testing.T) {
	root, _ := workspace(t, nil)
	elsewhere, junction := t.TempDir(), filepath.Join(root.Path(), "j")
	_ = exec.Command("cmd", "/c", "mklink", "/j", junction, elsewhere).Run()
	if _, err := os.Readlink(junction); err != nil {
		t.Skip("no junctions here")
	}
	equal(t, look(t, root, "j").Kind, fsguard.Junction)
	refused(t, everyWrite(root, "j/f", stat{}), errs.Alias)
	refused(t, everyWrite(root, "j", look(t, root, "j")), errs.Alias)
	tree{}.Check(t, elsewhere)
}
