package timeline_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sprawlctl/sprawl/bundle"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

const userID, groupID = 4321, 8765

// usersFolder gives dir and all in it to an ordinary user.
func usersFolder(t *testing.T, dir string) string {
	t.Helper()
	if os.Geteuid() != 0 || os.Lchown(dir, userID, groupID) != nil {
		t.Skip("only root can give files away")
	}
	chownAll(t, dir, userID, groupID)
	return dir
}

func chownAll(t *testing.T, dir string, uid, gid int) {
	t.Helper()
	ok(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, uid, gid) }))
}

// openAsRoot gives dir to the user, and opens it as root in a container would.
func openAsRoot(t *testing.T, dir string) *fixture {
	t.Helper()
	config := filepath.Join(t.TempDir(), "config")
	ok(t, os.WriteFile(config, []byte("[safe]\ndirectory = *\n[user]\nname = Root\nemail = root@example.com\n"), 0o644))
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	usersFolder(t, dir)
	t.Cleanup(func() { chownAll(t, dir, 0, 0) }) // the closing fsck runs without that config
	return open(t.Context(), t, dir, timeline.Options{})
}

// allTheUsers checks the owner of dir and everything below it.
func allTheUsers(t *testing.T, dir string) {
	t.Helper()
	ok(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if st := info.Sys().(*syscall.Stat_t); st.Uid != userID || st.Gid != groupID {
			t.Errorf("%s belongs to %d:%d", path, st.Uid, st.Gid)
		}
		return nil
	}))
}

func TestRootLeavesAUsersWorkspaceTheirs(t *testing.T) {
	before := tree{"edited": "old", "link": "-> edited", "gone/link": "-> ../edited", "large": large}
	for i := range 200 { // enough to be written side by side
		before[fmt.Sprintf("gone/d%d/e/f%d", i%7, i)] = fmt.Sprint(i)
	}
	f := openAsRoot(t, gittest.Repo(t, before))
	f.step(func() {
		f.remove("gone")
		f.remove("link")
		f.write(tree{"edited": "new", "link": "-> elsewhere"})
		f.git("add edited")
		ok(t, os.Chmod(f.path(".git/index"), 0o640))
		for _, name := range []string{"link", ".git/index", ".git/objects"} { // as if the user had run the step
			usersFolder(t, f.path(name))
		}
	})
	f.undo()
	f.holds(before)
	allTheUsers(t, f.dir)
	index, err := os.Stat(f.path(".git/index"))
	ok(t, err)
	equal(t, index.Mode(), 0o640)

	f.write(tree{"edited": "landed"})
	ok(t, failure(f.tl.Land(f.ctx, timeline.LandOptions{Message: "land"})))
	beside := usersFolder(t, t.TempDir())
	ok(t, failure(f.tl.Fork(f.ctx, timeline.ForkOptions{Checkpoint: f.checkpoint(), Dir: beside + "/fork", Branch: "try/one"})))
	ok(t, failure(f.tl.GC(f.ctx)))
	ok(t, failure(bundle.Export(f.ctx, f.dir, beside+"/bundle", bundle.ExportOptions{})))
	empty := usersFolder(t, t.TempDir()) // in a folder of root's
	for _, dest := range []string{beside + "/new/restored", empty} {
		ok(t, failure(bundle.Restore(f.ctx, beside+"/bundle", dest, bundle.RestoreOptions{})))
	}
	for _, dir := range []string{f.dir, beside, empty} {
		allTheUsers(t, dir)
	}
}

func TestARepositoryThatRootStartsIsTheUsers(t *testing.T) {
	dir := t.TempDir()
	tree{"d/f": "text"}.Write(t, dir)
	f := openAsRoot(t, dir)
	ok(t, failure(f.tl.Init(f.ctx, timeline.CheckpointOptions{})))
	equal(t, f.git("ls-files"), "d/f")
	allTheUsers(t, dir)
}
