package restore_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
)

func TestMain(m *testing.M) { gittest.Main(m) }

type tree = gittest.Tree

// large is over the size limit of a fixture.
var large = strings.Repeat("weights ", 200)

// A fixture is a workspace and its latest checkpoint.
type fixture struct {
	*testing.T
	repo    *repo.Repo
	ctx     context.Context
	dir, id string
}

func start(t *testing.T, files tree, scope ...fsguard.Address) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{T: t, ctx: t.Context(), dir: stores.Repo(t, nil)}
	var err error
	f.repo, err = repo.Open(f.ctx, f.dir, repo.Options{Lenient: true, Limits: repo.Limits{FileSize: 1000}})
	ok(t, err)
	t.Cleanup(func() { ok(t, f.repo.Close()) })
	f.write(files)
	f.checkpoint(scope...)
	return f
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }
func (f *fixture) write(files tree)        { f.Helper(); files.Write(f.T, f.dir) }
func (f *fixture) holds(files tree)        { f.Helper(); files.Check(f.T, f.dir) }
func (f *fixture) remove(name string)      { f.Helper(); ok(f, os.RemoveAll(f.path(name))) }

func (f *fixture) checkpoint(scope ...fsguard.Address) {
	f.Helper()
	c, err := f.repo.WavePre(f.ctx, repo.Request{Scope: scope})
	ok(f, err)
	f.id = c.ID
}

// skip keeps paths from the vault, so that a private file there cannot be saved.
func (f *fixture) skip(pattern string) {
	f.Helper()
	gittest.Git(f.T, f.dir, "config", "--add", "sprawl.skip", pattern)
}

func (f *fixture) putBack(paths ...fsguard.Address) error {
	_, err := restore.PutBack(f.ctx, f.repo, f.id, paths...)
	return err
}

func (f *fixture) takeBack(paths ...fsguard.Address) error {
	_, err := restore.TakeBack(f.ctx, f.repo, f.id, paths...)
	return err
}

// refuses checks that a restore fails with the code and a hint, and writes nothing.
func (f *fixture) refuses(code errs.Code, try func(...fsguard.Address) error, paths ...fsguard.Address) {
	f.Helper()
	before := gittest.Read(f, f.dir)
	if err := try(paths...); errs.CodeOf(err) != code || errs.HintOf(err) == "" {
		f.Fatalf("%q: got %v (hint %q), want %s", paths, err, errs.HintOf(err), code)
	}
	f.holds(before)
}

func TestPutBackWritesAMissingFileWithItsPermissionsAndParents(t *testing.T) {
	gittest.NeedUnix(t, "Unix permissions")
	f := start(t, tree{"d/e/a": "a", "d/b": "b", "link": "-> nowhere"})
	want := map[string]fs.FileMode{"d/e": 0o700, "d/e/a": 0o500}
	for name, perm := range want {
		ok(t, os.Chmod(f.path(name), perm))
		info, err := os.Stat(f.path(name))
		ok(t, err)
		want[name] = info.Mode() // as far as this filesystem keeps it
	}
	f.checkpoint()
	f.remove("d")
	f.remove("link")
	ok(t, f.putBack("d/e/a", "link"))
	f.holds(tree{"d/e/a": "a", "link": "-> nowhere"})
	for name, mode := range want {
		if info, err := os.Stat(f.path(name)); err != nil || info.Mode() != mode {
			t.Fatalf("%s is %v (%v), want %v", name, info, err, mode)
		}
	}
}

func TestPutBackAcceptsEqualContentAndRefusesAnyOther(t *testing.T) {
	f := start(t, tree{"a": "a", "b": "b", "c": "c", "d": "d", "e": "e"})
	before, err := os.Stat(f.path("a"))
	ok(t, err)
	ok(t, f.putBack("a"))
	if after, err := os.Stat(f.path("a")); err != nil || !os.SameFile(before, after) {
		t.Fatalf("an equal file was rewritten (%v)", err)
	}
	f.remove("a")
	f.remove("d")
	f.write(tree{"b": "other", "c": large, "d/": ""})
	for _, path := range []fsguard.Address{"b", "c", "d"} {
		f.refuses(errs.Conflict, f.putBack, "a", path)
	}
	f.refuses(errs.NotFound, f.putBack, "never")
}

