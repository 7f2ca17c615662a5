package watch_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/watch"
	"github.com/sprawlctl/sprawl/internal/watch/watchtest"
	"github.com/sprawlctl/sprawl/stage"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A fixture is a workspace, and a client that holds one token.
type fixture struct {
	testing.TB
	*watchtest.Faults
	ctx           context.Context
	root, outside string
	watcher       *watch.Watcher
	token         string
}

func newFixture(t testing.TB, files ...string) *fixture {
	watchtest.Require(t)
	base := t.TempDir()
	f := &fixture{TB: t, outside: base, root: filepath.Join(base, "a space", strings.Repeat("long", 30))}
	f.ctx, f.Faults = watchtest.New(t.Context())
	for _, name := range append(files, ".git/HEAD") {
		f.write(name, "content")
	}
	return f
}

// watched returns a fixture with every folder covered and no change pending.
func watched(t testing.TB, files ...string) *fixture {
	f := newFixture(t, files...)
	f.start()
	f.coverAll()
	return f
}

func stateOf(root string) *fsguard.Store {
	return fsguard.OpenStore(context.Background(), filepath.Join(root, ".git", "sprawling"))
}

func (f *fixture) start() {
	w := must(watch.Start(f.ctx, f.root, stateOf(f.root)))
	f.Cleanup(func() { check(w.Close()) })
	f.watcher = w
}

func (f *fixture) dial(root string) *watch.Client {
	c := must(watch.Dial(root, stateOf(root)))
	f.Cleanup(func() { _ = c.Close() })
	return c
}

func (f *fixture) path(name string) string { return filepath.Join(f.root, name) }

func (f *fixture) write(name, content string) {
	check(os.MkdirAll(filepath.Dir(f.path(name)), 0o777))
	check(os.WriteFile(f.path(name), []byte(content), 0o666))
}

func (f *fixture) coverAll() {
	check(f.watcher.Cover(f.ctx, picture{}.walk(f.root, ""), true))
	f.since()
}

func (f *fixture) since() stage.Events {
	c := must(f.watcher.Since(f.ctx, f.token))
	f.token = c.Token
	return c
}

func (f *fixture) expect(want ...fsguard.Address) {
	f.Helper()
	if c := f.since(); !c.Known || !slices.Equal(c.Paths, want) {
		f.Fatalf("got %+v, want %q", c, want)
	}
}

func (f *fixture) expectUnknown(why string) {
	f.Helper()
	if c := f.since(); c.Known || !strings.Contains(c.Why, why) {
		f.Fatalf("got %+v, want a reason with %q", c, why)
	}
}

// mapFile maps the first byte of a file for writing, and closes the file.
func mapFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer func() { check(file.Close()) }()
	return unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// kernelWatches counts the inotify watches of this process.
func kernelWatches() (n int) {
	for _, info := range must(filepath.Glob("/proc/self/fdinfo/*")) {
		text, _ := os.ReadFile(info)
		n += strings.Count(string(text), "inotify wd:")
	}
	return n
}
