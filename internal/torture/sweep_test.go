//go:build unix

package torture_test

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/timeline"
)

var seed = flag.Uint64("seed", 1, "seed of the quick share and of every other random choice")

var driveCache = flag.Bool("drive-cache", false, "sync as macOS does in every trial, and not only in one of each scenario")

func random(name string) *rand.Rand {
	return rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(name)))))
}

// A mode is a way for the disk to fail.
type mode string

const (
	oneError mode = "error" // one operation fails, reads included
	crash    mode = "crash" // a write fails, and all that follows; then some more crashes while recovering
)

// quickPoints is how many faults each scenario and mode gets in the quick share.
const quickPoints = 2

// shortStride has -short try only every so many faults of the full sweep.
const shortStride = 4

type tally struct{ errors, crashes, relapses, locked, checks atomic.Int64 }

func TestNoFaultLosesWork(t *testing.T) {
	template, total := template(t), &tally{}
	t.Cleanup(func() {
		t.Logf("%d scenarios: %d single errors, %d crashes, %d more crashes during recovery, %d checks of sync order; %d crashes left a lock of git's for the next call to remove",
			len(scenarios()), total.errors.Load(), total.crashes.Load(), total.relapses.Load(), total.checks.Load(), total.locked.Load())
	})
	for _, s := range scenarios() {
		for _, mode := range []mode{oneError, crash} {
			t.Run(s.name+"/"+string(mode), func(t *testing.T) {
				sweep(t, trial{scenario: s, mode: mode, tally: total}, template)
			})
		}
	}
}

// sweep fails operation 1, 2, 3... until the call gets through untouched.
func sweep(t *testing.T, model trial, template string) {
	try := func(at int) (operations int) {
		t.Run(fmt.Sprint(at), func(t *testing.T) {
			r := model
			r.world, r.disk, r.random = newWorld(t, template), newModel(), random(t.Name())
			r.disk.cached = *driveCache || at == 0 && r.mode == oneError && !full
			r.run(at, &operations)
		})
		return operations
	}
	operations := try(0)
	if t.Failed() {
		return
	} else if operations < 5 {
		t.Fatalf("only %d operations were seen", operations)
	}
	if !full {
		for choice, i := random(t.Name()), 0; i < quickPoints && !t.Failed(); i++ {
			try(1 + (i*operations+choice.IntN(operations))/quickPoints)
		}
		return
	}
	at, stride := 1, 1
	if testing.Short() {
		stride = shortStride
		at += random(t.Name()).IntN(stride)
	}
	for try(at) >= at || at < operations {
		at += stride
	}
	t.Logf("%d operations", operations)
}

// A trial is one scenario with one fault.
type trial struct {
	scenario
	*world
	mode   mode
	disk   *model
	random *rand.Rand
	tally  *tally
	unread bool // the fault was in a read
}

// attempt makes a call whose operation number at fails; 0 is none. It returns
// how many operations the call tried.
func (r *trial) attempt(at int, call func(context.Context, *world) error) (seen int, err error) {
	var mu sync.Mutex
	var failed fsguard.Op
	ctx := r.Context()
	if r.disk.cached {
		ctx = fsguard.WithDriveCache(ctx)
	}
	err = call(fsguard.WithFaults(ctx, func(op fsguard.Op) error {
		mu.Lock()
		defer mu.Unlock()
		// A crash at a read leaves the same disk as one at the next write.
		if r.mode == oneError || op.Name != "open" {
			if seen++; seen == at {
				failed, r.unread = op, r.unread || op.Name == "open"
				r.vaultUnread = r.vaultUnread || op.Name == "open" && (filepath.Base(op.Path) == "key" || ofAnnex(op.Path))
				r.disk.refuse(op)
				return syscall.EIO
			}
		}
		if r.mode != oneError && failed.Name != "" {
			return syscall.EIO
		}
		r.disk.observe(op)
		return nil
	}), r.world)
	if failed.Name != "" {
		r.Cleanup(func() {
			if r.Failed() {
				r.Log(strings.ReplaceAll(fmt.Sprintf("operation %d was %v, and the call returned: %v", at, failed, err), r.base, ""))
			}
		})
	}
	if r.disk.returned(err == nil); len(r.disk.breaches) > 0 {
		r.Fatalf("sync order: %s", strings.ReplaceAll(strings.Join(r.disk.breaches, "\n"), r.base, ""))
	}
	return seen, err
}

