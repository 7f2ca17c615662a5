package pack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

// newHome returns an empty bare repository, laid out so that a fixture opens it.
func newHome(t testing.TB, dir string) *fixture {
	gittest.Git(t, dir, "init", "-q", "--bare", ".git")
	return fixtureAt(t, dir)
}

// mixed returns a history that is part packed and part loose.
func mixed(t testing.TB) *fixture {
	f := fixtureAt(t, gittest.Repo(t, gittest.Tree{"a": string(noise(1, 3000))}))
	f.git("repack", "-qad")
	f.commitFile("a", string(noise(1, 3000))+"more")
	return f
}

func (f *fixture) commitFile(name, content string) {
	gittest.Tree{name: content}.Write(f, f.dir)
	f.git("add", name)
	f.git("commit", "-qm", name)
}

// startOver leaves the repository with one commit, and none of its old objects.
func (f *fixture) startOver() {
	f.git("read-tree", "--empty")
	f.git("update-ref", "HEAD", f.git("commit-tree", "-m", "anew", f.git("write-tree")))
	f.git("reflog", "expire", "--expire=now", "--all")
	f.git("gc", "-q", "--prune=now")
}

func (f *fixture) clone(args ...string) *fixture {
	dir := f.TempDir()
	f.git(append(append([]string{"clone", "-q"}, args...), dir)...)
	return fixtureAt(f.TB, dir)
}

func (f *fixture) allObjects() string {
	return f.git("cat-file", "--batch-all-objects", "--batch-check")
}

// follow mirrors from, pins its HEAD, and has git confirm that nothing is missing.
func (f *fixture) follow(from *fixture) (due bool) {
	f.Helper()
	due, err := f.Mirror(f.Context(), from.Store)
	check(f, err)
	f.pin(from.id("HEAD"))
	held := f.allObjects()
	for line := range strings.Lines(from.allObjects()) {
		if !strings.Contains(held, strings.TrimSpace(line)) {
			f.Fatalf("the mirror lacks %s", line)
		}
	}
	gittest.Fsck(f, f.dir)
	return due
}

// pinned is what Release is told: the objects that refs reach, as git has it.
func (f *fixture) pinned() (func(ID) bool, error) {
	list := f.git("rev-list", "--objects", "--all", "--missing=allow-any")
	return func(id ID) bool { return strings.Contains(list, id.String()) }, nil
}

func notAsked() (func(ID) bool, error) { return nil, errors.New("asked what is needed") }

// unshared returns the bytes of the mirrored files that have no other name.
func (f *fixture) unshared() (bytes int64) {
	names, err := f.packs.Names("")
	check(f, err)
	notes, err := f.notes.Names("")
	check(f, err)
	names = slices.DeleteFunc(names, func(file string) bool { return isOurs(notes, strings.TrimSuffix(file, filepath.Ext(file))) })
	loose, err := f.Loose()
	check(f, err)
	for _, id := range loose {
		names = append(names, "../"+looseName(id))
	}
	for _, name := range names {
		st, err := f.packs.Info(name)
		check(f, err)
		if st.Links <= 1 {
			bytes += st.Size
		}
	}
	return bytes
}

func noLinks(op fsguard.Op) error {
	if op.Name == "link" {
		return fs.ErrPermission
	}
	return nil
}

