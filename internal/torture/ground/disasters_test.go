//go:build torture && linux

package ground

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

// prepareLargeUndo restores enough files for one sync of the filesystem to stand for them all.
func (w *world) prepareLargeUndo() call {
	w.written = nil
	for i := range 80 {
		gittest.Tree{fmt.Sprintf("many/%d/%d", i%4, i): w.name("one of many ")}.Write(w.t, w.dir)
	}
	return w.undoing(func() { must(w.t, os.RemoveAll(filepath.Join(w.dir, "many"))) })
}

// keepPromises checks those that are pending, before a change to what they are about.
func (w *world) keepPromises() {
	if len(w.promises) > 0 {
		w.checkPromises()
	}
}

// writePrivate gives the private file new bytes, which at times fill several chunks of the vault.
func (w *world) writePrivate() gittest.Tree {
	w.keepPromises()
	file := gittest.Tree{private: w.text(1 + w.rand.IntN(1<<(10+10*w.rand.IntN(2))))}
	file.Write(w.t, w.dir)
	return file
}

func (w *world) preparePrivateStep() call {
	file := w.writePrivate()
	return call{args: []string{"run", "--", "rm", filepath.Join(w.dir, private)}, acknowledged: func(r reply) {
		w.promise(func() {
			w.run("take-back", r.Before, private)
			sameFiles(w.t, "from the vault", file, w.read(private))
		})
	}}
}

func (w *world) preparePrivateUndo() call {
	file := w.writePrivate()
	return w.undoing(func() { w.writePrivate() }).then(func() {
		w.first(func() { sameFiles(w.t, "after an undo", file, w.read(private)) })
	})
}

// sideBranches leaves out the current one, to which the checks commit.
func (w *world) sideBranches() string {
	return gittest.Git(w.t, w.dir, "for-each-ref", "refs/heads/side*")
}

func (w *world) prepareRefUndo() call {
	w.keepPromises()
	doomed, commit := w.name("side"), ""
	gittest.Git(w.t, w.dir, "branch", doomed)
	branches := w.sideBranches()
	c := w.undoing(func() {
		w.edit()
		for _, command := range []string{"add -A", "commit -qm step", "branch -D " + doomed, "branch " + w.name("side")} {
			gittest.Git(w.t, w.dir, strings.Fields(command)...)
		}
		commit = gittest.Git(w.t, w.dir, "rev-parse", "HEAD")
		w.disk.sync() // git's own writes are not on trial
	})
	return c.then(func() {
		w.first(func() {
			if got := w.sideBranches(); got != branches {
				w.t.Fatalf("after an undo the branches are %q, want %q", got, branches)
			}
			if strings.Contains(gittest.Git(w.t, w.dir, "rev-list", "HEAD"), commit) {
				w.t.Fatal("the commit that was undone is back")
			}
		})
	})
}

// prepareRecovery deletes something outside any step. Until it is acknowledged, the
// recovery may have to be asked for again.
func (w *world) prepareRecovery(lost string) call {
	w.run("store", "move", "home") // an earlier move may have left it in git
	w.disk.sync()                  // git's own writes are not on trial
	files, rows, head := w.checkpoint().files, w.read(database), gittest.Git(w.t, w.dir, "rev-parse", "HEAD")
	must(w.t, os.RemoveAll(filepath.Join(w.dir, lost)))
	w.disk.sync()
	w.written = maps.Clone(files)
	w.first(func() {
		gittest.Git(w.t, w.dir, "merge-base", "--is-ancestor", head, "HEAD")
		sameFiles(w.t, "after a recovery", rows, w.read(database))
	})
	args := []string{"recover", w.dir}
	return call{args: args, after: files, locksGit: true, acknowledged: func(reply) {}, mend: func() {
		if r := w.try(args...); r.exit != 0 && !r.says("nothing to recover") {
			w.t.Fatal(r)
		}
	}}
}
