package fsguard_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestWritesLandAtCommitAndTheBatchGoesOn(t *testing.T) {
	root, b := workspace(t, tree{"f": "old", ".f.sprawl.part": "stale"})
	ok(t, write(b, "f", "new", look(t, root, "f")))
	ok(t, write(b, "a/b/g", "", stat{}))
	is(t, write(b, "a/b/g", "again", stat{}), errs.Invalid)
	equal(t, look(t, root, "a/b/g").Kind, fsguard.Missing)
	ok(t, b.Commit())
	tree{"f": "new", "a/b/g": ""}.Check(t, root.Path())

	ok(t, write(b, "f", "dropped", look(t, root, "f")))
	b.Abort()
	is(t, b.Write("h", iotest.ErrReader(io.ErrUnexpectedEOF), 0o644, stat{}), io.ErrUnexpectedEOF)
	ok(t, b.Commit())
	tree{"f": "new", "a/b/g": ""}.Check(t, root.Path())
}

func TestAChangeSinceTheLastLookIsAConflictAndNothingLands(t *testing.T) {
	for _, a := range []fsguard.Address{"old", "new"} {
		root, b := workspace(t, tree{"old": "x"})
		was := look(t, root, a)
		ok(t, write(b, "first", "ours", stat{}))
		ok(t, write(b, a, "ours", was))
		tree{string(a): "theirs"}.Write(t, root.Path())
		is(t, b.Commit(), errs.Conflict)
		is(t, write(b, a, "ours", was), errs.Conflict)
		is(t, b.Remove(a, was), errs.Conflict)
		is(t, b.Chmod(a, 0o600, was), errs.Conflict)
		want := tree{"old": "x"}
		want[string(a)] = "theirs"
		want.Check(t, root.Path())
	}
}

func TestAFileThatAppearsAtTheLastMomentIsKept(t *testing.T) {
	dir := t.TempDir()
	b := open(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "rename" {
			return os.WriteFile(op.NewPath, []byte("theirs"), 0o644)
		}
		return nil
	}), t, dir).NewBatch()
	ok(t, write(b, "f", "ours", stat{}))
	is(t, b.Commit(), errs.Conflict)
	tree{"f": "theirs"}.Check(t, dir)
}

func TestAPartSwappedForALinkDoesNotLand(t *testing.T) {
	needLinks(t)
	root, b := workspace(t, tree{"kept": "x", ".f.sprawl.part": "-> kept"})
	ok(t, write(b, "f", "ours", stat{}))
	tree{".f.sprawl.part": "-> kept"}.Write(t, root.Path())
	is(t, b.Commit(), errs.Conflict)
	tree{"kept": "x"}.Check(t, root.Path())
}

func TestAReservedFolderPutInPlaceOfOneAlreadyWrittenInIsRefused(t *testing.T) {
	root, b := workspace(t, tree{".git/hooks/kept": "x", "d/hooks/f": "x"})
	ok(t, b.Remove("d/hooks/f", look(t, root, "d/hooks/f")))
	d := filepath.Join(root.Path(), "d")
	ok(t, cmp.Or(os.RemoveAll(d), os.Rename(filepath.Join(root.Path(), ".git"), d)))
	is(t, write(b, "d/hooks/pre-commit", "ours", stat{}), errs.Reserved)
	tree{"d/hooks/kept": "x"}.Check(t, root.Path())
}

func TestNamesAtTheLengthLimitWork(t *testing.T) {
	root, b := workspace(t, nil)
	names := []string{strings.Repeat("n", 249), strings.Repeat("n", 250), strings.Repeat("n", 255), strings.Repeat("n", 254) + "m", strings.Repeat("語", 85)}
	for _, content := range []string{"created", "replaced"} {
		want := tree{}
		for _, name := range names {
			want[name] = content + name
			ok(t, write(b, fsguard.Address(name), want[name], look(t, root, fsguard.Address(name))))
		}
		for name := range gittest.Read(t, root.Path()) {
			equal(t, fsguard.Skipped(name), want[name] == "")
		}
		ok(t, b.Commit())
		want.Check(t, root.Path())
	}
}

func TestNamesThatDifferInCaseNeverShareAFile(t *testing.T) {
	root, b := workspace(t, nil)
	want := tree{"name": "lower"}
	ok(t, write(b, "name", "lower", stat{}))
	if err := write(b, "NAME", "upper", stat{}); root.FoldsCase() {
		is(t, err, errs.Conflict)
	} else {
		ok(t, err)
		want["NAME"] = "upper"
	}
	ok(t, b.Commit())
	want.Check(t, root.Path())
}

