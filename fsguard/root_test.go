package fsguard_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

func TestReadsSeeFilesFoldersAndAbsence(t *testing.T) {
	root, _ := workspace(t, tree{"d/f": "text", "d/e/": "", ".git/HEAD": "ref"})
	for a, want := range map[fsguard.Address]fsguard.Kind{
		"": fsguard.Folder, "d/e": fsguard.Folder, "d/f": fsguard.File, ".git/HEAD": fsguard.File,
		"d/x": fsguard.Missing, "x/y": fsguard.Missing, "d/f/x": fsguard.Missing,
	} {
		equal(t, look(t, root, a).Kind, want)
	}
	h, err := root.Open("d/f")
	ok(t, err)
	content, err := io.ReadAll(h)
	ok(t, err)
	equal(t, string(content), "text")
	st, err := h.Stat()
	ok(t, err)
	equal(t, st, look(t, root, "d/f"))
	info, err := os.Stat(filepath.Join(root.Path(), "d", "f"))
	ok(t, err)
	equal(t, [2]int64{st.Size, st.Mtime}, [2]int64{4, info.ModTime().UnixNano()})
	ok(t, h.Close())
	is(t, h.Close(), fs.ErrClosed)

	_, err = root.Open("d/f/x")
	is(t, err, fs.ErrNotExist)
	_, err = root.Open("d/e")
	is(t, err, errs.Precondition)
}

func TestAFolderCanBeListedAgainAndCannotBeLeft(t *testing.T) {
	root, _ := workspace(t, tree{"a": "", "b/": ""})
	d, err := root.OpenDir("")
	ok(t, err)
	for range 2 {
		names, err := d.Names()
		ok(t, err)
		equal(t, strings.Join(slices.Sorted(slices.Values(names)), " "), "a b")
	}
	for _, name := range []string{"..", "b/..", ""} {
		_, err := d.Lstat(name)
		is(t, err, errs.Invalid)
		_, err = d.OpenDir(name)
		is(t, err, errs.Invalid)
	}
	ok(t, d.Close())
	equal(t, look(t, root, "a").Kind, fsguard.File)
}

func TestALinkInAnyParentStopsReadsAndWrites(t *testing.T) {
	needLinks(t)
	files := tree{"real/a/b/f": "old", "l1": "-> real", "real/l2": "-> a", "real/a/l3": "-> b", "dangling": "-> nowhere"}
	root, _ := workspace(t, files)
	was := look(t, root, "real/a/b/f")
	for _, a := range []fsguard.Address{"l1/a/b/f", "real/l2/b/f", "real/a/l3/f", "dangling/f"} {
		refused(t, everyWrite(root, a, was), errs.Alias)
		refused(t, everyWrite(root, a+"2", stat{}), errs.Alias)
		_, err := root.Lstat(a)
		is(t, err, errs.Alias)
		_, err = root.Open(a)
		is(t, err, errs.Alias)
	}
	files.Check(t, root.Path())
}

func TestALastLinkIsChangedOnlyAsALink(t *testing.T) {
	needLinks(t)
	root, b := workspace(t, tree{"f": "kept", "l": "-> f", "m": "-> f", "n": "-> f"})
	refused(t, everyWrite(root, "l", stat{}), errs.Alias)
	refused(t, everyWrite(root, "l", look(t, root, "f")), errs.Alias)
	_, err := root.Open("l")
	is(t, err, errs.Alias)
	is(t, b.Chmod("l", 0o600, look(t, root, "l")), errs.Alias)

	long := strings.Repeat("x", 700)
	ok(t, write(b, "l", "file", look(t, root, "l")))
	ok(t, b.Symlink("m", long, look(t, root, "m")))
	ok(t, b.Remove("n", look(t, root, "n")))
	ok(t, b.Commit())
	tree{"f": "kept", "l": "file", "m": "-> " + long}.Check(t, root.Path())
	target, err := root.Readlink("m")
	ok(t, err)
	equal(t, target, long)
}