func TestAMirrorOutlivesWhateverIsDoneToItsSource(t *testing.T) {
	for _, way := range []string{"link", "copy", "other filesystem"} {
		t.Run(way, func(t *testing.T) {
			dir := t.TempDir()
			if way == "other filesystem" {
				var err error
				dir, err = os.MkdirTemp("/dev/shm", "sprawl")
				if err != nil {
					t.Skip(err)
				}
				t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
			}
			source, home := mixed(t), newHome(t, dir)
			if way == "copy" {
				home.Store = home.another(fsguard.WithFaults(t.Context(), noLinks))
			}
			source.git("repack", "-qadb")
			check(t, os.WriteFile(strings.TrimSuffix(source.glob("*.pack")[0], "pack")+"keep", nil, 0o644))
			source.commitFile("b", "loose")
			if home.follow(source) || len(home.glob("*")) != 2 {
				t.Fatal(home.glob("*"))
			}
			check(t, errors.Join(os.Remove(source.glob("*.keep")[0]), home.Compact(t.Context(), Set{}.Has)))
			used, _, err := home.Usage()
			alone := home.unshared()
			if err != nil || used != 0 || way == "copy" && alone < 3000 || way == "link" && runtime.GOOS != "windows" && alone != 0 {
				t.Fatalf("%d bytes are ours and %d unshared: %v", used, alone, err)
			}

			source.git("gc", "-q", "--prune=now")
			if !home.follow(source) || home.unshared() < 3000 {
				t.Fatal("a repack left nothing to release")
			}
			check(t, home.Release(t.Context(), source.Store, notAsked))
			if home.follow(source) || len(home.glob("*")) != 2 {
				t.Fatal(home.glob("*"))
			}

			source.commitFile("secret", "in no pin")
			secret := source.id("HEAD:secret")
			_, err = home.Mirror(t.Context(), source.Store)
			check(t, err)
			source.startOver()
			if err := home.Release(t.Context(), source.Store, notAsked); err == nil || !home.has(secret) {
				t.Fatal("released without an answer")
			}
			check(t, home.Release(t.Context(), source.Store, home.pinned))
			if home.follow(source) || home.has(secret) {
				t.Fatal("something is left over")
			}

			check(t, errors.Join(source.Close(), os.RemoveAll(filepath.Join(source.dir, ".git"))))
			source.git("init", "-q") // for the fsck that ends the test
			check(t, home.Release(t.Context(), nil, home.pinned))
			gittest.Fsck(t, home.dir)
			home.agreeWithGit()
			home.indexesMatchGit()
			if alone := home.unshared(); alone != 0 {
				t.Fatalf("%d bytes are still not ours", alone)
			}
		})
	}
}

func TestEveryKindOfCloneIsMirrored(t *testing.T) {
	origin := mixed(t)
	origin.git("config", "uploadpack.allowFilter", "true")
	url := "file://" + filepath.ToSlash(origin.dir)
	for name, prepare := range map[string]func(home *fixture) *fixture{
		"shared": func(*fixture) *fixture { return origin.clone("--shared", origin.dir) },
		"shallow": func(home *fixture) *fixture {
			source := origin.clone("--depth=1", url)
			gittest.Tree{"shallow": source.git("rev-parse", "HEAD") + "\n"}.Write(t, filepath.Join(home.dir, ".git"))
			return source
		},
		"blobless": func(home *fixture) *fixture {
			home.git("config", "remote.none.promisor", "true")
			return origin.clone("--filter=blob:none", url)
		},
		"cruft": func(*fixture) *fixture {
			source := origin.clone(url)
			source.git("commit-tree", "-m", "unreachable", "HEAD^{tree}")
			source.git("gc", "-q", "--cruft")
			return source
		},
	} {
		t.Run(name, func(t *testing.T) {
			home := newHome(t, t.TempDir())
			source := prepare(home)
			source.commitFile("b", name)
			home.follow(source)
			for _, part := range []string{"*.promisor", "*.mtimes"} {
				if len(home.glob(part)) != len(source.glob(part)) {
					t.Fatal(home.glob("*"), source.glob("*"))
				}
			}
			source.git("gc", "-q", "--prune=now")
			check(t, home.Release(t.Context(), source.Store, home.pinned))
			home.follow(source)
			for range 2 { // Compact gives up a promisor pack, which is then rescued anew
				check(t, home.Release(t.Context(), nil, home.pinned))
				gittest.Fsck(t, home.dir)
				check(t, home.Compact(t.Context(), func(ID) bool { return true }))
				gittest.Fsck(t, home.dir)
			}
		})
	}
}

