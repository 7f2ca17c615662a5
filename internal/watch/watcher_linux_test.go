package watch_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/watch"
)

func manyFiles(folder string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%s/%d/file%d", folder, i/16, i))
	}
	return names
}

func TestOnlyWhatChangedIsListed(t *testing.T) {
	f := watched(t, "a", "d/b", "d/c", "ignored/x")
	first := f.token
	f.write("d/b", "new")
	f.write("ignored/x", "new")
	f.write(".git/index", "new")
	f.write("d/.c.sprawl.part", "new")
	f.expect("d/b")
	f.expect()
	check(os.Chmod(f.path("a"), 0o700))
	f.expect("a")
	f.token = first
	f.expect("a", "d/b")
}

func TestReadingIsNoChange(t *testing.T) {
	f := watched(t, manyFiles("d", 300)...)
	for range 2 {
		picture{}.walk(f.root, "")
		defer must(os.Open(f.path("d/0/file0"))).Close() //nolint:errcheck // only read
		f.expect()
	}
}

func TestForeignTokensAreUnknown(t *testing.T) {
	f := watched(t)
	for _, token := range []string{"", "x", f.token + "0", f.token + "x", watched(t).token} {
		f.token = token
		f.expectUnknown(" ")
	}
}

func TestNothingIsKnownBeforeACover(t *testing.T) {
	f := newFixture(t)
	f.start()
	f.since()
	f.expectUnknown("no folder")
	check(f.watcher.Cover(f.ctx, []fsguard.Address{""}, true))
	f.expectUnknown("newly watched")
	f.expect()
}

func TestFolderCountsAsChangedWhenCoverStartsOrStops(t *testing.T) {
	f := watched(t, "ignored/deep/x", "d/y")
	check(f.watcher.Cover(f.ctx, []fsguard.Address{"d", "ignored/deep"}, false))
	f.expect("ignored")
	f.write("ignored/deep/x", "new")
	f.expect("ignored/deep/x")
	check(f.watcher.Cover(f.ctx, []fsguard.Address{"ignored/deep"}, true))
	f.expect("d")
	f.write("d/y", "new")
	f.expect()
}

func TestCoverStaysInsideTheWorkspace(t *testing.T) {
	f := newFixture(t)
	check(os.Symlink(f.outside, f.path("link")))
	f.start()
	f.coverAll()
	for _, a := range []fsguard.Address{"..", "/etc", "a//b", "a/.", "a\x00"} {
		if err := f.watcher.Cover(f.ctx, []fsguard.Address{a}, false); !errors.Is(err, errs.Invalid) {
			t.Errorf("%q: %v", a, err)
		}
	}
	check(f.watcher.Cover(f.ctx, []fsguard.Address{"link"}, false))
	f.expect("link")
	check(os.WriteFile(filepath.Join(f.outside, "x"), nil, 0o666))
	f.expect()
}

func TestRepositoryAppearingOrGoingChangesItsFolder(t *testing.T) {
	f := watched(t, "sub/x")
	f.write("sub/.git/HEAD", "x")
	f.expect("sub")
	check(os.Chmod(f.path("sub/.git"), 0o700))
	f.expect()
	check(os.RemoveAll(f.path("sub/.git")))
	f.expect("sub")
}

func TestWriteThroughALaterOutsideLinkIsSeen(t *testing.T) {
	f := watched(t, "a")
	link := filepath.Join(f.outside, "link")
	check(os.Link(f.path("a"), link))
	f.expect("a")
	check(os.WriteFile(link, []byte("new"), 0o666))
	f.expect("a")
}

func TestMappedFileIsListedUntilItIsUnmapped(t *testing.T) {
	f := newFixture(t, "before", "d/after")
	before := must(mapFile(f.path("before")))
	f.start()
	if c := f.since(); c.Known {
		t.Fatal(c)
	}
	f.coverAll()
	after := must(mapFile(f.path("d/after")))
	f.expect("before", "d/after")
	f.expect("before", "d/after")
	if c := must(f.watcher.Since(f.ctx, "")); len(c.Paths) != 2 {
		t.Errorf("a full walk is told to reread %q", c.Paths)
	}
	check(errors.Join(unix.Munmap(before), unix.Munmap(after)))
	f.expect("before", "d/after")
	f.expect()
}

func TestFIFOIsNeverOpened(t *testing.T) {
	f := watched(t)
	check(unix.Mkfifo(f.path("pipe"), 0o666))
	f.expect("pipe")
	f.expect()
}

func TestUnreadableFileIsListedUntilItCanBeWatched(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads everything")
	}
	f := watched(t)
	check(os.WriteFile(f.path("a"), nil, 0o200))
	f.expect("a")
	f.expect("a")
	check(os.Chmod(f.path("a"), 0o600))
	f.expect("a")
	f.expect()
}

func TestOverflowIsUnknownAndThenRecovers(t *testing.T) {
	f := watched(t, "d/a")
	f.Overflow(t, f.watcher, f.root, func() { check(os.Rename(f.path("d"), f.path("e"))) })
	f.expectUnknown("faster")
	f.coverAll()
	f.write("e/a", "new")
	f.expect("e/a")
}

func TestExhaustedWatcherGivesItsWatchesBack(t *testing.T) {
	f := watched(t, manyFiles("d", 100)...)
	before := kernelWatches()
	f.Exhaust(true)
	f.coverAll()
	f.expectUnknown("inotify watches")
	if after := kernelWatches(); before < 100 || after != 2 {
		t.Errorf("%d watches became %d", before, after)
	}
	f.Exhaust(false)
	f.coverAll()
	f.expect()
}

