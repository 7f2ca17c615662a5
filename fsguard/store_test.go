package fsguard_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func store(t *testing.T, files tree) *fsguard.Store {
	t.Helper()
	return fsguard.OpenStore(t.Context(), folder(t, files))
}

func TestAStoreReadsWhatIsThereAndIsCalmAboutTheRest(t *testing.T) {
	s := store(t, tree{"d/b": "text", "d/a": ""})
	names, err := s.At("d/../d").Names("")
	ok(t, err)
	equal(t, strings.Join(names, " "), "a b")
	for name, want := range map[string]string{"a": "", "b": "text"} {
		content, err := s.Sub("d").ReadFile(name)
		ok(t, err)
		equal(t, string(content), want)
		m, err := s.Sub("d").Map(name)
		ok(t, err)
		equal(t, string(m.Bytes()), want)
		ok(t, errors.Join(m.Close(), m.Close()))
	}
	for _, name := range []string{"x", "x/y", "d/b/x"} {
		st, err := s.Info(name)
		ok(t, err)
		equal(t, st, stat{})
		names, err := s.Names(name)
		ok(t, err)
		equal(t, len(names), 0)
		_, err = s.ReadFile(name)
		is(t, err, fs.ErrNotExist)
	}
	free, err := s.Sub("not/yet").FreeSpace()
	ok(t, err)
	equal(t, free > 0, true)
}

func TestDurableWritesSyncInOrderAndCachesNotAtAll(t *testing.T) {
	dir := t.TempDir()
	ctx, ops := recording(t.Context(), dir)
	s := fsguard.OpenStore(ctx, dir)
	ok(t, s.WriteFile("d/f", []byte("x"), 0o444))
	ok(t, s.MakeDirs("d"))
	ok(t, s.WriteCache("d/f", []byte("y")))
	equal(t, ops(), "create d/.f.part, mkdir d, sync ., create d/.f.part, write d/.f.part, sync d/.f.part, rename d/.f.part, sync d, "+
		"create d/.f.part, write d/.f.part, rename d/.f.part")
	tree{"d/f": "y"}.Check(t, dir)
}

func TestAFaultInAStoreWriteKeepsAWholeFileAndThePartIsSwept(t *testing.T) {
	for n := int64(1); ; n++ {
		dir := folder(t, tree{"f": "old", ".f.part": "stale"})
		ctx, reached := failing(t.Context(), n, true)
		err := fsguard.OpenStore(ctx, dir).WriteFile("f", []byte("new"), 0o444)
		if !reached() {
			ok(t, err)
			return
		}
		is(t, err, errInjected)
		content := gittest.Read(t, dir)["f"]
		equal(t, content == "old" || content == "new", true)
		ok(t, fsguard.OpenStore(t.Context(), dir).WriteFile("f", []byte("next"), 0o644))
		tree{"f": "next"}.Check(t, dir)
	}
}

func TestRacingWritersNeverMixAndOneCreatorWins(t *testing.T) {
	s := store(t, tree{"d/": ""})
	var writers errgroup.Group
	var winners atomic.Int32
	for i := range 8 {
		content := []byte(strings.Repeat(fmt.Sprint(i), 5000))
		writers.Go(func() error {
			mine := fmt.Sprint("draft", i)
			if err := s.WriteFile(mine, content, 0o644); err != nil {
				return err
			}
			if err := s.RenameNoReplace(mine, "d/once"); err == nil {
				winners.Add(1)
			} else if !errors.Is(err, fs.ErrExist) {
				return err
			} else if err := s.Remove(mine); err != nil {
				return err
			}
			for range 10 {
				if err := s.WriteCache("d/cache", content); err != nil {
					return err
				}
			}
			return nil
		})
	}
	ok(t, writers.Wait())
	equal(t, winners.Load(), 1)
	files := gittest.Read(t, s.Root())
	for _, name := range []string{"d/once", "d/cache"} {
		equal(t, files[name], strings.Repeat(files[name][:1], 5000))
	}
	equal(t, len(files), 2)
}

func TestRenameNoReplaceMovesFilesAndFoldersOnlyToFreeNames(t *testing.T) {
	s := store(t, tree{"f": "f", "g": "g", "d/x": "x", "empty/": ""})
	is(t, s.RenameNoReplace("f", "g"), fs.ErrExist)
	is(t, s.RenameNoReplace("d", "empty"), fs.ErrExist)
	is(t, s.RenameNoReplace("none", "new"), fs.ErrNotExist)
	ok(t, s.RenameNoReplace("f", "d/f"))
	ok(t, s.RenameNoReplace("d", "e"))
	tree{"e/f": "f", "e/x": "x", "g": "g", "empty/": ""}.Check(t, s.Root())
	ok(t, s.RemoveAll("e"))
	ok(t, s.Remove("empty"))
	tree{"g": "g"}.Check(t, s.Root())
}

func TestTouchFreshensButDoesNotCreate(t *testing.T) {
	s := store(t, tree{"f": ""})
	past := time.Now().Add(-48 * time.Hour)
	ok(t, os.Chtimes(s.Path("f"), past, past))
	ok(t, s.Touch("f"))
	st, err := s.Info("f")
	ok(t, err)
	equal(t, st.Mtime > past.Add(24*time.Hour).UnixNano(), true)
	is(t, s.Touch("g"), fs.ErrNotExist)
}

