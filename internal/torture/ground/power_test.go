//go:build torture && linux

package ground

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

// bare turns off the writes with which ext4 covers for a missing sync.
const bare = "noauto_da_alloc,data=writeback,commit=600"

// A blackout cuts the power of a world again and again.
type blackout struct {
	*world
	took                 map[string]time.Duration // each operation's latest time
	cuts, during, locked int
}

func newBlackout(t testing.TB, sprawl program, d, home *disk, seed uint64) *blackout {
	return &blackout{world: newWorld(t, sprawl, d, home, seed), took: map[string]time.Duration{}}
}

// complete runs an operation to its end.
func (b *blackout) complete(op operation) {
	c := op.prepare(b.world)
	start := time.Now()
	c.acknowledged(b.run(c.args...))
	b.took[op.name] = time.Since(start)
}

// cut cuts the power at a random moment of an operation, or as soon as it is
// acknowledged, and checks what is there afterwards.
func (b *blackout) cut(op operation) {
	c := op.prepare(b.world)
	// Only files that were on the disk can be expected to be old or new.
	var before gittest.Tree
	if b.rand.IntN(3) == 0 {
		b.disk.sync()
		before = b.files()
	}
	delay := time.Minute // until its time is known, an operation is cut at its end
	if took, known := b.took[op.name]; known {
		delay = time.Duration(float64(took) * (0.1 + 0.9*b.rand.Float64()))
	}
	disks := b.disks()
	cutPower := func() (err error) {
		for _, d := range disks {
			err = errors.Join(err, d.cutPower())
		}
		return err
	}
	dead, start := make(chan error, 1), time.Now()
	timer := time.AfterFunc(delay, func() { dead <- cutPower() })
	r := b.try(c.args...)
	finished := timer.Stop()
	if finished {
		b.took[op.name] = time.Since(start)
		must(b.t, cutPower())
		if r.exit != 0 {
			b.t.Fatal(r)
		}
		c.acknowledged(r)
	} else {
		must(b.t, <-dead)
		b.during++
	}
	b.cuts++
	for _, d := range disks {
		d.remount()
	}
	defer func() {
		if b.t.Failed() {
			b.t.Logf("at cut %d, in %s; acknowledged: %v", b.cuts, op.name, finished)
		}
	}()

	if before != nil {
		oldOrNew(b.t, "after the cut", before, c.result(before), b.files())
	}
	if !finished && c.mend != nil {
		c.mend()
	}
	// Whoever dies with one of git's locks leaves it behind, git included.
	locked := b.checkGit()
	if locked != nil && (finished || !c.locksGit) {
		b.t.Fatal(locked)
	}
	b.checkPromises()
	if locked != nil {
		b.locked++
		must(b.t, b.checkGit())
	}
}

func TestPowerCutsLoseNothingAcknowledged(t *testing.T) {
	rounds := 3
	if testing.Short() {
		rounds = 1
	}
	sprawl, ops := build(t), operations()
	for i, ground := range []struct{ options, home string }{
		{bare, ""}, {"noauto_da_alloc,data=writeback,commit=1", ""}, {"noauto_da_alloc,commit=600", ""}, {"defaults", ""},
		{bare, "home apart"}, {"defaults", "home apart"},
	} {
		t.Run(ground.options+"/"+ground.home, func(t *testing.T) {
			t.Parallel()
			seed := uint64(time.Now().UnixNano()) + uint64(i)
			t.Log("seed", seed)
			d := newExt4(t, 512<<20, ground.options)
			home := d
			if ground.home != "" {
				home = newExt4(t, 512<<20, ground.options)
			}
			b := newBlackout(t, sprawl, d, home, seed)
			b.cut(ops[0]) // the very first call, which makes the state folder
			for _, op := range ops {
				b.complete(op)
				b.checkPromises()
			}
			for range rounds {
				for _, next := range b.rand.Perm(len(ops)) {
					if b.rand.IntN(2) == 0 {
						b.complete(ops[b.rand.IntN(len(ops))])
					}
					b.cut(ops[next])
				}
			}
			b.checkRestores(b.saved)
			t.Logf("%d cuts, %d of them during a command; %d left a git lock for sprawl to remove; %d checkpoints acknowledged, %d restores compared",
				b.cuts, b.during, b.locked, len(b.saved), b.restored)
		})
	}
}