func TestMirroringMissesNothingThatGitMovesAtAnyPoint(t *testing.T) {
	for name, move := range map[string][]string{"packing": {"gc", "-q", "--prune=now"}, "unpacking": {"repack", "-qAd"}} {
		for n, reached := int64(1), true; reached; n += 2 {
			source, home := mixed(t), newHome(t, t.TempDir())
			source.git("tag", "soon-gone", source.git("commit-tree", "-m", "unreachable", "HEAD~^{tree}"))
			if name == "unpacking" {
				source.git("repack", "-qad")
				source.git("tag", "-d", "soon-gone")
			}
			want := source.allObjects()
			var count atomic.Int64
			_, err := home.another(fsguard.WithFaults(t.Context(), func(fsguard.Op) (err error) {
				if count.Add(1) == n {
					_, err = gittest.Try(t, source.dir, move...)
				}
				return err
			})).Mirror(t.Context(), source.Store)
			if got := home.allObjects(); err != nil || got != want {
				t.Fatalf("%s at operation %d: %v\n%s\nwant\n%s", name, n, err, got, want)
			}
			reached = count.Load() >= n
		}
	}
}

func TestMirroringIsSafeBesideGit(t *testing.T) {
	source, home := mixed(t), newHome(t, t.TempDir())
	var done atomic.Bool
	var git errgroup.Group
	git.Go(func() (err error) {
		defer done.Store(true)
		for i := 0; i < 12 && err == nil; i++ {
			_, err = gittest.Try(t, source.dir, "commit", "-qm", fmt.Sprint(i), "--allow-empty")
			if err == nil {
				_, err = gittest.Try(t, source.dir, "gc", "-q", "--prune=now")
			}
		}
		return err
	})
	for !done.Load() {
		head := source.id("HEAD")
		_, err := home.Mirror(t.Context(), source.Store)
		if err == nil {
			home.pin(head)
			err = home.Release(t.Context(), source.Store, home.pinned)
		}
		if err == nil {
			_, err = home.Reachable(t.Context(), Walk{Tips: []ID{head}})
		}
		if err != nil {
			t.Error(err)
		}
	}
	check(t, git.Wait())
	gittest.Fsck(t, home.dir)
}

func TestAMirrorOrReleaseThatFailsAnywhereIsFinishedByTheNext(t *testing.T) {
	source, rewritten := mixed(t), mixed(t)
	rewritten.startOver()
	for _, c := range []struct{ release, crash bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		for n, reached := int64(1), true; reached; n++ {
			home := newHome(t, t.TempDir())
			var count atomic.Int64
			broken := errors.New("injected")
			s := home.another(fsguard.WithFaults(t.Context(), func(fsguard.Op) error {
				if i := count.Add(1); i == n || c.crash && i > n {
					return broken
				}
				return nil
			}))
			var err error
			from := source
			if c.release {
				_, err = home.Mirror(t.Context(), source.Store)
				check(t, err)
				home.pin(source.id("HEAD"))
				from, err = rewritten, s.Release(t.Context(), rewritten.Store, home.pinned)
			} else {
				_, err = s.Mirror(t.Context(), source.Store)
			}
			reached = count.Load() >= n
			if err != nil && (!reached || !errors.Is(err, broken)) {
				t.Fatalf("%+v, operation %d: %v", c, n, err)
			}
			gittest.Fsck(t, home.dir)
			_, err = home.Mirror(t.Context(), from.Store)
			check(t, errors.Join(err, s.Close(), home.Tidy(t.Context()), home.Release(t.Context(), from.Store, home.pinned)))
			due := home.follow(from)
			staged, err := home.objects.Info(intakeDir)
			if files := home.glob("*"); err != nil || due || staged.Kind != fsguard.Missing || len(files) != 2*len(home.glob("*.pack")) {
				t.Fatalf("%+v, operation %d left %v: %v", c, n, files, err)
			}
		}
	}
}

