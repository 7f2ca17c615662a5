package timeline_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

// saved makes a plain workspace with one checkpoint, and returns that.
func saved(t *testing.T, dir string) string {
	t.Helper()
	tree{"name": dir}.Write(t, dir)
	f := at(t, dir)
	defer f.tl.Close()
	return f.checkpoint()
}

// resumes checks which checkpoint a writer finds to be the folder's last.
func resumes(t *testing.T, dir, want string) {
	t.Helper()
	f := at(t, dir)
	defer f.tl.Close()
	equal(t, f.status().Last, want)
	ok(t, failure(f.tl.GC(f.ctx)))
	equal(t, f.status().Last, want)
}

func kept(t *testing.T) map[string]timeline.Workspace {
	t.Helper()
	all, err := timeline.Workspaces(t.Context())
	ok(t, err)
	byName := map[string]timeline.Workspace{}
	for _, w := range all {
		byName[strings.Split(w.ID, "-")[0]] = w
	}
	return byName
}

// editRecord changes what the home knows of a workspace.
func editRecord(t *testing.T, w timeline.Workspace, key string, value any) {
	t.Helper()
	record := readRecord(t, w)
	record[key] = value
	data, err := json.Marshal(record)
	ok(t, err)
	ok(t, os.WriteFile(filepath.Join(w.Store, "workspace.json"), data, 0o600))
}

func readRecord(t *testing.T, w timeline.Workspace) (record map[string]any) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(w.Store, "workspace.json"))
	ok(t, err)
	ok(t, json.Unmarshal(data, &record))
	return record
}

// needsIdentity skips the test only where the filesystem gives a folder none.
func needsIdentity(t *testing.T, w timeline.Workspace) {
	t.Helper()
	if readRecord(t, w)["identity"] == nil && !gittest.HasBirthTime(w.Folder) {
		t.Skip("this filesystem keeps no time of birth")
	}
}

func TestAStoreFollowsItsFolder(t *testing.T) {
	for name, change := range map[string]func(t *testing.T, a, b, far string) (nowA, nowB, fresh string){
		"renamed": func(t *testing.T, a, b, far string) (string, string, string) {
			ok(t, os.Rename(a, far))
			return far, b, ""
		},
		"swapped": func(t *testing.T, a, b, far string) (string, string, string) {
			ok(t, os.Rename(a, far))
			ok(t, os.Rename(b, a))
			ok(t, os.Rename(far, b))
			return b, a, ""
		},
		"copied": func(t *testing.T, a, b, far string) (string, string, string) {
			ok(t, os.CopyFS(far, os.DirFS(a)))
			return a, b, far
		},
		"deleted and made again": func(t *testing.T, a, b, _ string) (string, string, string) {
			ok(t, os.RemoveAll(a))
			ok(t, os.Mkdir(a, 0o777))
			return a, b, ""
		},
		"put aside for a new one": func(t *testing.T, a, b, _ string) (string, string, string) {
			ok(t, os.Rename(a, a+".old"))
			ok(t, os.Mkdir(a, 0o777))
			return a + ".old", b, a
		},
	} {
		t.Run(name, func(t *testing.T) {
			newHome(t)
			parent := t.TempDir()
			a, b := filepath.Join(parent, "a"), filepath.Join(parent, "b")
			lastA, lastB := saved(t, a), saved(t, b)
			needsIdentity(t, kept(t)["a"])
			a, b, fresh := change(t, a, b, filepath.Join(t.TempDir(), "far"))
			if fresh != "" {
				resumes(t, fresh, "")
			}
			resumes(t, a, lastA)
			resumes(t, b, lastB)
			resumes(t, a, lastA)
		})
	}
}

func TestAFolderRenamedOverAnotherDiscardsNeitherStore(t *testing.T) {
	newHome(t)
	a, b := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	saved(t, a)
	lastB := saved(t, b)
	ok(t, os.RemoveAll(b))
	ok(t, os.Rename(a, b))
	at(t, b).checkpoint()
	equal(t, hasObject(t, kept(t)["b"].Store, lastB), true)
	equal(t, len(kept(t)), 2)
}