func TestWatchesOfAFolderMovedOutAreGivenBack(t *testing.T) {
	f := watched(t, manyFiles("d", 200)...)
	check(os.Rename(f.path("d"), filepath.Join(f.outside, "d")))
	f.expect("d")
	if n := kernelWatches(); n != 2 {
		t.Errorf("%d watches", n)
	}
}

func TestWatcherEndsWhenTheWorkspaceGoes(t *testing.T) {
	for name, remove := range map[string]func(f *fixture){
		"removed":       func(f *fixture) { check(os.RemoveAll(f.root)) },
		"moved":         func(f *fixture) { check(os.Rename(f.root, f.root+"2")) },
		"no repository": func(f *fixture) { check(os.Rename(f.path(".git"), f.path("git"))) },
		"no state":      func(f *fixture) { check(os.RemoveAll(stateOf(f.root).Path(""))) },
		"parent moved": func(f *fixture) {
			check(os.Rename(filepath.Dir(f.root), filepath.Join(f.outside, "moved")))
			f.write("a", "an impostor")
			f.since()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := watched(t, "a")
			remove(f)
			<-f.watcher.Done()
			if err := f.watcher.Err(); !errors.Is(err, errs.NotFound) || kernelWatches() != 0 {
				t.Error(err)
			}
			f.expectUnknown("moved or removed")
		})
	}
}

func TestOneWatcherRunsAtATime(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(f.ctx)
	first := must(watch.Start(ctx, f.root, stateOf(f.root)))
	client := f.dial(f.root)
	if _, err := watch.Start(f.ctx, f.root, stateOf(f.root)); !errors.Is(err, errs.Conflict) {
		t.Error(err)
	}
	cancel()
	<-first.Done()
	if _, err := watch.Dial(f.root, stateOf(f.root)); !errors.Is(err, errs.NotFound) || first.Err() != nil {
		t.Error(err, first.Err())
	}
	if c := must(client.Since(f.ctx, "")); !strings.Contains(c.Why, "stopped") || client.Cover(f.ctx, nil, false) == nil {
		t.Errorf("got %+v", c)
	}
	f.start()
}

func TestSocketOfADeadWatcherIsReplacedByAPrivateOne(t *testing.T) {
	f := newFixture(t, ".git/sprawling/other")
	socket := stateOf(f.root).Path("watch.sock")
	check(unix.Mknod(socket, unix.S_IFSOCK|0o777, 0))
	if _, err := watch.Dial(f.root, stateOf(f.root)); !errors.Is(err, errs.NotFound) {
		t.Error(err)
	}
	f.start()
	if c := must(f.dial(f.root).Since(f.ctx, "")); c.Token == "" || must(os.Stat(socket)).Mode().Perm() != 0o600 {
		t.Errorf("got %+v", c)
	}
}

func TestWatcherDoesNotAnswerForACopy(t *testing.T) {
	f := watched(t)
	twin := filepath.Join(f.outside, "twin")
	check(stateOf(twin).MakeDirs(""))
	check(os.Link(stateOf(f.root).Path("watch.sock"), stateOf(twin).Path("watch.sock")))
	if c := must(f.dial(twin).Since(f.ctx, f.token)); c.Known || c.Token != "" || !strings.Contains(c.Why, "copy") {
		t.Errorf("got %+v", c)
	}
}

func TestStuckWatcherIsGivenUpOn(t *testing.T) {
	f := watched(t)
	f.Stall(t, f.watcher, func() {
		client := f.dial(f.root)
		c := must(client.Since(f.ctx, f.token))
		if err := client.Cover(f.ctx, nil, false); c.Known || !strings.Contains(c.Why, "does not answer") || err == nil {
			t.Errorf("got %+v, %v", c, err)
		}
	})
	f.expect()
}

// inOwnMounts runs the test again where it may mount, and reports whether this
// is that run.
func inOwnMounts(t *testing.T) bool {
	if os.Getenv("WATCH_TEST_MOUNTS") != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "WATCH_TEST_MOUNTS=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || strings.Contains(string(out), "--- SKIP") {
		t.Skipf("cannot mount: %v %s", err, out)
	} else if err != nil {
		t.Errorf("%v: %s", err, out)
	}
	return false
}

func TestMountsAreUnknownAndUnlistedFilesystemsStaySo(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	f := watched(t, "d/a", "e/b")
	if err := unix.Mount("none", f.path("d"), "tmpfs", 0, ""); err != nil {
		t.Skip(err)
	}
	f.expectUnknown("mounted")
	f.coverAll()
	f.write("d/new", "x")
	f.expect("d/new")
	check(unix.Unmount(f.path("d"), 0))
	f.expectUnknown("mounted")

	check(unix.Mount(f.path("e"), f.path("d"), "", unix.MS_BIND, ""))
	f.coverAll()
	f.write("e/c", "x")
	f.expect("d/c", "e/c")
	check(unix.Unmount(f.path("d"), 0))

	check(unix.Mount("none", f.path("d"), "ramfs", 0, ""))
	f.coverAll()
	f.expectUnknown("no reliable events")
	check(unix.Unmount(f.path("d"), 0))
	f.coverAll()
	f.expect()
}

func BenchmarkSince(b *testing.B) {
	files := manyFiles("d", 80_000)
	f := watched(b, files...)
	for b.Loop() {
		for _, name := range files[:3] {
			check(os.Truncate(f.path(name), 1))
		}
		if c := f.since(); !slices.Contains(c.Paths, fsguard.Address(files[0])) {
			b.Fatal(c)
		}
	}
}