func TestMirroredFilesAreDurableBeforeTheyAreNamedAndNamesBeforeTheEnd(t *testing.T) {
	gittest.NeedUnix(t, "a sync of a read-only file")
	source, home := mixed(t), newHome(t, t.TempDir())
	var mu sync.Mutex
	synced, crash := map[string]bool{}, true
	s := home.another(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		mu.Lock()
		defer mu.Unlock()
		switch last, seen := synced[op.Path]; {
		case op.Name == "sync" && seen && !last && crash:
			return errors.New("a crash before the folders are synced")
		case op.Name == "sync":
			synced[op.Path] = true
		case op.Name == "rename":
			if !last {
				t.Errorf("%s was not synced", op.NewPath)
			}
			synced[filepath.Dir(op.NewPath)] = false
		}
		return nil
	}))
	if _, err := s.Mirror(t.Context(), source.Store); err == nil {
		t.Fatal("no folder was synced")
	}
	crash = false
	_, err := s.Mirror(t.Context(), source.Store)
	check(t, err)
	for path, ok := range synced {
		if !ok {
			t.Errorf("%s was not synced", path)
		}
	}
}

func TestStampsSpareListingsAndHideNoChange(t *testing.T) {
	source, home := mixed(t), newHome(t, t.TempDir())
	blob := source.id("HEAD:a")
	settle := func() {
		home.follow(source)
		for stamp := []byte(nil); stamp == nil; time.Sleep(10 * time.Millisecond) {
			stamp, _ = stampFolder([]*fsguard.Store{home.objects, source.objects}, looseName(blob)[:2], map[uint64]bool{})
		}
		home.follow(source)
	}
	settle()
	stamp, err := stampFolder([]*fsguard.Store{home.objects, source.objects}, looseName(blob)[:2], map[uint64]bool{})
	if err != nil || string(home.readStamps()[int(blob[0])*stampSize:][:stampSize]) != string(stamp) {
		t.Fatalf("the folder would be listed again: %v", err)
	}
	check(t, home.objects.Remove(looseName(blob)))
	settle()
	for i := 0; ; i++ {
		if content := fmt.Sprint(i); Hash(plumbing.BlobObject, []byte(content))[0] == blob[0] {
			source.commitFile("neighbour", content)
			break
		}
	}
	home.follow(source)
}

func TestManyLooseObjectsAreNotSyncedOneByOne(t *testing.T) {
	source, home := mixed(t), newHome(t, t.TempDir())
	files := gittest.Tree{}
	for i := range 400 {
		files[fmt.Sprint("many/", i)] = fmt.Sprint(i)
	}
	files.Write(t, source.dir)
	source.git("add", "many")
	var syncs, wholes atomic.Int32
	home.Store = home.another(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		switch op.Name {
		case "sync":
			syncs.Add(1)
		case "syncfs":
			wholes.Add(1)
		}
		return nil
	}))
	home.follow(source)
	together := wholes.Load() > 0 && wholes.Load() <= 2 && syncs.Load() == 0
	singly := wholes.Load() == 0 && syncs.Load() >= 400 // as some other filesystems need
	if !together && (!singly || gittest.OnExt4(home.dir)) {
		t.Fatalf("%d syncs of files and %d of the filesystem", syncs.Load(), wholes.Load())
	}
}