func TestAnOddNameAndADamagedRecordStillLeadToTheStore(t *testing.T) {
	newHome(t)
	name := "é x"
	if runtime.GOOS == "linux" {
		name = "a\n\"\\\xff"
	}
	dir := filepath.Join(t.TempDir(), name)
	last := saved(t, dir)
	w := onlyWorkspace(t)
	equal(t, filepath.Base(w.Folder), name)
	ok(t, os.WriteFile(filepath.Join(w.Store, "workspace.json"), []byte("{"), 0o600))
	resumes(t, dir, last)
	equal(t, onlyWorkspace(t).State, timeline.Present)
}

func TestTheHomeIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there are no modes")
	}
	home := newHome(t)
	saved(t, t.TempDir())
	for _, path := range []string{home, filepath.Join(home, "workspaces")} {
		info, err := os.Stat(path)
		ok(t, err)
		equal(t, info.Mode().Perm(), 0o700)
	}
}

func TestWritersWhoStartTogetherShareOneStore(t *testing.T) {
	f := inNewHome(t, tree{"a": "1"})
	var g errgroup.Group
	for i := range 6 {
		other := f.with(timeline.Options{Run: fmt.Sprint("run", i)})
		g.Go(func() error { return failure(other.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})) })
	}
	ok(t, g.Wait())
	equal(t, f.status().Storage.Checkpoints, 6)
	all, err := timeline.Workspaces(f.ctx)
	ok(t, err)
	equal(t, len(all), 1)
}

// failingIn makes each write below dir fail.
func failingIn(dir string, err error) func(fsguard.Op) error {
	return func(op fsguard.Op) error {
		if op.Name == "mkdir" && strings.HasPrefix(op.Path, dir) {
			return err
		}
		return nil
	}
}

func TestWithNoUsableHomeARepositoryHoldsTheStoreAndThatIsSaid(t *testing.T) {
	for name, spoil := range map[string]func(t *testing.T, home, dir string) error{
		"closed":    func(*testing.T, string, string) error { return fs.ErrPermission },
		"read-only": func(*testing.T, string, string) error { return syscall.EROFS },
		"a file":    func(t *testing.T, home, _ string) error { ok(t, os.WriteFile(home, nil, 0o600)); return nil },
		"inside": func(t *testing.T, _, dir string) error {
			t.Setenv("SPRAWL_HOME", filepath.Join(dir, "x/home"))
			return nil
		},
		"nowhere": func(t *testing.T, _, _ string) error {
			for _, name := range []string{"SPRAWL_HOME", "HOME", "LocalAppData"} {
				t.Setenv(name, "")
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			home, dir := newHome(t), t.TempDir()
			ctx := fsguard.WithFaults(t.Context(), failingIn(home, spoil(t, home, dir)))
			var said []string
			f := open(ctx, t, dir, timeline.Options{Recovered: func(what string) { said = append(said, what) }})
			f.write(tree{"a": "1"})
			refused(t, failure(f.tl.Checkpoint(ctx, timeline.CheckpointOptions{})), timeline.ErrDenied, "SPRAWL_HOME")
			equal(t, len(everythingIn(t, dir)), 2)

			f.git("init -q")
			f.edit(tree{"a": "2"})
			f.undo()
			f.holds(tree{"a": "1"})
			equal(t, f.where().Kind, timeline.InGit)
			if len(said) != 1 || !strings.Contains(said[0], "home cannot be used") {
				t.Fatalf("said %q", said)
			}
		})
	}
}

func TestAFullHomeIsNoReasonToWriteInGit(t *testing.T) {
	home, dir := newHome(t), gittest.Repo(t, tree{"a": "1"})
	before := everythingIn(t, dir)
	f := open(fsguard.WithFaults(t.Context(), failingIn(home, syscall.ENOSPC)), t, dir, timeline.Options{})
	refused(t, failure(f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})), errs.IO, home)
	equal(t, everythingIn(t, dir), before)
}