func TestFilesAndFoldersTradePlaces(t *testing.T) {
	root, b := workspace(t, tree{"d/f": "x", "d/.g.sprawl.part": "stale", "f": "x", "full/f": "x", "full/.f.sprawl.part": "stale"})
	is(t, write(b, "d", "file", look(t, root, "d")), errs.Precondition)
	is(t, write(b, "f/g", "file", stat{}), errs.Conflict)
	is(t, b.Mkdir("f", 0o755), errs.Conflict)
	ok(t, write(b, "waiting/f", "x", stat{}))
	ok(t, b.Remove("d/f", look(t, root, "d/f")))
	ok(t, b.Remove("no/such", stat{}))
	for a, want := range map[fsguard.Address]bool{"d": true, "full": false, "waiting": false, "f": false, "no/such": false} {
		removed, err := b.RemoveFolder(a)
		ok(t, err)
		equal(t, removed, want)
	}
	ok(t, write(b, "d", "file", stat{}))
	ok(t, b.Remove("f", look(t, root, "f")))
	ok(t, b.Mkdir("f/e", 0o755))
	ok(t, b.Mkdir("full", 0o755))
	ok(t, b.Commit())
	tree{"d": "file", "f/e/": "", "full/f": "x", "full/.f.sprawl.part": "stale", "waiting/f": "x"}.Check(t, root.Path())
}

func TestModesAreExactAndAPartIsPrivateUntilThen(t *testing.T) {
	needModes(t)
	dir := t.TempDir()
	root := open(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "write" {
			equal(t, modeOf(t, op.Path)&0o077, 0)
		}
		return nil
	}), t, dir)
	b := root.NewBatch()
	ok(t, b.Write("open", strings.NewReader("x"), 0o4777, stat{}))
	ok(t, b.Write("shut", strings.NewReader("x"), 0, stat{}))
	ok(t, b.Mkdir("d", 0o1777))
	ok(t, b.Commit())
	equal(t, modeOf(t, dir, "open"), fs.ModeSetuid|0o777)
	equal(t, modeOf(t, dir, "shut"), 0)
	equal(t, look(t, root, "d").Perm, 0o1777)
	ok(t, b.Chmod("d", 0o700, look(t, root, "d")))
	ok(t, b.Commit())
	equal(t, modeOf(t, dir, "d"), 0o700)
}

func TestAReadOnlyFileCanBeReplacedAndRemoved(t *testing.T) {
	root, b := workspace(t, tree{"f": "old", "g": "old"})
	ok(t, b.Chmod("f", 0o444, look(t, root, "f")))
	ok(t, b.Chmod("g", 0o444, look(t, root, "g")))
	ok(t, b.Commit())
	ok(t, b.Write("f", strings.NewReader("new"), 0o444, look(t, root, "f")))
	ok(t, b.Remove("g", look(t, root, "g")))
	ok(t, b.Commit())
	tree{"f": "new"}.Check(t, root.Path())
}

// recording returns a context that notes operations as "name path".
func recording(ctx context.Context, dir string) (context.Context, func() string) {
	var mu sync.Mutex
	var ops []string
	return fsguard.WithFaults(ctx, func(op fsguard.Op) error {
		mu.Lock()
		defer mu.Unlock()
		path, err := filepath.Rel(dir, op.Path)
		ops = append(ops, op.Name+" "+filepath.ToSlash(path))
		return err
	}), func() string { return strings.Join(ops, ", ") }
}

func TestAFileIsSyncedBeforeItsRenameAndLinksLandLast(t *testing.T) {
	needLinks(t)
	dir := t.TempDir()
	ctx, ops := recording(t.Context(), dir)
	b := open(ctx, t, dir).NewBatch()
	ok(t, b.Symlink("a", "z", stat{}))
	ok(t, write(b, "z", "x", stat{}))
	ok(t, b.Commit())
	equal(t, ops(), "link .a.sprawl.part, create .z.sprawl.part, write .z.sprawl.part, chmod .z.sprawl.part, sync .z.sprawl.part, rename .z.sprawl.part, rename .a.sprawl.part, sync .")
}

func TestManyWritersShareABatchAndEverythingIsSyncedOnce(t *testing.T) {
	const files, folders = 60, 7 // too few for one sync of the filesystem
	dir, want := t.TempDir(), tree{}
	ctx, ops := recording(t.Context(), dir)
	b := open(ctx, t, dir).NewBatch()
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range files {
		name := fmt.Sprintf("d%d/f%d", i%folders, i)
		want[name] = name
		writers.Go(func() error { return write(b, fsguard.Address(name), name, stat{}) })
	}
	ok(t, writers.Wait())
	ok(t, b.Commit())
	want.Check(t, dir)
	equal(t, strings.Count(ops(), "sync "), files+folders+1)
}

func TestAFaultAtAnyOperationLeavesWholeFilesAndTheNextTryMends(t *testing.T) {
	before, after := tree{"f": "old", "gone/g": "old"}, tree{"f": "new", "d/e/h": "new"}
	apply := func(ctx context.Context, dir string) error {
		root := open(ctx, t, dir)
		b := root.NewBatch()
		defer b.Abort()
		err := b.Remove("gone/g", look(t, root, "gone/g"))
		if err == nil {
			_, err = b.RemoveFolder("gone")
		}
		for _, a := range []fsguard.Address{"f", "d/e/h"} {
			err = cmp.Or(err, write(b, a, "new", look(t, root, a)))
		}
		if err != nil {
			return err
		}
		return b.Commit()
	}
	for _, crash := range []bool{false, true} {
		for n := int64(1); ; n++ {
			dir := folder(t, before)
			ctx, reached := failing(t.Context(), n, crash)
			err := apply(ctx, dir)
			if !reached() {
				ok(t, err)
				break
			}
			is(t, err, errInjected)
			equal(t, crash || !strings.Contains(fmt.Sprint(gittest.Read(t, dir)), ".part"), true)
			files := gittest.Read(t, dir)
			equal(t, files["f"] == "old" || files["f"] == "new", true)
			h, there := files["d/e/h"]
			equal(t, !there || h == "new", true)
			ok(t, apply(t.Context(), dir))
			after.Check(t, dir)
		}
	}
}