// A file that was overwritten in place and never synced comes back with its old
// bytes under its new size and times.
func TestPowerCutsDoNotFoolTheStatCache(t *testing.T) {
	sprawl := build(t)
	for _, options := range []string{bare, "defaults"} {
		d := newExt4(t, 16<<20, options)
		sprawl := sprawl.on(d)
		dir := newRepo(t, d.path("work"), gittest.Tree{"file": "old", "other": "1"})
		sprawl.run(t, dir, "checkpoint")
		d.sync()
		f, err := os.OpenFile(filepath.Join(dir, "file"), os.O_WRONLY, 0)
		must(t, err)
		_, err = f.WriteString("new")
		must(t, errors.Join(err, f.Close()))
		time.Sleep(100 * time.Millisecond) // so that the stamp is trusted
		saved := sprawl.run(t, dir, "checkpoint")
		// The kernel writes files back in any order, and here the cache is first.
		tool(t, "sync", filepath.Join(sprawl.store(t, dir), "sprawling/cache/stat-1"))
		must(t, d.cutPower())
		d.remount()
		gittest.Tree{"file": "old", "other": "1"}.Check(t, dir)

		sprawl.run(t, dir, "checkpoint", "other")
		sprawl.run(t, dir, "rewind", saved.ID)
		gittest.Tree{"file": "new", "other": "1"}.Check(t, dir)
	}
}

func TestPowerCutsRevealAMissingSync(t *testing.T) {
	long(t)
	for _, m := range []struct{ name, file, with, without, op string }{
		{"pack", "pack/draft.go", "cmp.Or(d.file.Sync(), ", "cmp.Or(", "checkpoint"},
		{"ledger", "internal/ledger/writer.go", "err = f.Sync()", "err = nil", "checkpoint"},
		{"restored file", "fsguard/syncer.go", "cmp.Or(u.sync(), ", "cmp.Or(", "rewind"},
		{"filesystem", "fsguard/syncer.go", "return syncFilesystem(w.top.file)", "return nil", "undo of many files"},
		{"restored folder", "fsguard/commit.go", "err := d.self.syncEntry()", "err := error(nil)", "rewind"},
		{"vault", "internal/vault/batch.go", "b.syncer.Sync(nil)", "error(nil)", "step on a private file"},
	} {
		t.Run(m.name, func(t *testing.T) {
			sprawl := build(t, "-overlay", overlay(t, m.file, m.with, m.without))
			witness := &witness{TB: t}
			// On one disk, the sync of the ledger would commit the journal for the workspace too.
			b := newBlackout(witness, sprawl, newExt4(t, 128<<20, bare), newExt4(t, 128<<20, bare), 1)
			done := make(chan struct{})
			go func() {
				defer close(done)
				for range 20 {
					clear(b.took)
					b.cut(named(m.op))
				}
			}()
			<-done
			if witness.failure == "" || b.cuts == 0 {
				t.Fatalf("%d cuts did not reveal it: %s", b.cuts, witness.failure)
			}
			t.Logf("revealed by cut %d: %.300s", b.cuts, witness.failure)
		})
	}
}

// overlay returns a file for go build that changes one line of the source.
func overlay(t *testing.T, file, from, to string) string {
	path, err := filepath.Abs(filepath.Join(moduleRoot, file))
	must(t, err)
	source, err := os.ReadFile(path)
	must(t, err)
	if n := bytes.Count(source, []byte(from)); n != 1 {
		t.Fatalf("%s has %q %d times, want once", file, from, n)
	}
	dir := t.TempDir()
	plan, err := json.Marshal(map[string]map[string]string{"Replace": {path: filepath.Join(dir, "mutant.go")}})
	must(t, err)
	gittest.Tree{"overlay.json": string(plan), "mutant.go": string(bytes.Replace(source, []byte(from), []byte(to), 1))}.Write(t, dir)
	return filepath.Join(dir, "overlay.json")
}

// A witness keeps the failure that a test is hoping for.
type witness struct {
	testing.TB
	failure string
}

func (w *witness) Fatal(args ...any) {
	w.failure = fmt.Sprint(args...)
	runtime.Goexit()
}

func (w *witness) Fatalf(format string, args ...any) { w.Fatal(fmt.Sprintf(format, args...)) }