func TestPutBackNeverOverwritesAFileThatAppearsMeanwhile(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.remove("a")
	f.ctx = fsguard.WithFaults(f.ctx, func(op fsguard.Op) error {
		if op.NewPath == filepath.Join(f.repo.Root(), "a") {
			return os.WriteFile(op.NewPath, []byte("a person's"), 0o644)
		}
		return nil
	})
	if err := f.putBack("a"); !errors.Is(err, errs.Conflict) {
		t.Fatalf("got %v, want a conflict", err)
	}
	f.holds(tree{"a": "a person's"})
}

// saved makes the checkpoint that the last take-back made the fixture's.
func (f *fixture) saved() {
	ok(f, (*engine.Workspace)(f.repo).View(f.Context(), func(tx *engine.Tx) error {
		cursor, err := tx.Latest(history.CursorKey(repo.DefaultRun))
		f.id = cursor.ID
		return err
	}))
}

func TestTakeBackReplacesOrRemovesHavingSavedWhatWasThere(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	f.write(tree{"a": "new", "b": "new", "d/c": "new"})
	ok(t, f.takeBack("a", "d/c", "never"))
	f.holds(tree{"a": "old", "b": "new"})
	f.saved()
	ok(t, f.takeBack("a", "d/c"))
	f.holds(tree{"a": "new", "b": "new", "d/c": "new"})
}

func TestATakeBackThatCrashesLeavesTheNewBytesOnDiskOrSaved(t *testing.T) {
	f := start(t, tree{"a": "old"})
	target := f.id
	for n, err := int64(1), faulttest.ErrInjected; err != nil; n++ {
		content := fmt.Sprint("new ", n)
		f.write(tree{"a": content})
		_, err = restore.TakeBack(faulttest.CrashAt(n).In(f.ctx), f.repo, target, "a")
		if gittest.Read(t, f.dir)["a"] == "old" {
			f.saved()
			ok(t, f.takeBack("a"))
		}
		if got := gittest.Read(t, f.dir)["a"]; got != content || n > 500 {
			t.Fatalf("after a crash at operation %d (%v) the file has %q", n, err, got)
		}
	}
}

func TestTakeBackNeedsAFileThatTheCheckpointVouchesFor(t *testing.T) {
	f := start(t, tree{".gitignore": "build/\n", "in/w": large, "in/build/x": "x", "in/file": "f", "in/d/a": "a", "beyond": "b"}, "in")
	f.skip("w")
	f.write(tree{"in/w": large + "more"})
	f.checkpoint("in")
	f.remove("in/file")
	f.write(tree{"in/w": "small", "in/file/x": "x", "in/new/": "", "beyond": "new"})
	for _, path := range []fsguard.Address{"in/w", "in/build/x", "beyond", "in/file", "in/new", "in/d"} {
		f.refuses(errs.Precondition, f.takeBack, path)
	}
}

func TestPrivateFilesAreTakenBackAndPutBack(t *testing.T) {
	files := tree{".gitignore": "local\n", "local/settings": "mine", "w": large, "grows": "small"}
	f := start(t, files)
	f.remove("local")
	f.write(tree{"w": "small", "grows": large})
	f.refuses(errs.Conflict, f.putBack, "w")
	ok(t, errors.Join(f.putBack("local/settings"), f.takeBack("w", "grows")))
	f.holds(files)
}

func TestTakeBackDestroysWhatCannotBeSavedOnlyIfToldTo(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.skip("[ab]")
	f.write(tree{"a": large, "b": large})
	f.refuses(errs.Conflict, f.takeBack, "a")
	f.refuses(errs.Conflict, f.takeBack, "b")
	both := []fsguard.Address{"a", "b"}
	err := f.apply(plan.Files{Paths: both, Replace: true, Discard: both})
	ok(t, err)
	f.holds(tree{"a": "old"})
}