func TestAFolderSwappedForALinkAtAnyOperationLetsNothingOut(t *testing.T) {
	needLinks(t)
	for n := 1; ; n++ {
		outside := tree{"sub/f": "theirs", "sub/.f.sprawl.part": "theirs"}
		dir, elsewhere := folder(t, tree{"d/sub/f": "old"}), folder(t, outside)
		var mu sync.Mutex
		count := 0
		root := open(fsguard.WithFaults(t.Context(), func(fsguard.Op) error {
			mu.Lock()
			defer mu.Unlock()
			count++
			if count != n {
				return nil
			}
			d := filepath.Join(dir, "d")
			return cmp.Or(os.Rename(d, d+"2"), os.Symlink(elsewhere, d))
		}), t, dir)
		b := root.NewBatch()
		err := cmp.Or(write(b, "d/sub/f", "ours", look(t, root, "d/sub/f")), write(b, "d/new/g", "ours", stat{}), b.Commit())
		outside.Check(t, elsewhere)
		if err != nil {
			is(t, err, errs.Alias)
		}
		if count < n {
			ok(t, err)
			return
		}
	}
}

func TestAFolderSwappedForALinkOverAndOverLetsNothingOut(t *testing.T) {
	needLinks(t)
	elsewhere := t.TempDir()
	root, b := workspace(t, tree{"folder/": "", "link": "-> " + elsewhere})
	ctx, stop := context.WithCancel(t.Context())
	var swapper sync.WaitGroup
	swapper.Go(func() {
		d := filepath.Join(root.Path(), "d")
		for i := 0; ctx.Err() == nil; i++ {
			// Moving d aside first also clears a d that the writer has made.
			_ = os.Rename(d, fmt.Sprint(d, i))
			for _, name := range []string{"folder", "link"} {
				if path := filepath.Join(root.Path(), name); os.Rename(path, d) == nil {
					_ = os.Rename(d, path)
				}
			}
		}
	})
	for tries, stopped := 0, 0; tries < 100 || stopped == 0; tries++ {
		a := fsguard.Address(fmt.Sprint("d/f", tries))
		if cmp.Or(write(b, a, "x", stat{}), b.Mkdir(a+"d", 0o755), b.Commit()) != nil {
			stopped++
		}
	}
	stop()
	swapper.Wait()
	tree{}.Check(t, elsewhere)
}

func BenchmarkWriteAThousandFiles(b *testing.B) {
	root, batch := workspace(b, nil)
	for b.Loop() {
		for i := range 1000 {
			a := fsguard.Address(fmt.Sprintf("d%d/f%d", i%50, i))
			ok(b, write(batch, a, "content", look(b, root, a)))
		}
		ok(b, batch.Commit())
	}
}

func TestBreakingHardLinksChangesOnlyTheNamesGiven(t *testing.T) {
	root, b := workspace(t, tree{"kept": "old"})
	was := map[fsguard.Address]stat{"removed": {}, "a": {}, "b": {}, "later": {}}
	for a := range was {
		if os.Link(filepath.Join(root.Path(), "kept"), filepath.Join(root.Path(), string(a))) != nil {
			t.Skip("no hard links here")
		}
	}
	for a := range was {
		was[a] = look(t, root, a)
	}
	b.BreakHardLinks()
	is(t, b.Chmod("a", 0o600, was["a"]), errs.Alias)
	ok(t, write(b, "a", "new a", was["a"]))
	ok(t, b.Remove("removed", was["removed"]))
	ok(t, write(b, "b", "new b", was["b"]))
	ok(t, b.Commit())
	tree{"kept": "old", "a": "new a", "b": "new b", "later": "old"}.Check(t, root.Path())

	ok(t, os.WriteFile(filepath.Join(root.Path(), "kept"), []byte("someone's"), 0o644))
	is(t, write(b, "later", "new", was["later"]), errs.Conflict)
}

func TestOnlyAFileThatHasSettledIsVouchedFor(t *testing.T) {
	root, b := workspace(t, nil)
	vouched := map[fsguard.Address]stat{}
	b.Vouch(func(a fsguard.Address, st stat) { vouched[a] = st })
	ok(t, write(b, "settled", "1", stat{}))
	ok(t, write(b, "rewritten", "1", stat{}))
	ok(t, b.Symlink("link", "settled", stat{}))
	time.Sleep(2 * fsguard.Tick)
	tree{".rewritten.sprawl.part": "2"}.Write(t, root.Path())
	ok(t, b.Commit())
	equal(t, len(vouched), 1)
	equal(t, vouched["settled"], look(t, root, "settled"))
}