func TestARelativeHomeIsRefused(t *testing.T) {
	f := inNewHome(t, tree{"a": "1"})
	t.Setenv("SPRAWL_HOME", "state")
	refused(t, failure(f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})), errs.Invalid, "absolute path")
}

func TestAHomeDeletedMidCallIsNeverASuccess(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("open files cannot be deleted")
	}
	home, dir := newHome(t), gittest.Repo(t, tree{"a": "1"})
	at(t, dir).checkpoint()
	var once sync.Once
	f := at(t, dir).hooked(func(op fsguard.Op) (err error) {
		if strings.Contains(op.Path, "/objects/pack/") && op.Name == "rename" {
			once.Do(func() { err = os.RemoveAll(home) })
		}
		return err
	})
	f.write(tree{"a": "2"})
	refused(t, failure(f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})), errs.Precondition, "was deleted during the call")
	f.edit(tree{"a": "3"})
	f.undo()
	f.holds(tree{"a": "2"})
	f.whole()
}

func TestAStoreOfANewerFormatIsLeftAlone(t *testing.T) {
	f := inNewHome(t, tree{"a": "1"})
	f.checkpoint()
	store := f.where().Path
	tree{"sprawling/format": "99\n"}.Write(t, store)
	before := everythingIn(t, store)
	refused(t, failure(f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})), errs.Unsupported, "upgrade sprawl")
	refused(t, failure(f.tl.MoveStore(f.ctx, timeline.InGit)), errs.Unsupported, "upgrade sprawl")
	equal(t, everythingIn(t, store), before)
}

func TestOnlyAFolderThatHasLongBeenGoneIsDropped(t *testing.T) {
	home, parent := newHome(t), t.TempDir()
	in := func(name string) string { return filepath.Join(parent, name) }
	for _, name := range []string{"living", "old", "recent", "unplugged", "back", "jumped"} {
		saved(t, in(name))
	}
	sweep := func() {
		then := time.Now().Add(-25 * time.Hour)
		ok(t, os.Chtimes(filepath.Join(home, "workspaces", ".swept"), then, then))
		at(t, in("living")).checkpoint()
	}
	for _, name := range []string{"old", "recent", "unplugged", "back", "jumped"} {
		ok(t, os.RemoveAll(in(name)))
	}
	editRecord(t, kept(t)["unplugged"], "volume", in("unplugged"))
	sweep()
	all := kept(t)
	equal(t, all["old"].State, timeline.Gone)
	equal(t, all["old"].GoneSince.IsZero(), false)
	equal(t, all["unplugged"].State, timeline.Unreachable)
	for name, days := range map[string]int{"old": 31, "recent": 29, "unplugged": 31, "back": 31} {
		editRecord(t, all[name], "gone", time.Now().AddDate(0, 0, -days))
		editRecord(t, all[name], "days_gone", days)
	}
	editRecord(t, all["jumped"], "gone", time.Now().AddDate(-1, 0, 0))
	ok(t, os.Mkdir(in("back"), 0o777))

	keepGone := func(age string) {
		tree{"config": "[sprawl]\nkeepGone = " + age}.Write(t, home)
		t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, "config"))
		sweep()
	}
	keepGone("never")
	equal(t, len(kept(t)), 6)
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	sweep()
	equal(t, len(kept(t)), 5)
	equal(t, kept(t)["old"].ID, "")
	keepGone("1w")
	equal(t, len(kept(t)), 4)
	equal(t, kept(t)["recent"].ID, "")
	for range 3 { // which makes a week of sweeps
		sweep()
	}
	equal(t, kept(t)["jumped"].ID, "")
}