func TestNeitherWritesThroughOrOverALinkNorAtAReservedAddress(t *testing.T) {
	f := start(t, tree{"d/a": "old", "b": "old", "hard": "old"})
	f.remove("d")
	f.write(tree{"elsewhere/c": "c", "d": "-> elsewhere", "b": "-> elsewhere/c", "hard": "new"})
	ok(t, os.Link(f.path("hard"), f.path("twin")))
	for _, try := range []func(...fsguard.Address) error{f.putBack, f.takeBack} {
		f.refuses(errs.Alias, try, "d/a")
		f.refuses(errs.Alias, try, "b")
		for _, path := range []fsguard.Address{".git/config", "x/.GIT/config", ".sprawling/x"} {
			f.refuses(errs.Reserved, try, path)
		}
		f.refuses(errs.Invalid, try, "../out")
		f.refuses(errs.Invalid, try)
	}
	var err error
	ok(t, f.repo.Close())
	f.repo, err = repo.Open(f.ctx, f.dir, repo.Options{})
	ok(t, err)
	f.refuses(errs.Alias, f.takeBack, "hard")
}

func TestNeitherTouchesHeadOrTheIndex(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	f.remove("b")
	f.write(tree{"a": "new"})
	gittest.Git(t, f.dir, "add", "-A")
	gittest.Git(t, f.dir, "commit", "-qm", "since")
	before := gittest.Read(t, f.path(".git"))
	ok(t, errors.Join(f.takeBack("a"), f.putBack("b")))
	f.holds(tree{"a": "old", "b": "old"})
	after := gittest.Read(t, f.path(".git"))
	for _, name := range []string{"HEAD", "index", "refs/heads/main"} {
		if before[name] != after[name] {
			t.Errorf("%s changed", name)
		}
	}
}

func TestAFolderStandsForItsFilesOnRequest(t *testing.T) {
	f := start(t, tree{"d/a": "old", "d/e/b": "old", "dd": "old"})
	f.remove("d/e")
	f.skip("w")
	f.write(tree{"d/new": large, "d/w": large, "dd": "new"})
	files := plan.Files{Paths: []fsguard.Address{"d"}, Folders: true}
	err := f.apply(files)
	ok(t, err)
	f.holds(tree{"d/a": "old", "d/e/b": "old", "d/new": large, "d/w": large, "dd": "new"})
	files.Replace = true
	err = f.apply(files)
	ok(t, err)
	f.holds(tree{"d/a": "old", "d/e/b": "old", "d/w": large, "dd": "new"})
}

func TestAnLFSFileComesBackFromTheLocalStoreOrNotAtAll(t *testing.T) {
	oid := fmt.Sprintf("%x", sha256.Sum256([]byte(large)))
	pointer := fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", oid, len(large))
	object := ".git/lfs/objects/" + oid[:2] + "/" + oid[2:4] + "/" + oid
	f := start(t, tree{".gitattributes": "w filter=lfs\n", "w": pointer, object: large})
	gittest.Git(t, f.dir, "add", "-A")
	f.write(tree{"w": large})
	f.checkpoint()
	f.remove("w")
	ok(t, f.putBack("w"))
	f.holds(tree{".gitattributes": "w filter=lfs\n", "w": large})
	f.write(tree{"w": "edited"})
	f.remove(object)
	f.refuses(errs.Precondition, f.takeBack, "w")
}

func (f *fixture) apply(files plan.Files) error {
	return (*engine.Workspace)(f.repo).Update(f.ctx, func(tx *engine.Tx) error {
		_, err := tx.RestoreFiles(f.ctx, f.id, files)
		return err
	})
}

func TestPutBackTakesTheRestorationOfAFileThatIsGone(t *testing.T) {
	f := start(t, tree{"d/me@home": "old"})
	f.remove("d")
	gone, err := f.repo.WavePost(f.ctx, f.id)
	ok(t, err)
	_, err = restore.PutBack(f.ctx, f.repo, gone[0].Restoration)
	ok(t, err)
	f.holds(tree{"d/me@home": "old"})
}
