package timeline_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestForgetSaysWhatTheCopyOfAGitStillHolds(t *testing.T) {
	f := busy(t)
	f.run("cd lib; echo " + slipped + " >key; echo B=2 >.env; git add -f key .env; git commit -qm oops")
	f.run("cd lib; git reset -q --hard HEAD~1" + purge)
	done, err := f.tryForget("lib/key", "lib/.env")
	refused(t, err, errs.Precondition, "sprawlctl prune")
	equal(t, len(done.Remnants), 2)
	for _, r := range done.Remnants {
		equal(t, r.Where, "the saved copy of a .git has a version of it")
	}
	f.checkpoint()
	ok(t, failure(f.tl.Prune(f.ctx, timeline.PruneOptions{Keep: 1})))
	equal(t, f.forget("lib/key", "lib/.env").Remnants, nil)
}

func TestVerifyFindsALostKeeperAndACopyThatLacksAnObject(t *testing.T) {
	f := busy(t)
	damage := func() map[string]bool {
		audit, _ := f.tl.Verify(f.ctx)
		kinds := map[string]bool{}
		for _, d := range audit.Damage {
			kinds[d.Kind] = true
		}
		return kinds
	}
	f.stored().sh("git for-each-ref --format='delete %(refname)' refs/sprawling/kept | git update-ref --stdin")
	equal(t, damage(), map[string]bool{"pin": true})
	ok(t, failure(f.tl.GC(f.ctx)))
	f.sound()
	if !f.inHome() {
		return
	}
	blob := f.git("-C lib rev-parse HEAD:l")
	ok(t, filepath.WalkDir(f.stored().path("private/pools"), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Name() == blob[2:] {
			err = os.Remove(path)
		}
		return err
	}))
	equal(t, damage(), map[string]bool{"private": true})
}

func TestOldPacksGoAfterGitGCAndANestedStatusSavesNothing(t *testing.T) {
	f := busy(t)
	const kib = 2000
	f.sh(fmt.Sprintf("for r in . lib; do (cd $r; head -c %d000 /dev/urandom >r; git add r; git commit -qm r r; git rm -q r; git commit -qm gone r; git gc -q); done", kib))
	size := func() (n int) {
		f.checkpoint()
		ok(t, failure(f.tl.GC(f.ctx)))
		_, err := fmt.Sscan(f.sh("du -sck . "+f.store().Path+" | tail -1"), &n)
		ok(t, err)
		return n
	}
	was := size()
	for range 3 {
		f.run("for r in . lib; do (cd $r; git commit -q --allow-empty -m more; git gc -q); done")
	}
	is := size()
	t.Logf("%d KiB, then %d", was, is)
	equal(t, [2]bool{was < 3*kib, is-was < kib/2}, [2]bool{true, true})

	private := f.sound().Private
	f.run("touch lib/l; git -C lib status; git status")
	equal(t, f.sound().Private, private)
}

func TestACommitDoesNotSaveALongReflogAgain(t *testing.T) {
	f := busy(t)
	f.sh(`cd lib; line=$(tail -1 .git/logs/HEAD); head -c 900000 /dev/urandom | od -An -v -tx8 | sed "s/^/$line/" >>.git/logs/HEAD`)
	saved := func(script string) int64 {
		f.run(script)
		space, err := f.tl.GC(f.ctx)
		ok(t, err)
		return space.After
	}
	was := saved("true")
	is := saved("git -C lib commit -q --allow-empty -m one")
	t.Logf("%d bytes, then %d", was, is)
	equal(t, is-was < was/4, true)
}
