package repo_test

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

func TestTheFirstCommitIsMadeOnceAsOnePack(t *testing.T) {
	f := start(t, nil)
	f.write(tree{"a": "1", "d/b": "2", ".gitignore": "*.o\n", "x.o": "3"})
	var last stage.Progress
	c, err := f.BaseCheckpoint(f.ctx, repo.Request{Progress: func(p stage.Progress) { last = p }})
	ok(t, err)
	equal(t, last.Files == 3 && last.Bytes > 0, true)
	equal(t, c.Files, paths{".gitignore", "a", "d/b"})
	equal(t, []string{c.Head, f.git("rev-parse", "HEAD")}, []string{c.ID, c.ID})
	equal(t, f.git("status", "--porcelain"), "")
	objects, err := filepath.Glob(f.path(".git/objects/*/*"))
	ok(t, err)
	equal(t, len(objects), 2) // a pack and its index

	f.write(tree{"a": "changed"})
	head, err := f.EnsureBase(f.ctx, repo.Request{})
	ok(t, err)
	equal(t, head, c.ID)
	next, err := f.BaseCheckpoint(f.ctx, repo.Request{})
	ok(t, err)
	equal(t, next.Files, paths{"a"})
	equal(t, f.git("rev-parse", "HEAD")+"\n"+f.stored().git("rev-parse", next.ID+"^"), c.ID+"\n"+c.ID)
}

func TestWithNoIdentityTheFirstCommitIsTheActors(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	f := open(t.Context(), t, t.TempDir(), repo.Options{})
	ok(t, failure(f.EnsureBase(f.ctx, repo.Request{Provenance: repo.Provenance{Actor: "robot"}})))
	equal(t, f.git("log", "--format=%an %cn"), "robot robot")
	f.write(tree{"a": "1"})
	refused(t, failure(f.land()), errs.Precondition, "user.email")
}

func TestAFirstCommitThatOnlyGitCanMakeIsLeftToIt(t *testing.T) {
	for code, config := range map[errs.Code]string{errs.Unsupported: "[commit]\ngpgSign\n", errs.Precondition: "[user]\nuseConfigOnly\nname=\n"} {
		t.Run(string(code), func(t *testing.T) {
			f := start(t, nil)
			f.write(tree{"a": "1", ".git/more": config})
			f.run("config include.path more")
			c, err := f.BaseCheckpoint(f.ctx, repo.Request{})
			ok(t, err)
			equal(t, c.Files, paths{"a"})
			refused(t, failure(f.EnsureBase(f.ctx, repo.Request{})), code, "git commit")
			equal(t, f.git("branch")+f.git("ls-files"), "")
		})
	}
}

func TestAnEmptyFolderGetsAFirstCommit(t *testing.T) {
	f := start(t, nil)
	head, err := f.EnsureBase(f.ctx, repo.Request{})
	ok(t, err)
	equal(t, f.git("rev-list", "HEAD"), head)
}

func TestTheFirstCommitIsGitsAndTheRawBytesArePinnedToo(t *testing.T) {
	f := start(t, nil)
	f.write(tree{"staged": "old"})
	f.git("add", "staged")
	f.write(tree{"staged": "new", ".gitattributes": "*.txt text\n", "a.txt": "a\r\nb\r\n", ".env": "A=1", "node_modules/x": "1"})
	c, err := f.BaseCheckpoint(f.ctx, repo.Request{})
	ok(t, err)
	equal(t, f.git("show", "HEAD:staged", "HEAD:a.txt"), "olda\nb")
	equal(t, f.stored().git("show", c.ID+":a.txt", c.ID+":staged"), "a\r\nb\r\nnew")
	equal(t, f.stored().git("rev-parse", c.ID+"^"), c.Head)
	equal(t, f.git("status", "--porcelain"), " M staged\n?? .env\n?? node_modules/")
}

func TestTheFirstCommitYieldsToOneThatGitMakesMeanwhile(t *testing.T) {
	f := start(t, nil)
	f.write(tree{"f": "1"})
	var once sync.Once
	f = f.hooked(func(op fsguard.Op) error {
		if strings.HasSuffix(op.NewPath, ".pack") {
			once.Do(func() { f.git("commit", "-qm", "theirs", "--allow-empty") })
		}
		return nil
	})
	_, err := f.EnsureBase(f.ctx, repo.Request{})
	refused(t, err, errs.Busy, "meanwhile")
	equal(t, f.git("log", "--format=%s")+f.git("ls-files"), "theirs")
}

func TestAFailureBeforeThePackIsDownLeavesIndexAndRefs(t *testing.T) {
	f := start(t, nil)
	f.write(tree{"f": "1"})
	before := f.owners()
	full := errors.New("no space left")
	f = f.hooked(func(op fsguard.Op) error {
		if strings.HasSuffix(op.NewPath, ".idx") {
			return full
		}
		return nil
	})
	_, err := f.EnsureBase(f.ctx, repo.Request{})
	equal(t, errors.Is(err, full), true)
	equal(t, f.owners(), before)
	equal(t, f.git("for-each-ref"), "")
}
