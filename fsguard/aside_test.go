//go:build unix

package fsguard_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

func fillAside(t *testing.T, b *fsguard.Batch) {
	t.Helper()
	ok(t, b.MkdirAside("d", 0o750))
	ok(t, b.MkdirAside("d/empty", 0o755))
	ok(t, write(b, "d/f", "one", stat{}))
	ok(t, write(b, "d/sub/g", "two", stat{}))
	ok(t, b.Symlink("d/link", "f", stat{}))
}

func TestAFolderMadeAsideLandsWholeOrNotAtAll(t *testing.T) {
	root, b := workspace(t, tree{"kept": "x", ".d.sprawl.part/old/f": "stale"})
	fillAside(t, b)
	b.Abort()
	tree{"kept": "x"}.Check(t, root.Path())

	fillAside(t, b)
	is(t, write(b, "d/f", "again", stat{}), errs.Conflict)
	equal(t, look(t, root, "d").Kind, fsguard.Missing)
	ok(t, b.Commit())
	equal(t, look(t, root, "d").Perm, 0o750)
	ok(t, b.MkdirAside("d", 0o700))
	ok(t, write(b, "d/later", "three", stat{}))
	ok(t, b.Commit())
	tree{"kept": "x", "d/f": "one", "d/sub/g": "two", "d/link": "-> f", "d/empty/": "", "d/later": "three"}.Check(t, root.Path())
}

func TestAFolderThatAppearsMeanwhileIsKeptEvenIfEmpty(t *testing.T) {
	dir := t.TempDir()
	b := open(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "rename" {
			return os.Mkdir(op.NewPath, 0o755)
		}
		return nil
	}), t, dir).NewBatch()
	fillAside(t, b)
	is(t, b.Commit(), errs.Conflict)
	tree{"d/": ""}.Check(t, dir)
}

func TestAWaitingFolderSwappedForALinkIsNeitherWrittenInNorEmptied(t *testing.T) {
	root, b := workspace(t, tree{"theirs/kept": "x"})
	ok(t, b.MkdirAside("d", 0o755))
	part := filepath.Join(root.Path(), ".d.sprawl.part")
	ok(t, os.Remove(part))
	ok(t, os.Symlink("theirs", part))
	is(t, write(b, "d/f", "ours", stat{}), errs.Alias)
	is(t, b.Commit(), errs.Conflict)
	tree{"theirs/kept": "x"}.Check(t, root.Path())
}

func TestAFileInAWaitingFolderIsVouchedForOnlyIfItIsOlderThanTheLanding(t *testing.T) {
	root, b := workspace(t, nil)
	vouched := map[fsguard.Address]stat{}
	b.Vouch(func(a fsguard.Address, st stat) { vouched[a] = st })
	ok(t, b.MkdirAside("d", 0o755))
	ok(t, write(b, "d/early", "x", stat{}))
	time.Sleep(2 * fsguard.Tick)
	ok(t, write(b, "d/late", "x", stat{}))
	ok(t, b.Commit())
	for _, a := range []fsguard.Address{"d/early", "d/late"} {
		var want stat
		if st := look(t, root, a); st.SettledAt(look(t, root, "d").Ctime) {
			want = st
		}
		equal(t, vouched[a], want)
	}
}
