package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// earlySteps is the short history that a long one is compared with.
const earlySteps = 10

// soak takes one copy through many steps and another through a few. Probing
// the two in turn afterwards keeps the machine's drift out of the ratios.
func (b *bench) soak() {
	old, young, git := b.committed(medium(), "sprawl"), b.committed(medium(), "spare"), b.committed(medium(), "git")
	files := old.pick(501)
	files, once := files[:500], files[500]
	before := old.diskUse()
	// The edit is taken back by hand, so that the copies stay alike.
	content := old.read(once)
	old.sprawl("checkpoint")
	old.step(old.library(), once, false)
	old.write(once, content)
	young.takeSteps(files, earlySteps)
	times, collected := old.takeSteps(files, b.steps)
	if b.err != nil {
		return
	}
	grown := old.diskUse() - before

	title := fmt.Sprintf("after %d steps: ", b.steps)
	slowest := slices.Max(times)
	at := slices.Index(times, slowest) + 1
	slices.Sort(times)
	b.add(row{work: "soak, medium: the median step", runs: fmt.Sprint(b.steps), ours: duration(times[len(times)/2])})
	b.add(row{work: fmt.Sprintf("soak: the slowest step, number %d", at), ours: duration(slowest)})
	b.add(row{work: "soak: `git gc --auto` wanted to run", runs: fmt.Sprint(len(collected)),
		ours: fmt.Sprint(count(collected), " times"), target: "never", verdict: verdict(count(collected) == 0)})

	probe := func(name, against string, other *workspace, turn func(*workspace)) {
		b.race(quick(title+name, target{within: 1.2}),
			contestant{name: "sprawl", turn: func() { turn(old) }},
			contestant{name: against, turn: func() { turn(other) }})
	}
	early, probed := fmt.Sprintf("after %d steps", earlySteps), files[:3]
	probe("`log`", early, young, func(w *workspace) {
		b.expect(len(w.timedSprawl("log").Steps) > 0, "the log is empty")
	})
	// The young copy has too few entries to fill the default page.
	probe("`log -n 10`", early, young, func(w *workspace) {
		b.expect(len(w.timedSprawl("log", "-n", "10").Steps) > 0, "the log is empty")
	})
	probe("`checkpoint`", early, young, func(w *workspace) {
		w.edit(probed...)
		saved := w.changes(w.sprawlSave())
		for name, id := range w.blobs(probed) {
			b.expect(saved[name] == id, "the checkpoint lacks the edit to %s", name)
		}
	})
	probe("`undo`", early, young, func(w *workspace) {
		good := w.blobs(probed)
		w.sprawl("begin")
		w.edit(probed...)
		w.sprawl("end")
		w.timedSprawl("undo")
		b.expect(maps.Equal(w.blobs(probed), good), "undo did not bring the files back")
	})

	// The owner's git is compared with a copy that has the same edits and never met sprawl.
	for _, name := range files {
		git.write(name, old.read(name))
	}
	status := git.do("git", "status", "--porcelain")
	probe("the owner's `git status`", "without sprawl", git, func(w *workspace) {
		b.expect(w.timed("git", "status", "--porcelain") == status, "git status differs")
	})
	log := git.do("git", "log")
	probe("the owner's `git log`", "without sprawl", git, func(w *workspace) {
		b.expect(w.timed("git", "log") == log, "git log differs")
	})

	git.replaySteps(files)
	b.add(row{work: title + "disk added", ours: size(grown), peers: "git " + size(git.diskUse()-before)})
	old.sprawl("gc")
	git.do("git", "gc", "-q")
	const limit = 13 * mib
	grown = old.diskUse() - before
	b.add(row{work: title + "disk added, after each one's `gc`", ours: size(grown), peers: "git " + size(git.diskUse()-before),
		target: size(limit), verdict: verdict(grown <= limit)})
	b.questions(title, old, git, files[0], once)
}

// questions races a history of steps against one of as many commits. Both have
// changed often many times, and once only at their start.
func (b *bench) questions(title string, ours, git *workspace, often, once string) {
	ask := func(name string, ourTurn, gitTurn func()) {
		b.race(quick(title+name, target{speedup: 2}), contestant{name: "sprawl", turn: ourTurn}, contestant{name: "git", turn: gitTurn})
	}
	for _, q := range [][2]string{{"`log -- PATH`", often}, {"`log -- PATH`, touched once long ago", once}} {
		ask(q[0],
			func() { b.expect(len(ours.timedSprawl("log", "--", q[1]).Steps) > 0, "no step touched %s", q[1]) },
			func() { b.expect(git.timed("git", "log", "steps", "--", q[1]) != "", "no commit touched %s", q[1]) })
	}
	// The same edit on both sides: the first to that file, which is the first of all.
	steps := ours.sprawl("log", "-n", fmt.Sprint(b.steps), "--", often).Steps
	commit := git.do("git", "rev-parse", fmt.Sprint("steps~", b.steps-1))
	if len(steps) == 0 {
		return // which has been reported
	}
	showsEdit := func(patch string) bool { return strings.Contains(patch, often) && strings.Contains(patch, "+// edit") }
	ask("`diff STEP`",
		func() {
			b.expect(showsEdit(ours.timed(ours.argv("diff", steps[len(steps)-1].Step)...)), "the diff lacks the edit")
		},
		func() { b.expect(showsEdit(git.timed("git", "show", commit)), "git shows no edit") })
}

// takeSteps edits one file in each of n steps through the library. As with an
// agent's tools, most steps name their file and every tenth covers the whole
// workspace. It returns their times, and samples of whether git wanted to collect.
func (w *workspace) takeSteps(files []string, n int) (times []time.Duration, collected []bool) {
	w.sprawl("checkpoint")
	tl := w.library()
	for i := 0; i < n && w.err == nil; i++ {
		w.spent = cost{}
		w.step(tl, files[i%len(files)], i%10 == 9)
		times = append(times, w.spent.time)
		if i%100 == 99 || i == n-1 {
			collected = append(collected, w.wantsCollection())
		}
		if i%1000 == 999 {
			fmt.Fprintln(os.Stderr, "  step", i+1)
		}
	}
	w.expectCommit(w.sprawl("checkpoint").ID, w.blobs(files[:min(n, len(files))]))
	return times, collected
}

// wantsCollection asks git gc --auto, whose hook then stops it from doing anything.
func (w *workspace) wantsCollection() bool {
	const hook, mark = ".git/hooks/pre-auto-gc", ".git/wanted-gc"
	w.write(hook, []byte("#!/bin/sh\n: >"+mark+"\nexit 1\n"))
	w.ok(os.Chmod(w.path(hook), 0o755))
	w.do("git", "gc", "--auto", "--quiet")
	defer w.remove(mark)
	return exists(w.path(mark))
}

// replaySteps leaves the loose objects that a commit after each step would,
// in seconds instead of the minutes that running git for each would take.
func (w *workspace) replaySteps(files []string) {
	w.do("git", "reset", "-q", "--hard")
	contents := make([][]byte, len(files))
	for i, name := range files {
		contents[i] = w.read(name)
	}
	from := w.do("git", "rev-parse", "HEAD")
	w.fastImport(func(stream io.Writer) {
		for step := range w.steps {
			i := step % len(files)
			contents[i] = append(contents[i], w.editLine(step+1)...)
			writeCommit(stream, "steps", from, files[i], contents[i])
			from = ""
		}
	}, "-c", "fastimport.unpackLimit=2000000000")
}

func count(samples []bool) (n int) {
	for _, yes := range samples {
		if yes {
			n++
		}
	}
	return n
}
