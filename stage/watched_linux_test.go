package stage_test

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/watch"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// watch starts a watcher, which captures reach directly or by its socket.
func (f *fixture) watch(bySocket bool) *watch.Watcher {
	f.Helper()
	f.capture()
	w, err := watch.Start(f.Context(), f.dir, fsguard.OpenStore(f.Context(), f.state))
	if errors.Is(err, errs.Unsupported) {
		f.Skip(err)
	}
	ok(f, err)
	f.Cleanup(func() { _ = w.Close() })
	if !bySocket {
		f.engine().Use(w)
	}
	return w
}

// warmUp captures until the watcher covers everything and has no news.
func (f *fixture) warmUp() {
	settle()
	f.capture()
	f.capture()
}

// watched captures, and checks the result against a cold walk. That one names
// every path as its scope, so that it neither asks nor helps the watcher.
func (f *fixture) watched(strict bool) {
	f.Helper()
	var got, want outcome
	ok(f, f.engine().Update(f.ctx, func(tx *engine.Tx) error {
		previous, err := tx.Previous()
		ok(f, err)
		everything := stage.Scope{"a", "b", "a.o", "c d", "é[1]"} // a history may have staged these
		for path := range f.describe(previous.Snapshot, nil).Nodes {
			everything = append(everything, path)
		}
		entries, err := os.ReadDir(f.dir)
		ok(f, err)
		for _, e := range entries {
			everything = append(everything, fsguard.Address(e.Name()))
		}
		draft := func(scope stage.Scope) (*engine.Draft, outcome) {
			var clean stage.Scope
			for _, a := range scope {
				// A path beyond a link is refused, and the link itself stands for it.
				if !fsguard.Skipped(a.Base()) && (stage.Scope{a}).Direct(tx.Root) == nil {
					clean = append(clean, a)
				}
			}
			d, err := tx.Draft(f.ctx, repo.Request{Scope: clean, Strict: strict}, engine.Purpose{})
			if err != nil {
				return nil, f.describe(nil, err)
			}
			d.Snapshot.Manifest.Named = nil // what the cold walk saves only for having named it
			return d, f.describe(d.Snapshot, nil)
		}
		var d, cold *engine.Draft
		if d, got = draft(nil); d != nil {
			defer d.Close()
		}
		ok(f, os.Rename(f.cache(), f.cache()+".aside"))
		if cold, want = draft(everything); cold != nil {
			cold.Close()
		}
		ok(f, os.Rename(f.cache()+".aside", f.cache()))
		if d != nil {
			_, err = d.Pin(f.ctx)
		}
		return err
	}))
	equal(f, got, want)
	if got.Error != "" && !strict {
		f.Fatal(got.Error)
	}
}

func TestAWatchedCaptureIsAWalkedOne(t *testing.T) {
	eachSeed(t, 6, func(h *history) {
		h.git("config", "sprawl.maxFileSize", "500")
		h.watch(h.oneIn(2))
		for range 40 {
			for range h.random.IntN(6) {
				h.anyChange()
			}
			switch req := h.request(); {
			case len(req.Scope) > 0:
				h.capture(req.Scope...)
			case h.oneIn(8):
				_, err := h.Changes(h.ctx, repo.Comparison{})
				ok(h, err)
			default:
				h.watched(req.Strict)
			}
		}
	})
}

// enters reports whether work opens the folder.
func (f *fixture) enters(folder string, work func()) bool {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	ok(f, err)
	defer func() { ok(f, unix.Close(fd)) }()
	_, err = unix.InotifyAddWatch(fd, f.path(folder), unix.IN_OPEN)
	ok(f, err)
	work()
	n, _ := unix.Read(fd, make([]byte, 4096))
	return n > 0
}

func TestAWatchedCaptureSkipsTheWalk(t *testing.T) {
	for _, bySocket := range []bool{false, true} {
		t.Run("by socket "+strconv.FormatBool(bySocket), func(t *testing.T) {
			files := tree{"near/f": "1"}
			for i := range 100 { // a walk does not open a small folder
				files["far/"+strconv.Itoa(i)] = "1"
			}
			f := start(t, files)
			capture := func() { f.checkStored(f.capture(), "near/f") }
			w := f.watch(bySocket)
			f.warmUp()
			f.write(tree{"near/f": "2"})
			equal(t, f.enters("far", capture), false)
			ok(t, w.Close())
			f.write(tree{"near/f": "3"})
			equal(t, f.enters("far", capture), true)
		})
	}
}

func (f *fixture) checkStored(s *stage.Snapshot, name string) {
	f.Helper()
	content, err := os.ReadFile(f.path(name))
	ok(f, err)
	equal(f, f.git("cat-file", "blob", f.node(s, fsguard.Address(name)).ID.String()), string(content))
}

