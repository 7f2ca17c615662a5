package fsguard_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// needOrdinaryUser makes root, whom modes do not bind, act as nobody.
func needOrdinaryUser(t *testing.T) {
	t.Helper()
	if os.Geteuid() == 0 {
		t.Setenv("TMPDIR", "/tmp")
		if syscall.Seteuid(65534) != nil {
			t.Skip("root is the only user here")
		}
		t.Cleanup(func() { ok(t, syscall.Seteuid(0)) })
	}
	needModes(t)
}

func TestLstatAllocatesNothing(t *testing.T) {
	root, _ := workspace(t, tree{"f": ""})
	d, err := root.OpenDir("")
	ok(t, err)
	equal(t, testing.AllocsPerRun(10, func() {
		for _, name := range [...]string{"f", "missing"} {
			if _, err := d.Lstat(name); err != nil {
				t.Fatal(err)
			}
		}
	}), 0)
	ok(t, d.Close())
}

func TestAFIFOIsRefusedWithoutWaiting(t *testing.T) {
	root, _ := workspace(t, nil)
	if unix.Mkfifo(filepath.Join(root.Path(), "pipe"), 0o644) != nil {
		t.Skip("no FIFOs here")
	}
	equal(t, look(t, root, "pipe").Kind, fsguard.Special)
	_, err := root.Open("pipe")
	is(t, err, errs.Precondition)
	_, err = root.OpenDir("pipe")
	is(t, err, fs.ErrNotExist)
}

func TestOddNamesRoundTrip(t *testing.T) {
	needModes(t) // a filesystem without them has Windows' names too
	root, b := workspace(t, nil)
	want := tree{"a:b": "x", `a\..\b`: "x", "con": "x", "dot.": "x", "line\nbreak": "x", "caf\xe9": "x"}
	for name, content := range want {
		ok(t, write(b, fsguard.Address(name), content, stat{}))
	}
	ok(t, b.Commit())
	want.Check(t, root.Path())
}

func TestABatchKeepsFewFilesOpen(t *testing.T) {
	count := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		ok(t, err)
		return len(entries)
	}
	_, b := workspace(t, nil)
	before := count()
	for i := range 250 {
		ok(t, write(b, fsguard.Address(fmt.Sprintf("d%d/f", i)), "x", stat{}))
	}
	equal(t, count() < before+100, true)
	ok(t, b.Commit())
	equal(t, count() <= before, true)
}

func TestAReadOnlyFolderIsNamedAsTheCause(t *testing.T) {
	needOrdinaryUser(t)
	root, b := workspace(t, tree{"d/f": "old"})
	dir := filepath.Join(root.Path(), "d")
	ok(t, os.Chmod(dir, 0o555))
	t.Cleanup(func() { ok(t, os.Chmod(dir, 0o755)) })
	was := look(t, root, "d/f")
	for _, err := range []error{write(b, "d/f", "new", was), write(b, "d/e/g", "new", stat{}), b.Remove("d/f", was), b.Mkdir("d/e", 0o755)} {
		is(t, err, fs.ErrPermission)
		equal(t, err.Error(), fmt.Sprintf("the folder %q is read-only: permission denied", dir))
		equal(t, strings.Contains(errs.HintOf(err), "chmod u+w"), true)
	}
	tree{"d/f": "old"}.Check(t, root.Path())
}

func TestAnOwnerCanReopenWhatItHasClosedToItself(t *testing.T) {
	needOrdinaryUser(t)
	root, b := workspace(t, tree{"d/f": "x"})
	for _, a := range []fsguard.Address{"d/f", "d", ""} {
		for _, perm := range []uint32{0, 0o644, 0o200, 0o750} {
			if perm == 0 {
				ok(t, b.Mkdir("d/e", 0o755)) // for Commit to sync, behind the closed folder
			}
			ok(t, b.Chmod(a, perm, look(t, root, a)))
			ok(t, b.Commit())
			equal(t, look(t, root, a).Perm, perm)
		}
		_, err := b.RemoveFolder("d/e")
		ok(t, err)
	}
}

func TestInUseSeesWritersAndMappings(t *testing.T) {
	root, _ := workspace(t, tree{"f": "text"})
	h, err := root.Open("f")
	ok(t, err)
	equal(t, h.InUse(), false)
	writer, err := os.OpenFile(filepath.Join(root.Path(), "f"), os.O_RDWR, 0)
	ok(t, err)
	equal(t, h.InUse(), true)
	mapped, err := unix.Mmap(int(writer.Fd()), 0, 4, unix.PROT_WRITE, unix.MAP_SHARED)
	ok(t, err)
	ok(t, writer.Close())
	var disk unix.Statfs_t
	ok(t, unix.Statfs(root.Path(), &disk))
	if disk.Type != unix.OVERLAYFS_SUPER_MAGIC { // which maps the file underneath
		equal(t, h.InUse(), true)
	}
	ok(t, unix.Munmap(mapped))
	equal(t, h.InUse(), false)
	ok(t, h.Close())
}

func TestAWriterThatMeetsInUseHarmsNeither(t *testing.T) {
	root, _ := workspace(t, tree{"f": ""})
	h, err := root.Open("f")
	ok(t, err)
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 2000 && err == nil; i++ {
			err = os.WriteFile(filepath.Join(root.Path(), "f"), nil, 0o644)
		}
		done <- err
	}()
	for len(done) == 0 {
		h.InUse()
	}
	ok(t, <-done)
	ok(t, h.Close())
}