func (r *trial) run(at int, operations *int) {
	r.prepare(r.world)
	if r.old = r.files(); r.want == nil {
		r.want = r.old
	}
	r.readsFail = r.mode == oneError
	seen, err := r.attempt(at, r.call)
	*operations = seen
	switch {
	case at == 0 || seen < at:
		ok(r, err)
	case r.mode == oneError:
		r.tally.errors.Add(1)
	default:
		r.tally.crashes.Add(1)
	}
	locked := r.inspect()
	if locked && r.mode != oneError {
		r.tally.locked.Add(1)
	}
	if !locked && exists(r.dir+"/.git/HEAD") && r.random.IntN(12) == 0 {
		r.git("gc -q --prune=now")
		r.collected = true
	}

	// After a failure the user repeats the call, or first does something else.
	finished := err == nil
	if !finished && exists(r.dir) && r.random.IntN(2) == 0 {
		r.disk.movingOn = true
		r.persist(moveOn)
		r.disk.movingOn = false
	}
	if !finished && (!r.travels || r.random.IntN(4) > 0 || !r.movedOn()) {
		r.persist(r.call)
		finished = true
	}
	r.judge(finished)
	r.tally.checks.Add(int64(r.disk.checks))
}

func moveOn(ctx context.Context, w *world) error {
	return within(ctx, w.dir, func(tl *timeline.Timeline) error {
		c, err := tl.Checkpoint(ctx, timeline.CheckpointOptions{Title: "moving on"})
		if err == nil {
			// In a plain folder, the draft of a repository stays until the next init.
			files := w.files()
			maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, ".git-init-") })
			w.saved[c.ID], w.later = files, c.ID
		}
		return err
	})
}

func (r *trial) movedOn() bool { return r.later != "" }

// persist repeats a call until it succeeds. After a crash, up to three of the
// attempts crash too.
func (r *trial) persist(call func(context.Context, *world) error) {
	for relapses := r.random.IntN(4); ; relapses-- {
		at := 0
		if r.mode == crash && relapses > 0 {
			at = 1 + r.random.IntN(8<<r.random.IntN(5)) // most recovery happens early
		}
		seen, err := r.attempt(at, call)
		if at == 0 || seen < at {
			ok(r, err)
			return
		}
		r.tally.relapses.Add(1)
		if r.oldOrNew(r.inPlace); err == nil {
			return
		}
	}
}

// inspect looks at what a fault left, before sprawl has run again. It reports
// whether one of git's locks is among it, as after a crash of git itself.
func (r *trial) inspect() (locked bool) {
	r.oldOrNew(r.inPlace)
	if r.between != nil {
		r.between(r.world)
	}
	for _, kept := range r.homeStores() {
		gittest.Fsck(r, kept.Store)
	}
	if !exists(r.dir + "/.git/HEAD") {
		return false
	}
	gittest.Fsck(r, r.dir)
	r.git("--no-optional-locks status --porcelain")
	locks := r.gitLocks()
	if len(locks) > 0 && !r.locks {
		r.Fatalf("git is locked out by %q", locks)
	}
	return len(locks) > 0
}

func (w *world) gitLocks() (locks []string) {
	for _, path := range w.leftovers(w.dir+"/.git", ".lock") {
		if !strings.Contains(path, "/.git/sprawling/") {
			locks = append(locks, path)
		}
	}
	return locks
}

// judge checks the recovered world.
func (r *trial) judge(finished bool) {
	if finished {
		if r.inPlace == "" {
			got, want := r.files(), maps.Clone(r.want)
			// An ignored file that cannot be read, or whose key cannot, is left alone and named.
			for _, files := range []tree{got, want} {
				maps.DeleteFunc(files, func(name, _ string) bool { return r.unread && strings.HasSuffix(name, ".db") && name != "app.db" })
			}
			r.equal("the call succeeded with other files", got, want)
		}
		if r.done != nil {
			r.done(r.world)
		}
	}
	if litter := r.leftovers(r.dir, ".part"); len(litter) > 0 && !strings.Contains(strings.Join(litter, " "), "/.git/") {
		r.Fatalf("litter in the workspace: %q", litter)
	}
	r.must(func(tl *timeline.Timeline) error {
		sound(r, tl)
		if r.travels {
			r.oldComesBack(tl)
		}
		for id, files := range r.saved {
			r.comesBack(tl, id, files)
		}
		return failure(tl.GC(r.Context()))
	})
	litter := append(r.gitLocks(), r.leftovers(r.dir, ".part", ".keep", "-pack", "-idx")...)
	if store := stores.Git(r, r.dir); stores.InHome(r, r.dir) {
		litter = append(litter, r.leftovers(store+"/objects", ".part", ".keep", "-pack", "-idx")...)
		litter = append(litter, r.leftovers(store+"/refs", ".part", ".lock")...)
	}
	if len(litter) > 0 {
		r.Fatalf("litter after gc: %q", litter)
	}
}