func TestAFolderBelowARenamedOneIsNotGone(t *testing.T) {
	newHome(t)
	top, err := fsguard.RealPath(t.TempDir())
	ok(t, err)
	saved(t, filepath.Join(top, "code", "team", "a"))
	needsIdentity(t, kept(t)["a"])
	ok(t, os.Rename(filepath.Join(top, "code"), filepath.Join(top, "src")))
	equal(t, kept(t)["a"].State, timeline.Present)
	equal(t, kept(t)["a"].Folder, filepath.Join(top, "src", "team", "a"))
}

func TestDroppingAWorkspaceLeavesItsFolderAndTheOthers(t *testing.T) {
	newHome(t)
	a, b := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	saved(t, a)
	last := saved(t, b)
	refused(t, failure(timeline.DropWorkspace(t.Context(), "../..")), timeline.ErrNotFound, "sprawlctl workspaces")
	dropped, err := timeline.DropWorkspace(t.Context(), a)
	ok(t, err)
	if _, err := os.Stat(dropped.Store); err == nil || dropped.Bytes == 0 {
		t.Fatalf("dropped %+v, and it is still there or was empty", dropped)
	}
	tree{"name": a}.Check(t, a)
	resumes(t, a, "")
	resumes(t, b, last)
}

func TestAStoreThatAnotherHidesIsNamedAndNeverDropped(t *testing.T) {
	home := newHome(t)
	f := at(t, gittest.Repo(t, tree{"a": "1"}))
	f.write(tree{"private": "mine"})
	f.checkpoint()
	first := f.where().Path
	t.Setenv("SPRAWL_HOME", f.path("x"))
	f.checkpoint()
	t.Setenv("SPRAWL_HOME", home)
	f.remove("private")
	for _, kind := range []timeline.StoreKind{timeline.InGit, timeline.InHome} {
		f.moveStore(kind)
		hidden := f.status().HiddenStores
		if len(hidden) != 1 || hidden[0].Store != first {
			t.Fatalf("hidden: %+v", hidden)
		}
		editRecord(t, hidden[0], "gone", time.Now().AddDate(-1, 0, 0))
		editRecord(t, hidden[0], "days_gone", 365)
		ok(t, os.RemoveAll(filepath.Join(home, "workspaces", ".swept")))
		f.checkpoint() // which sweeps
		refused(t, failure(f.tl.Forget(f.ctx, timeline.ForgetOptions{Paths: paths{"private"}})), errs.Precondition, "workspaces drop "+hidden[0].ID)
	}
	ok(t, failure(timeline.DropWorkspace(f.ctx, filepath.Base(first))))
	ok(t, failure(f.tl.Forget(f.ctx, timeline.ForgetOptions{Paths: paths{"private"}})))
}

func TestARepositoryAroundAPlainWorkspaceHidesItsStore(t *testing.T) {
	newHome(t)
	dir := t.TempDir()
	saved(t, filepath.Join(dir, "notes"))
	gittest.Git(t, dir, "init", "-q")
	f := at(t, dir)
	f.checkpoint()
	equal(t, len(f.status().HiddenStores), 1)
	f.remove("notes/name")
	refused(t, failure(f.tl.Forget(f.ctx, timeline.ForgetOptions{Paths: paths{"notes/name"}})), errs.Precondition, "workspaces drop")
}

func TestAClosedHomeIsNoReasonToStartAnotherHistory(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there are no modes")
	}
	if gittest.RerunAsUser(t, "^TestAClosedHomeIs") {
		return
	}
	home := newHome(t)
	f := at(t, gittest.Repo(t, tree{"a": "1"}))
	last := f.checkpoint()
	ok(t, os.Chmod(home, 0))
	refused(t, failure(f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})), timeline.ErrDenied, "cannot be read")
	ok(t, os.Chmod(home, 0o700))

	ok(t, os.Symlink(home+"-unplugged", home+"-link"))
	t.Setenv("SPRAWL_HOME", home+"-link")
	refused(t, failure(f.tl.Status(f.ctx)), timeline.ErrDenied, "cannot be read")
	t.Setenv("SPRAWL_HOME", home)
	equal(t, f.status().Last, last)
}