func TestAStoreBehavesAsGoGitExpects(t *testing.T) {
	s := store(t, nil).Filesystem()
	f, err := s.TempFile("tmp", "pack_")
	ok(t, err)
	_, err = io.WriteString(f, "one")
	ok(t, errors.Join(err, f.Lock(), f.Unlock(), f.Close()))
	is(t, s.Rename("none", "x/y"), fs.ErrNotExist)
	ok(t, s.Rename(f.Name(), s.Join("a", "f")))
	f, err = s.OpenFile("a/f", os.O_WRONLY|os.O_APPEND, 0)
	ok(t, err)
	_, err = io.WriteString(f, "two")
	ok(t, errors.Join(err, f.Close()))
	infos, err := s.ReadDir("a")
	ok(t, err)
	equal(t, infos[0].Size(), 6)
	tree{"a/f": "onetwo", "tmp/": ""}.Check(t, s.Root())
	f, err = s.Create("a/f")
	ok(t, err)
	ok(t, f.Close())
	tree{"a/f": "", "tmp/": ""}.Check(t, s.Root())
	_, err = s.Open("none")
	equal(t, os.IsNotExist(err), true)
}

func TestSharedModesAreGits(t *testing.T) {
	needModes(t)
	for setting, perm := range map[string]uint32{"umask": 0, "group": 0o660, "all": 0o664, "0640": 0o640, "0600": 0o600} {
		dir := gittest.Repo(t, nil)
		gittest.Git(t, dir, "config", "core.sharedRepository", setting)
		tree{"f": "x"}.Write(t, dir)
		id := gittest.Git(t, dir, "hash-object", "-w", "f")
		gittest.Git(t, dir, "update-ref", "refs/theirs/x", id)
		s := fsguard.OpenStore(t.Context(), dir).Shared(perm).Sub(".git")
		ok(t, s.WriteFile("ours/ref", nil, 0o666))
		ok(t, s.WriteFile("ours/object", nil, 0o444))
		equal(t, modeOf(t, s.Path("ours")), modeOf(t, s.Path("refs/theirs")))
		equal(t, modeOf(t, s.Path("ours/ref")), modeOf(t, s.Path("refs/theirs/x")))
		equal(t, modeOf(t, s.Path("ours/object")), modeOf(t, s.Path("objects"), id[:2], id[2:]))
	}
}

func locked(t *testing.T, s *fsguard.Store) bool {
	t.Helper()
	held, err := s.Locked("state/lock")
	ok(t, err)
	return held
}

func TestALockIsBusyUntilUnlocked(t *testing.T) {
	s := store(t, nil)
	equal(t, locked(t, s), false)
	tree{}.Check(t, s.Root())
	lock, err := s.Lock(t.Context(), "state/lock", 0)
	ok(t, err)
	equal(t, locked(t, s), true)
	_, err = s.Lock(t.Context(), "state/lock", time.Millisecond)
	is(t, err, errs.Busy)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = s.Lock(ctx, "state/lock", time.Hour)
	is(t, err, context.Canceled)
	ok(t, lock.Unlock())
	equal(t, locked(t, s), false)
}

func TestGoroutinesTakeTurnsUnderALock(t *testing.T) {
	s := store(t, tree{"count": ""})
	var group errgroup.Group
	for range 20 {
		group.Go(func() error {
			lock, err := s.Lock(t.Context(), "lock", time.Minute)
			if err != nil {
				return err
			}
			count, err := s.ReadFile("count")
			return errors.Join(err, s.WriteCache("count", append(count, 'x')), lock.Unlock())
		})
	}
	ok(t, group.Wait())
	tree{"count": strings.Repeat("x", 20), "lock": ""}.Check(t, s.Root())
}

func TestALockExcludesOtherProcessesAndDiesWithItsOwn(t *testing.T) {
	const variable = "FSGUARD_TEST_HOLD"
	if dir := os.Getenv(variable); dir != "" {
		lock, err := fsguard.OpenStore(t.Context(), dir).Lock(t.Context(), "state/lock", 0)
		ok(t, err)
		fmt.Println("held")
		_, err = io.ReadAll(os.Stdin)
		ok(t, errors.Join(err, lock.Unlock()))
		return
	}
	s := store(t, nil)
	self, err := filepath.Abs(os.Args[0])
	ok(t, err)
	child := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+s.Root())
	_, err = child.StdinPipe()
	ok(t, err)
	out, err := child.StdoutPipe()
	ok(t, err)
	ok(t, child.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	ok(t, err)
	equal(t, line, "held\n")
	_, err = s.Lock(t.Context(), "state/lock", 0)
	is(t, err, errs.Busy)
	ok(t, child.Process.Kill())
	equal(t, child.Wait() != nil, true)
	lock, err := s.Lock(t.Context(), "state/lock", time.Minute)
	ok(t, err)
	ok(t, lock.Unlock())
}