func TestAWatchedCaptureSeesWhatEventsDoNotTell(t *testing.T) {
	for name, change := range map[string]func(*fixture, *watch.Watcher){
		"a dead watcher": func(f *fixture, w *watch.Watcher) {
			ok(f, w.Close())
			f.write(tree{"d/f": "2"})
		},
		"a restarted watcher": func(f *fixture, w *watch.Watcher) {
			ok(f, w.Close())
			f.write(tree{"d/f": "2"})
			next, err := watch.Start(f.Context(), f.dir, fsguard.OpenStore(f.Context(), f.state))
			ok(f, err)
			f.engine().Use(next)
		},
		"more changes than the watcher remembers": func(f *fixture, _ *watch.Watcher) {
			deep := strings.Repeat(strings.Repeat("x", 250)+"/", 12)
			f.write(tree{deep: ""})
			f.warmUp()
			f.write(tree{"d/f": "2", deep + "0": ""})
			for i := range 3000 {
				f.move(deep+strconv.Itoa(i), deep+strconv.Itoa(i+1))
			}
		},
		"a changed exclude file":      func(f *fixture, _ *watch.Watcher) { f.write(tree{".git/info/exclude": "loose\n"}) },
		"a changed ignore file":       func(f *fixture, _ *watch.Watcher) { f.write(tree{".gitignore": ""}) },
		"a changed index":             func(f *fixture, _ *watch.Watcher) { f.git("add", "-f", "d/out") },
		"a changed setting":           func(f *fixture, _ *watch.Watcher) { f.git("config", "sprawl.allowSecret", ".env") },
		"an edit in a private folder": func(f *fixture, _ *watch.Watcher) { f.write(tree{"local/deep/x": "2", "local/new/x": "1"}) },
		"a skipped folder":            func(f *fixture, _ *watch.Watcher) { f.git("config", "sprawl.skip", "local") },
		"a protected folder":          func(f *fixture, _ *watch.Watcher) { f.git("config", "sprawl.protect", "d/out") },
		"the vault turned off":        func(f *fixture, _ *watch.Watcher) { f.git("config", "sprawl.vault", "false") },
		"a new repository":            func(f *fixture, _ *watch.Watcher) { f.git("init", "-q", "d") },
		"a commit in a nested repository": func(f *fixture, _ *watch.Watcher) {
			f.git("init", "-q", "d")
			f.warmUp()
			f.git("-C", "d", "commit", "-qm", "inner", "--allow-empty")
		},
		"a folder that only a look stopped watching": func(f *fixture, _ *watch.Watcher) {
			f.write(tree{".git/info/exclude": "u\n"})
			_, err := f.Changes(f.ctx, repo.Comparison{})
			ok(f, err)
			f.write(tree{".git/info/exclude": "", "u/f": "2"})
		},
		"a folder that a scoped capture let in": func(f *fixture, _ *watch.Watcher) {
			f.write(tree{"d/.gitignore": "!out\n"})
			f.capture("d")
			f.write(tree{"d/out/x": "2"})
		},
		"a write to a hard link outside": func(f *fixture, _ *watch.Watcher) {
			outside := f.TempDir() + "/link"
			ok(f, os.Link(f.path("d/f"), outside))
			ok(f, os.WriteFile(outside, []byte("2"), 0o644))
		},
		"writes through a mapping": func(f *fixture, _ *watch.Watcher) {
			file, err := os.OpenFile(f.path("d/f"), os.O_RDWR, 0)
			ok(f, err)
			mapped, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
			ok(f, errors.Join(err, file.Close()))
			f.Cleanup(func() { ok(f, unix.Munmap(mapped)) })
			mapped[0] = '2'
			f.warmUp()
			mapped[0] = '3' // the page is dirty already, so the times stay
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{".gitignore": "out\nlocal\n", "d/f": "1"})
			f.write(tree{".git/info/exclude": "", "d/out/x": "1", "local/deep/x": "1", "d/loose": "1", "d/.env": "A=1", "u/f": "1"})
			w := f.watch(false)
			f.warmUp()
			change(f, w)
			f.watched(false)
		})
	}
}

func TestAStrictWatchedCaptureRefusesWhatWasWithheldBefore(t *testing.T) {
	f := start(t, tree{"d/f": "1"})
	f.write(tree{"d/key": token(1)})
	f.watch(false)
	f.warmUp()
	_, err := f.try(repo.Request{Strict: true}, true)
	equal(t, errs.CodeOf(err), errs.Secret)
}
