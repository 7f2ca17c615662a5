package main

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
)

// tuned returns a copy with the settings that make git fastest.
func (b *bench) tuned(t tree) *workspace {
	w := b.committed(t, "git")
	w.do("git", "config", "feature.manyFiles", "true")
	w.do("git", "update-index", "--index-version", "4", "--untracked-cache")
	w.do("git", "status", "--porcelain") // fills the untracked cache
	return w
}

// The ways to make a checkpoint. Each is timed and returns a commit.

func (w *workspace) sprawlSave() string { return w.timedSprawl("checkpoint").ID }

// gitSave is the lean form of what coding agents run.
func (w *workspace) gitSave() string {
	w.timed("git", "add", "-A")
	return w.gitPin("-p", "HEAD")
}

// gitPin commits the index to a new ref.
func (w *workspace) gitPin(parent ...string) string {
	tree := w.timed("git", "write-tree")
	commit := w.timed(append([]string{"git", "commit-tree", "-m", "checkpoint", tree}, parent...)...)
	w.timed("git", "update-ref", "refs/checkpoints/"+commit, commit)
	return commit
}

func (w *workspace) jjSave() string {
	w.timed("jj", "util", "snapshot")
	return w.do("jj", "log", "--ignore-working-copy", "--no-graph", "-r", "@", "-T", "commit_id")
}

// editing is the contestant that edits 3 files and saves them.
func (w *workspace) editing(name string, save func() string) contestant {
	files := w.pick(3)
	return contestant{name: name, turn: func() {
		w.edit(files...)
		w.expectCommit(save(), w.blobs(files))
	}}
}

func (b *bench) edits(t tree, want target) {
	ours, git := b.committed(t, "sprawl"), b.tuned(t)
	contestants := []contestant{ours.editing("sprawl", ours.sprawlSave), git.editing("git", git.gitSave)}
	if b.has("jj") {
		jj := b.jjCopy(t)
		contestants = append(contestants, jj.editing("jj", jj.jjSave))
	}
	b.race(quick("checkpoint after 3 edits, "+t.name, want), contestants...)
}

func (b *bench) named() {
	ours, git := b.committed(large(), "sprawl"), b.tuned(large())
	files := ours.pick(3)
	ours.sprawl("checkpoint")
	b.race(quick("3 named files, large", target{speedup: 7}),
		ours.editing("sprawl", func() string {
			return ours.timedSprawl(append([]string{"checkpoint"}, files...)...).ID
		}),
		git.editing("git update-index", func() string {
			git.timed(append([]string{"git", "update-index", "--add"}, files...)...)
			return git.gitPin("-p", "HEAD")
		}))
}

// saveUnedited times a checkpoint, which must hold the whole tree but for its secrets.
func (w *workspace) saveUnedited() {
	made := w.timedSprawl("checkpoint")
	lacking := w.changes(made.ID)
	for _, left := range made.Excluded {
		if left.Reason == "excluded_sensitive" && strings.Trim(lacking[left.Path], "0") == "" {
			delete(lacking, left.Path)
		}
	}
	w.expect(len(lacking) == 0, "the checkpoint differs from the files in %.300s", fmt.Sprint(lacking))
}

// first goes from a folder with no repository to its first checkpoint.
func (b *bench) first(t tree, runs int, want target) {
	ours, git := b.plain(t, "sprawl"), b.plain(t, "git")
	// Whatever a turn made goes at its end, to be off the disk before the next.
	contestants := []contestant{
		{name: "sprawl", turn: func() {
			ours.saveUnedited()
			ours.dropStore()
		}},
		{name: "git", turn: func() {
			git.timed("git", "init", "-q", "--template=")
			git.timed("git", "-c", "feature.manyFiles=true", "add", "-A")
			git.expectCommit(git.gitPin(), nil)
			git.remove(".git")
		}},
	}
	if b.has("jj") {
		contestants = append(contestants, b.plain(t, "spare").jjFirst())
	}
	b.race(race{title: "first checkpoint of a plain folder, " + t.name, target: want, runs: runs}, contestants...)
}

func (w *workspace) jjFirst() contestant {
	w.gitDir = w.path(jjStore)
	return contestant{name: "jj", turn: func() {
		w.timed("jj", "git", "init", "--no-colocate")
		w.expectCommit(w.jjSave(), nil)
		w.remove(".jj")
	}}
}

// firstCommitted makes the first checkpoint in a repository that has every file committed.
func (b *bench) firstCommitted(t tree, runs int) {
	ours, git := b.committed(t, "sprawl"), b.tuned(t)
	oursBefore, gitBefore := ours.diskUse(), git.diskUse()
	var oursAdded, gitAdded int64
	title := "first checkpoint in a committed repository, " + t.name
	b.race(race{title: title, target: target{speedup: 1}, runs: runs},
		contestant{name: "sprawl", turn: func() {
			ours.saveUnedited()
			oursAdded = ours.diskUse() - oursBefore
			ours.dropStore()
		}},
		contestant{name: "git", turn: func() {
			git.expectCommit(git.gitSave(), nil)
			gitAdded = cmp.Or(gitAdded, git.diskUse()-gitBefore) // its commits stay, so only the first turn tells
		}})
	b.add(row{work: title + ": disk added", ours: size(oursAdded), peers: "git " + size(gitAdded)})
}

// idle puts a step around a command that changes nothing.
func (b *bench) idle() {
	ours, git := b.committed(medium(), "sprawl"), b.tuned(medium())
	// git has no need of a commit when the tree is the one it had.
	gitLook := func() string {
		git.timed("git", "add", "-A")
		return git.timed("git", "write-tree")
	}
	around := func(name string, w *workspace, look func() string) contestant {
		return contestant{name: name, turn: func() {
			look()
			w.timed("true")
			w.expectCommit(look(), nil)
		}}
	}
	contestants := []contestant{
		{name: "sprawl", turn: func() { ours.expectCommit(ours.timedSprawl("run", "--", "true").After, nil) }},
		around("git", git, gitLook),
	}
	if b.has("jj") {
		jj := b.jjCopy(medium())
		contestants = append(contestants, around("jj", jj, jj.jjSave))
	}
	b.race(quick("a step that changes nothing, medium", target{}), contestants...)
}

// rewind saves the present, in which n files are damaged, and goes back.
func (b *bench) rewind(n, runs int) {
	ours, git := b.committed(medium(), "sprawl"), b.tuned(medium())
	files := ours.pick(n)
	good := ours.blobs(files)
	rewinding := func(name string, w *workspace, goBack func() (saved string)) contestant {
		return contestant{name: name, turn: func() {
			w.edit(files...)
			damaged := w.blobs(files)
			w.expectCommit(goBack(), damaged)
			b.expect(maps.Equal(w.blobs(files), good), "%s did not bring the files back", name)
		}}
	}
	id := ours.sprawl("checkpoint").ID
	b.race(race{fmt.Sprintf("save the present and rewind %d files, medium", n), target{speedup: 2}, 1, runs},
		rewinding("sprawl", ours, func() string { return ours.timedSprawl("rewind", id).Before }),
		rewinding("git", git, func() string {
			saved := git.gitSave()
			git.timed("git", "read-tree", "-m", "-u", saved, "HEAD")
			return saved
		}))
}