func TestMirrorAndReleaseRefuseWhatWouldLoseObjects(t *testing.T) {
	source, home := mixed(t), newHome(t, t.TempDir())
	before := source.allObjects()
	check(t, source.Release(t.Context(), nil, notAsked))
	if source.allObjects() != before {
		t.Fatal("released from a store that is no mirror")
	}
	home.follow(source)
	gone := fixtureAt(t, t.TempDir())
	if err := home.Release(t.Context(), gone.Store, notAsked); !errors.Is(err, errs.NotFound) {
		t.Fatal(err)
	}
	if _, err := home.Mirror(t.Context(), nil); !errors.Is(err, errs.Invalid) {
		t.Fatal(err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := home.Release(cancelled, nil, home.pinned); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	path := home.objects.Path(looseName(source.id("HEAD:a")))
	replaceFile(t, path, flipped(readFile(t, path), 100))
	all := func() (func(ID) bool, error) { return func(ID) bool { return true }, nil }
	if err := home.Release(t.Context(), nil, all); !errors.Is(err, errs.Corrupt) || home.allObjects() != before {
		t.Fatal(err)
	}
}

func TestCopyToMakesOnePackThatGCSparesUntilItIsPublished(t *testing.T) {
	source, home := history(t), newHome(t, t.TempDir())
	source.git("repack", "-qad")
	source.commitFile("loose", "loose")
	head := source.id("HEAD")
	objects, err := source.Reachable(t.Context(), Walk{Tips: []ID{head}})
	check(t, err)
	check(t, source.CopyTo(t.Context(), home.Store, nil, nil))
	check(t, source.CopyTo(t.Context(), home.Store, objects, func() error {
		home.git("gc", "-q", "--prune=now")
		home.pin(head)
		return nil
	}))
	gittest.Fsck(t, home.dir)
	home.indexesMatchGit()
	_, packs, err := home.Usage()
	if held := strings.Count(home.allObjects(), "\n") + 1; err != nil || packs != 1 || len(home.glob("*")) != 2 || held != len(objects) {
		t.Fatalf("%d of %d objects in %v: %v", held, len(objects), home.glob("*"), err)
	}
}

func TestCopyToLinksAWholePackOfOursOnlyWhileItIsIntactAndHasNoTwin(t *testing.T) {
	source := fixtureAt(t, t.TempDir())
	source.git("init", "-q")
	source.steps(1)
	objects, path := source.reachesWhatGitDoes(Walk{Tips: source.commits}, "--all"), source.glob("*.pack")[0]
	home := newHome(t, t.TempDir())
	for range 2 {
		check(t, source.CopyTo(t.Context(), home.Store, objects, func() error {
			home.git("gc", "-q", "--prune=now")
			home.pin(source.commits[0])
			return nil
		}))
		if len(home.glob("*.keep")) > 0 || len(home.glob("sprawl-*")) > 0 {
			t.Fatal(home.glob("*"))
		}
		gittest.Fsck(t, home.dir)
	}
	other := newHome(t, t.TempDir())
	check(t, source.CopyTo(t.Context(), other.Store, objects, nil))
	here, hereErr := os.Stat(path)
	there, thereErr := os.Stat(other.glob("*.pack")[0])
	if hereErr != nil || thereErr != nil || !os.SameFile(here, there) {
		t.Fatalf("the pack was copied: %v, %v", hereErr, thereErr)
	}
	check(t, source.CopyTo(t.Context(), other.Store, objects, nil))
	if len(other.glob("*.pack")) != 2 {
		t.Fatal("a name that git gc may have resolved to remove was used again")
	}

	check(t, os.Chmod(path, here.Mode()|0o200))
	third := newHome(t, t.TempDir())
	check(t, source.CopyTo(t.Context(), third.Store, objects, nil))
	if copied, err := os.Stat(third.glob("*.pack")[0]); err != nil || copied.Mode() != here.Mode() {
		t.Fatalf("the pack has its source's mode, not this repository's: %v", err)
	}
	check(t, os.Chmod(path, here.Mode()))

	check(t, source.Close())
	replaceFile(t, path, flipped(readFile(t, path), 100))
	if err := source.CopyTo(t.Context(), newHome(t, t.TempDir()).Store, objects, nil); !errors.Is(err, errs.Corrupt) {
		t.Fatal(err)
	}
}
