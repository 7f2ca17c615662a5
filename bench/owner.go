package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// afterGit times the checkpoint that follows the owner's own git add, or commit.
func (b *bench) afterGit(t tree) {
	for _, commit := range []bool{false, true} {
		ours, git := b.committed(t, "sprawl"), b.tuned(t)
		files, title := ours.pick(3), "checkpoint just after `git add`, "
		if commit {
			title = "checkpoint just after `git commit`, "
		}
		staging := func(name string, w *workspace, save func() string) contestant {
			return contestant{name: name, turn: func() {
				w.edit(files...)
				w.do(append([]string{"git", "add"}, files...)...)
				if commit {
					w.do("git", "-c", "maintenance.auto=false", "commit", "-qm", "Edit")
				}
				w.expectCommit(save(), w.blobs(files))
			}}
		}
		b.race(quick(title+t.name, target{speedup: 1.5}), staging("sprawl", ours, ours.sprawlSave), staging("git", git, git.gitSave))
	}
}

// stagingDisk gives the mean of what a step adds that stages one file, less git's own share.
// The first steps also pay for folders and caches that stop growing.
func (b *bench) stagingDisk() {
	const early, steps, limit = 50, 500, 30 << 10
	ours, git := b.committed(medium(), "sprawl"), b.committed(medium(), "git")
	ours.sprawl("checkpoint")
	before := ours.diskUse() - git.diskUse()
	for i, name := range ours.pick(steps) {
		ours.edit(name)
		ours.sprawl("run", "--", "git", "add", name)
		git.edit(name)
		git.do("git", "add", name)
		if done := int64(i + 1); done == early || done == steps {
			each := (ours.diskUse() - git.diskUse() - before) / done
			b.add(row{work: "disk for a step that stages one file, medium", runs: fmt.Sprint(done), ours: size(each), target: size(limit), verdict: verdict(each <= limit)})
		}
	}
}

// fork makes a second worktree, durably.
func (b *bench) fork(t tree) {
	ours, git := b.committed(t, "sprawl"), b.tuned(t)
	id, out := ours.sprawl("checkpoint").ID, b.scratch(b.work)
	forking := func(name string, w *workspace, fork func(dest string)) contestant {
		return contestant{name: name, turn: func() {
			w.serial++
			dest := &workspace{bench: b, dir: filepath.Join(out, fmt.Sprint(strings.Fields(name)[0], w.serial))}
			fork(dest.dir)
			b.expect(dest.do("git", "status", "--porcelain") == "", "%s made other files", name)
		}}
	}
	b.race(race{title: "fork, " + t.name, target: target{speedup: 1.5}, runs: 3},
		forking("sprawl", ours, func(dest string) { ours.timedSprawl("fork", id, dest, "--branch", filepath.Base(dest)) }),
		forking("git worktree add, sync", git, func(dest string) {
			git.timed("git", "worktree", "add", "-q", "-b", filepath.Base(dest), dest)
			git.timed("sync")
		}))
}

// initial makes a repository and its first commit.
func (b *bench) initial() {
	ours := b.plain(medium(), "sprawl")
	contestants := []contestant{{name: "sprawl", turn: func() {
		ours.timedSprawl("init")
		b.expect(len(ours.do("git", "ls-tree", "-r", "--name-only", "HEAD")) > 0, "the first commit is empty")
		ours.dropStore()
		ours.remove(".git")
	}}}
	if b.has("jj") {
		contestants = append(contestants, b.plain(medium(), "spare").jjFirst())
	}
	b.race(race{title: "`init`, medium", target: target{speedup: 2}, runs: 3}, contestants...)
}