func TestAHardLinkedFileIsNotChanged(t *testing.T) {
	root, b := workspace(t, tree{"f": "old"})
	ok(t, write(b, "f", "new", look(t, root, "f")))
	if os.Link(filepath.Join(root.Path(), "f"), filepath.Join(root.Path(), "g")) != nil {
		t.Skip("no hard links here")
	}
	is(t, b.Commit(), errs.Alias)
	results := everyWrite(root, "f", look(t, root, "f"))
	delete(results, "Mkdir")
	delete(results, "RemoveFolder")
	refused(t, results, errs.Alias)
	tree{"f": "old", "g": "old"}.Check(t, root.Path())
}

func TestReservedFoldersAreKnownByIdentity(t *testing.T) {
	dir := folder(t, tree{"meta/repo/HEAD": "ref", ".git/HEAD": "ref"})
	root := open(t.Context(), t, dir, filepath.Join(dir, "meta", "repo"))
	ok(t, os.Rename(filepath.Join(dir, ".git"), filepath.Join(dir, "moved")))
	for _, a := range []fsguard.Address{"meta/repo", "moved"} {
		refused(t, everyWrite(root, a.Join("HEAD"), look(t, root, a.Join("HEAD"))), errs.Reserved)
		refused(t, everyWrite(root, a+"/new/f", stat{}), errs.Reserved)
		is(t, root.NewBatch().Chmod(a, 0o700, look(t, root, a)), errs.Reserved)
		_, err := root.NewBatch().RemoveFolder(a)
		is(t, err, errs.Reserved)
	}
	tree{"meta/repo/HEAD": "ref", "moved/HEAD": "ref"}.Check(t, dir)
}

func TestNestedStateIsWrittenOnlyOnRequest(t *testing.T) {
	root, plain := workspace(t, nil)
	b := root.NewBatch()
	b.AllowNestedState()
	ok(t, write(b, "d/.sprawling/f", "x", stat{}))
	ok(t, b.Commit())
	for _, a := range []fsguard.Address{".sprawling/f", "d/.git/f", "d/.SPRAWLING/g", "d/.sprawling/.git"} {
		is(t, write(b, a, "x", stat{}), errs.Reserved)
	}
	is(t, write(plain, "d/.sprawling/g", "x", stat{}), errs.Reserved)
	tree{"d/.sprawling/f": "x"}.Check(t, root.Path())
}

func TestTheRootMayLieUnderALink(t *testing.T) {
	needLinks(t)
	dir := folder(t, tree{"real/": "", "link": "-> real"})
	b := open(t.Context(), t, filepath.Join(dir, "link")).NewBatch()
	ok(t, write(b, "f", "x", stat{}))
	ok(t, b.Commit())
	resolved, err := fsguard.RealPath(filepath.Join(dir, "link"))
	ok(t, err)
	equal(t, filepath.Base(resolved), "real")
	tree{"f": "x"}.Check(t, resolved)
}

func TestAMovedRootIsNoticed(t *testing.T) {
	dir := filepath.Join(folder(t, tree{"w/": ""}), "w")
	root := open(t.Context(), t, dir)
	expect := func(want bool) {
		moved, err := root.Moved()
		ok(t, err)
		equal(t, moved, want)
	}
	expect(false)
	ok(t, os.Rename(dir, dir+"2"))
	expect(true)
	ok(t, os.Mkdir(dir, 0o755))
	expect(true)
}

func TestCaseFoldingIsFoundWithoutWriting(t *testing.T) {
	_, err := os.Stat(filepath.Join(folder(t, tree{"a": ""}), "A"))
	for _, files := range []tree{{"a": ""}, {"a": "", "A": ""}, {"1": ""}, {}} {
		root, _ := workspace(t, files)
		equal(t, root.FoldsCase(), err == nil)
	}
}

func TestWritingInPlaceKeepsTheFilesIdentity(t *testing.T) {
	root, _ := workspace(t, tree{"f": "a long text"})
	was := look(t, root, "f")
	h, err := root.OpenInPlace("f")
	ok(t, err)
	_, err = h.WriteAt([]byte("song"), 2)
	ok(t, err)
	ok(t, h.Truncate(6))
	ok(t, h.Sync())
	ok(t, h.Close())
	tree{"f": "a song"}.Check(t, root.Path())
	equal(t, look(t, root, "f").Inode, was.Inode)
}
