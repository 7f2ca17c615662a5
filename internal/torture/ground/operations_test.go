//go:build torture && linux

package ground

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/sandbox"
	"github.com/sprawlctl/sprawl/timeline"
)

// A call is a command that is ready to run, and to be cut short.
type call struct {
	args     []string
	after    gittest.Tree // the files once it is done, if it changes them
	locksGit bool         // it may hold one of git's lock files
	// acknowledged notes what success promises. The disk may be dead by then.
	acknowledged func(reply)
	// mend, if set, is what the user must do after a failure before git can work.
	mend func()
}

// An operation prepares a world for a call.
type operation struct {
	name    string
	prepare func(*world) call
}

func operations() []operation {
	all := []operation{
		{"checkpoint", (*world).prepareCheckpoint},
		{"step", (*world).prepareStep},
		{"undo", (*world).prepareUndo},
		{"rewind", (*world).prepareRewind},
		{"land", (*world).prepareLand},
		{"fork", (*world).prepareFork},
		{"guard apply", (*world).prepareGuard},
		{"guard rollback", (*world).prepareRollback},
		{"bundle export", (*world).prepareExport},
		{"bundle restore", (*world).prepareImport},
		{"gc", (*world).prepareGC},
		{"prune", (*world).preparePrune},
		{"store move", (*world).prepareMove},
		{"apply", (*world).prepareApply},
		{"undo of many files", (*world).prepareLargeUndo},
		{"step on a private file", (*world).preparePrivateStep},
		{"undo of a private file", (*world).preparePrivateUndo},
		{"undo of a commit", (*world).prepareRefUndo},
	}
	if os.Getenv(sandbox.StoreVariable) == string(timeline.InGit) {
		return all
	}
	return append(all,
		operation{"recover of .git", func(w *world) call { return w.prepareRecovery(".git") }},
		operation{"recover of the folder", func(w *world) call { return w.prepareRecovery("") }},
	)
}

func named(name string) operation {
	all := operations()
	return all[slices.IndexFunc(all, func(op operation) bool { return op.name == name })]
}

func (w *world) prepareCheckpoint() call {
	files := w.edit()
	return call{args: []string{"checkpoint"}, acknowledged: func(r reply) { w.save(r.ID, files) }}
}

func (w *world) prepareStep() call {
	before, victim := w.edit(), w.anyPath()
	after := maps.Clone(before)
	delete(after, victim)
	delete(w.written, victim)
	return call{args: []string{"run", "--", "rm", "-f", filepath.Join(w.dir, victim)}, after: after, acknowledged: func(r reply) {
		w.save(r.Before, before)
		w.save(r.After, after)
	}}
}

func (w *world) prepareUndo() call { return w.undoing(func() { w.edit() }) }

// undoing returns the undo of a step.
func (w *world) undoing(do func()) call {
	before := w.files()
	w.run("begin")
	do()
	after, step := w.files(), w.run("end")
	w.save(step.Before, before)
	w.save(step.After, after)
	return w.travel(after, before, "undo")
}

func (w *world) prepareRewind() call {
	target := w.checkpoint()
	return w.travel(w.edit(), target.files, "rewind", target.id)
}

func (w *world) travel(from, to gittest.Tree, args ...string) call {
	w.written, w.goal = nil, to
	return call{args: args, after: to, locksGit: true, acknowledged: func(r reply) {
		w.save(r.Before, from)
		w.written = maps.Clone(to)
		maps.DeleteFunc(w.written, func(name, _ string) bool { return agree(from, to, name) })
	}}
}

func (w *world) prepareLand() call {
	files := w.edit()
	return call{args: []string{"land", "-m", w.name("landing ")}, locksGit: true, acknowledged: func(r reply) {
		w.promise(func() {
			gittest.Git(w.t, w.dir, "merge-base", "--is-ancestor", r.ID, "HEAD")
			tar, dir := filepath.Join(w.t.TempDir(), "tar"), w.t.TempDir()
			gittest.Git(w.t, w.dir, "archive", "-o", tar, r.ID)
			tool(w.t, "tar", "-xf", tar, "-C", dir)
			sameFiles(w.t, "commit "+r.ID, files, filesOf(w.t, dir))
		})
	}}
}

func (w *world) prepareFork() call {
	source, name := w.checkpoint(), w.name("fork")
	dir := w.disk.path(name)
	return call{args: []string{"fork", source.id, dir, "--branch", name}, acknowledged: func(reply) {
		w.promise(func() { w.checkCopy(dir, source.files) })
	}}
}