func TestACallThatFailsTakesNoStore(t *testing.T) {
	newHome(t)
	dir, far := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "far")
	last := saved(t, dir)
	needsIdentity(t, kept(t)["a"])
	ok(t, os.Rename(dir, far))
	ok(t, os.Mkdir(dir, 0o777))
	refused(t, failure(at(t, dir).tl.Undo(t.Context(), plainly)), timeline.ErrNotFound, "nothing to undo")
	resumes(t, far, last)
}

func TestALinkedWorktreeThatIsNoPlaceForAStepSaysSo(t *testing.T) {
	f, dir := inNewHome(t, tree{"a": "1"}), filepath.Join(t.TempDir(), "linked")
	f.git("worktree add -q " + dir)
	ok(t, os.CopyFS(dir+"-copy", os.DirFS(dir)))
	refused(t, failure(timeline.Open(f.ctx, dir+"-copy", timeline.Options{})), errs.Unsupported, "is a copy of the worktree")

	t.Setenv("SPRAWL_HOME", filepath.Join(dir, "home"))
	linked := at(t, dir)
	linked.checkpoint()
	equal(t, linked.where().Kind, timeline.InGit)

	_, err := linked.tl.Step(f.ctx, timeline.StepOptions{}, func(context.Context) error { return os.Remove(linked.path(".git")) })
	refused(t, err, timeline.ErrNotFound, "git worktree repair")
}

func TestAStepThatDeletesTheHomeSaysSo(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("open files cannot be deleted")
	}
	home := newHome(t)
	f := at(t, t.TempDir())
	_, err := f.tl.Step(f.ctx, timeline.StepOptions{}, func(context.Context) error { return os.RemoveAll(home) })
	refused(t, err, errs.Precondition, "deleted or replaced during the step")
}

func TestAHistoryOnAnotherFilesystemIsCopiedOnce(t *testing.T) {
	newHome(t)
	dir, err := os.MkdirTemp("/dev/shm", "abroad")
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { ok(t, os.RemoveAll(dir)) })
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	ok(t, os.CopyFS(dir, os.DirFS(gittest.Repo(t, tree{"noise": string(noise)}))))
	f := at(t, dir)
	f.git("gc -q")
	f.step(func() { f.remove(".git") })
	kept, err := timeline.FindWorkspace(f.ctx, dir)
	ok(t, err)
	if kept.Bytes < 1<<20 || kept.Bytes >= 2<<20 {
		t.Errorf("a history of 1 MiB takes %d bytes", kept.Bytes)
	}
	f.undo()
	f.git("fsck --strict")
}

func TestAFolderMovedIntoAnotherIsFoundBeforeItIsDropped(t *testing.T) {
	home, parent := newHome(t), t.TempDir()
	if !gittest.HasBirthTime(parent) {
		t.Skip("a folder has no identity here")
	}
	saved(t, filepath.Join(parent, "living"))
	saved(t, filepath.Join(parent, "src", "shop"))
	moved := filepath.Join(parent, "archive", "2026", "old-shop")
	ok(t, os.MkdirAll(filepath.Dir(moved), 0o777))
	ok(t, os.Rename(filepath.Join(parent, "src", "shop"), moved))
	was := kept(t)["shop"]
	equal(t, was.State, timeline.Gone)
	editRecord(t, was, "gone", time.Now().AddDate(-1, 0, 0))
	editRecord(t, was, "days_gone", 365)
	ok(t, os.Remove(filepath.Join(home, "workspaces", ".swept")))
	at(t, filepath.Join(parent, "living")).checkpoint() // which sweeps
	now := kept(t)["shop"]
	equal(t, filepath.Base(now.Folder), "old-shop")
	equal(t, now.State, timeline.Present)
}
