package main

import (
	"os"
	"path/filepath"
)

// bundle moves a workspace out with its history, and then in again.
func (b *bench) bundle(t tree) {
	ours, git := b.committed(t, "sprawl"), b.tuned(t)
	ours.sprawl("checkpoint")
	head := git.do("git", "rev-parse", "HEAD")
	out := &workspace{bench: b, dir: b.scratch(b.work)}
	ourBundle, gitBundle, gitFiles := out.path("bundle"), out.path("git.bundle"), out.path("files")
	// empty clears the way for a turn, and has that on the disk before the clock starts.
	empty := func(names ...string) {
		out.remove(names...)
		out.do("sync")
	}

	b.race(race{title: "bundle export, " + t.name, target: target{speedup: 1}, runs: 3},
		contestant{name: "sprawl", turn: func() {
			empty("bundle")
			ours.timedSprawl("bundle", "export", ourBundle)
			ours.sprawl("bundle", "verify", ourBundle)
		}},
		contestant{name: "git bundle, cp, sync", turn: func() {
			empty("git.bundle", "files")
			b.ok(os.Mkdir(gitFiles, 0o777))
			git.timed("git", "bundle", "create", "-q", gitBundle, "--all")
			git.timed(b.copyCommand(git.dir, gitFiles)...)
			git.timed("sync")
			git.do("git", "bundle", "verify", "-q", gitBundle)
		}})

	dest := &workspace{bench: b, dir: filepath.Join(out.dir, "restored")}
	restoring := func(name string, restore func()) contestant {
		return contestant{name: name, turn: func() {
			dest.dropStore()
			empty("restored")
			restore()
			dest.do("git", "fsck", "--connectivity-only")
			b.expect(dest.do("git", "rev-parse", "HEAD") == head, "%s restored another HEAD", name)
			status := dest.do("git", "status", "--porcelain")
			b.expect(status == "", "%s restored other files: %.300s", name, status)
		}}
	}
	b.race(race{title: "bundle restore, " + t.name, target: target{speedup: 1}, runs: 3},
		restoring("sprawl", func() { out.timedSprawl("bundle", "restore", ourBundle, dest.dir) }),
		restoring("git clone, cp, sync", func() {
			out.timed("git", "clone", "-q", "--no-checkout", gitBundle, dest.dir)
			out.timed(b.copyCommand(gitFiles, dest.dir)...)
			dest.timed("git", "read-tree", "HEAD")
			out.timed("sync")
		}))
}
