//go:build torture && linux

package ground

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// leaveBlocks fills the disk, in the folder ballast, up to its last few blocks.
func leaveBlocks(t testing.TB, ballast string, blocks int) {
	spare := filepath.Join(ballast, "spare")
	must(t, os.WriteFile(spare, make([]byte, blocks*4096), 0o644))
	f, err := os.Create(filepath.Join(ballast, "rest"))
	must(t, err)
	defer f.Close()
	for size, step := int64(0), int64(1<<24); step >= 4096; {
		if err := unix.Fallocate(int(f.Fd()), 0, size, step); errors.Is(err, unix.ENOSPC) {
			step /= 2
		} else {
			must(t, err)
			size += step
		}
	}
	must(t, os.Remove(spare))
}

// leaveInodes does the same with empty files.
func leaveInodes(t testing.TB, ballast string, inodes int) {
	var st unix.Statfs_t
	must(t, unix.Statfs(ballast, &st))
	for i := range int(st.Ffree) - inodes {
		must(t, os.WriteFile(filepath.Join(ballast, fmt.Sprint(i)), nil, 0o644))
	}
}

// Each operation is tried with no room, then with more and more until it works.
func TestFullDiskIsAClearErrorAndLosesNothing(t *testing.T) {
	sprawl := build(t)
	for name, leave := range map[string]func(testing.TB, string, int){"blocks": leaveBlocks, "inodes": leaveInodes} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			levels, refusals := 0, 0
			for i, op := range operations() {
				t.Run(op.name, func(t *testing.T) {
					d := newExt4(t, 48<<20, "defaults", "-N", "2048")
					w := newWorld(t, sprawl, d, d, uint64(i))
					room := 0
					for ; !w.squeeze(op, func(ballast string) { leave(t, ballast, room) }); room += 1 + room*2/3 {
						refusals++
					}
					if levels++; room == 0 {
						t.Log("it needed no room")
					}
					w.checkRestores(w.saved)
				})
			}
			t.Logf("%d fill levels: %d refused, %d with room enough", refusals+levels, refusals, levels)
		})
	}
}

// squeeze runs an operation on a disk that fill has filled, and reports whether
// it succeeded.
func (w *world) squeeze(op operation, fill func(ballast string)) bool {
	c := op.prepare(w)
	before, ballast := w.files(), w.disk.path("ballast")
	must(w.t, os.Mkdir(ballast, 0o755))
	w.disk.sync()
	fill(ballast)
	w.disk.sync()

	r := w.try(c.args...)
	if r.exit == 0 {
		c.acknowledged(r)
	} else if !r.blamesTheDisk() {
		w.t.Errorf("the error does not say that the disk is full, and what to do: %v", r)
	}
	oldOrNew(w.t, r.String(), before, c.result(before), w.files())

	must(w.t, os.RemoveAll(ballast))
	w.disk.sync()
	if r.exit != 0 && c.mend != nil {
		c.mend()
	}
	must(w.t, w.checkGit())
	w.checkPromises()
	return r.exit == 0
}

// blamesTheDisk accepts a write that failed, and a refusal that foresaw one.
func (r reply) blamesTheDisk() bool {
	return r.Error.Code == "E_IO" && r.says("no space left") && r.Error.Hint != "" ||
		r.Error.Code == "E_RESOURCE_EXHAUSTED" && r.says("make room")
}