func (w *world) prepareApply() call {
	source, name := w.checkpoint(), w.name("fork")
	dir, work := w.disk.path(name), gittest.Tree{w.anyPath(): w.anyText(), "src/deep/forked": name}
	w.run("fork", source.id, dir, "--branch", name)
	work.Write(w.t, dir)
	w.disk.sync()
	w.promise(func() { w.run("forks", "remove", dir) })
	after := maps.Clone(source.files)
	maps.Copy(after, work)
	return w.travel(source.files, after, "apply", dir)
}

// checkCopy checks a workspace made by a fork or from a bundle, and removes it.
func (w *world) checkCopy(dir string, files gittest.Tree) {
	sameFiles(w.t, dir, files, filesOf(w.t, dir))
	gittest.Git(w.t, dir, "status", "--porcelain")
	gittest.Fsck(w.t, dir)
	w.sprawl.run(w.t, dir, "verify")
	must(w.t, os.RemoveAll(dir))
	w.disk.sync() // git status wrote an index
}

// guarded returns the command for a new guarded change, which writes in place
// with no sync, and promises that the change can be rolled back.
func (w *world) guarded() (name string, args []string) {
	name = w.name("change")
	before := w.read(database)
	patch := filepath.Join(w.t.TempDir(), "patch")
	must(w.t, os.WriteFile(patch, []byte(w.text(50_000)), 0o644))
	// Changes to one file are rolled back newest first.
	w.first(func() {
		// One that never began has nothing to roll back, and the file shows it.
		r := w.try("guard", "rollback", name)
		sameFiles(w.t, r.String(), before, w.read(database))
	})
	return name, []string{"guard", "apply", name, database, "--", "dd", "status=none", "conv=notrunc", "if=" + patch, "of=" + filepath.Join(w.dir, database)}
}

func (w *world) prepareGuard() call {
	name, args := w.guarded()
	return call{args: args, acknowledged: func(reply) {
		w.first(func() { w.run("guard", "verify", name) })
	}}
}

func (w *world) prepareRollback() call {
	before := w.read(database)
	name, args := w.guarded()
	w.run(args...)
	return call{args: []string{"guard", "rollback", name}, acknowledged: func(reply) {
		w.promises[0] = func() { sameFiles(w.t, "after a rollback", before, w.read(database)) }
	}}
}

func (w *world) prepareExport() call {
	files, bundle, done := w.edit(), w.disk.path(w.name("bundle")), false
	w.promise(func() {
		// A bundle is whole or refused.
		dir := w.disk.path(w.name("moved"))
		if r := w.try("bundle", "restore", bundle, dir); r.exit == 0 {
			w.checkCopy(dir, files)
		} else if done {
			w.t.Fatal(r)
		}
		must(w.t, os.RemoveAll(bundle))
	})
	return call{args: []string{"bundle", "export", bundle}, acknowledged: func(reply) { done = true }}
}

func (w *world) prepareImport() call {
	files, bundle, dir, done := w.edit(), w.disk.path(w.name("bundle")), w.disk.path(w.name("moved")), false
	w.run("bundle", "export", bundle)
	w.promise(func() {
		if entries, _ := os.ReadDir(dir); !done && len(entries) == 0 {
			w.run("bundle", "restore", bundle, dir)
		}
		w.checkCopy(dir, files)
		w.try("workspaces", "drop", dir) // a store in the home outlives its folder, and the disk is small
		must(w.t, os.RemoveAll(bundle))
	})
	return call{args: []string{"bundle", "restore", bundle, dir}, acknowledged: func(reply) { done = true }}
}

func (w *world) prepareGC() call {
	w.checkpoint()
	return call{args: []string{"gc"}, acknowledged: func(reply) {}}
}

// preparePrune gives another run checkpoints to lose, which share objects with
// those that must stay.
func (w *world) preparePrune() call {
	for range 2 {
		w.edit()
		w.run("checkpoint", "--run", "scratch")
	}
	w.checkpoint()
	return call{args: []string{"prune", "--of-run", "scratch", "--keep", "1"}, acknowledged: func(reply) {}}
}

// prepareMove moves the store to the other place, and promises to bring it back.
func (w *world) prepareMove() call {
	w.checkpoint()
	from, to := "home", "git"
	if filepath.Base(w.sprawl.store(w.t, w.dir)) == ".git" {
		from, to = to, from
	}
	w.promise(func() { w.run("store", "move", from) })
	return call{args: []string{"store", "move", to}, locksGit: true, acknowledged: func(reply) {}}
}

// then adds to what the call's success promises.
func (c call) then(promise func()) call {
	first := c.acknowledged
	c.acknowledged = func(r reply) { first(r); promise() }
	return c
}

// result returns the files that the call makes of before.
func (c call) result(before gittest.Tree) gittest.Tree {
	if c.after == nil {
		return before
	}
	return c.after
}
