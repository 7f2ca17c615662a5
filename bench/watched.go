package main

import (
	"fmt"
	"runtime"
	"strings"
	"time"
)

// watched makes checkpoints with a watcher running, and git has its own.
func (b *bench) watched() {
	if runtime.GOOS != "linux" {
		b.ok(fmt.Errorf("a watcher for %s %w", runtime.GOOS, errMissing))
	}
	ours, little := b.committed(large(), "sprawl"), b.committed(small(), "sprawl")
	var peers []contestant
	if git := b.tuned(large()); git.monitor() {
		peers = append(peers, git.editing("git with fsmonitor", git.gitSave))
	}

	watcher := ours.watch()
	little.watch()
	byCommand := ours.editing("sprawl", ours.sprawlSave)
	b.race(quick("watched checkpoint after 3 edits, large", target{speedup: 20}), append([]contestant{byCommand}, peers...)...)
	b.race(quick("the same, against the small tree", target{within: 1.5}), byCommand, little.editing("small", little.sprawlSave))
	ours.expectWatched()
	little.expectWatched()
	const limit = 100 * mib
	used := watcher.stop()
	b.add(row{work: "the watcher, large", peak: used.memory(), target: "under " + size(limit), verdict: verdict(used.peak < limit)})

	byLibrary := ours.editing("sprawl", ours.watchingLibrary())
	b.race(quick("watched checkpoint through the library, large", target{speedup: 50}), append([]contestant{byLibrary}, peers...)...)
	ours.expectWatched()
}

func (w *workspace) watch() *daemon {
	d := w.start(w.dir, w.argv("watch")...)
	d.ready()
	return d
}

func (w *workspace) expectWatched() {
	w.expect(w.sprawl("status").Watcher.InUse, "the watcher of %s is not in use; `sprawlctl status` says why", w.dir)
}

// monitor starts git's file system monitor, and reports whether this git has one.
func (w *workspace) monitor() bool {
	if !strings.Contains(w.do("git", "version", "--build-options"), "fsmonitor--daemon") {
		if w.err == nil {
			w.report.note("This git has no fsmonitor and was left out of the watched rows; scripts/bench-setup.sh fetches one that has.")
		}
		return false
	}
	w.start(w.dir, "git", "fsmonitor--daemon", "run")
	status := command{dir: w.dir, argv: []string{"git", "fsmonitor--daemon", "status"}, exits: []int{1}}
	for tries := 0; w.err == nil && !strings.Contains(w.exec(status), "is watching"); tries++ {
		w.expect(tries < 300, "git's fsmonitor did not start")
		time.Sleep(100 * time.Millisecond)
	}
	w.do("git", "config", "core.fsmonitor", "true")
	w.do("git", "update-index", "--fsmonitor")
	w.do("git", "status", "--porcelain")
	w.do("git", "status", "--porcelain") // the first only obtains a token
	marks := w.do("git", "ls-files", "-f", "--", w.pick(1)[0])
	w.expect(strings.HasPrefix(marks, "h "), "git does not rely on its fsmonitor: %s", marks)
	return true
}
