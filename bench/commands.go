package main

import (
	"fmt"
	"runtime"
	"strings"
)

// timeOnce fills a cell in the table of commands.
func (b *bench) timeOnce(name string, t tree, turn func()) {
	spent := b.measure(turn)
	if b.err == nil {
		b.report.command(name, t.name, strings.TrimSuffix(duration(spent.time)+", "+spent.memory(), ", "))
	}
}

// commands runs every command once, in an order that gives each some work.
func (b *bench) commands(t tree) {
	w := b.committed(t, "sprawl")
	out := &workspace{bench: b, dir: b.scratch(b.work)}
	files := w.pick(3)
	if b.err != nil {
		return
	}
	measure := func(name string, turn func()) { b.timeOnce(name, t, turn) }
	// once runs the command whose words are in name, followed by more.
	once := func(name string, more ...string) (r reply) {
		words, _, _ := strings.Cut(name, " (")
		measure(name, func() { r = w.timedSprawl(append(strings.Fields(words), more...)...) })
		return r
	}

	once("version")
	measure("completion", func() { w.timed(b.sprawlctl, "completion", "bash") })
	first := once("init").ID
	w.edit(files...)
	once("status")
	once("diff")
	second := once("checkpoint").ID
	w.edit(files...)
	once("checkpoint (3 paths)", files...)
	once("log")
	once("show", second)
	once("diff (2 checkpoints)", first, second)
	measure("scan", func() { b.exec(command{dir: w.dir, argv: w.argv("scan"), exits: []int{5}, timed: true}) })

	step := once("run", "--", "sh", "-c", `echo changed >>"$0"`, files[0]).Step
	once("begin")
	w.edit(files[1])
	once("end")
	once("diff (a step)", step)
	once("diff --turn")
	once("name", second, "good")
	once("undo")
	once("redo")
	once("revert", step)
	once("preview", first)
	once("rewind", first)
	w.remove(files[0])
	once("restore", first, files[0])
	once("take-back", second, files[0])
	once("fork", second, out.path("fork"), "--branch", "fork")
	once("forks")
	inFork := &workspace{bench: b, dir: out.path("fork")}
	inFork.edit(files[0]) // which is the same in both
	once("forks diff", inFork.dir)
	once("apply", inFork.dir)
	once("forks remove", inFork.dir)
	once("log -- (one path)", files[0])
	measure("cat", func() { w.timed(b.sprawlctl, "cat", second, files[0]) })
	once("land", "-m", "Edit a file", files[0])

	once("bundle export", out.path("bundle"))
	once("bundle verify", out.path("bundle"))
	once("bundle restore", out.path("bundle"), out.path("restored"))

	w.writeNoise(database, mib)
	once("guard apply", append([]string{"one", database, "--"}, migration()...)...)
	once("guard list")
	once("guard verify", "one")
	once("guard rollback", "one")
	measure("guard complete", func() {
		w.sprawl(append([]string{"guard", "apply", "two", database, "--"}, migration()...)...)
		w.timedSprawl("guard", "complete", "two")
	})

	once("verify")
	once("gc")
	w.write("private.txt", []byte("not for keeping\n"))
	w.sprawl("checkpoint")
	w.remove("private.txt")
	once("forget", "private.txt")
	once("prune", "--keep", "3")

	w.sprawl("run", "--", "rm", "-rf", ".git")
	once("undo (of rm -rf .git)")
	w.remove(".git")
	once("recover")

	once("store path")
	once("workspaces")
	once("store move git")
	once("store move home")

	once("hook install", "claude")
	measure("hook run", func() { w.hookEvent(shellEvent("PreToolUse", "call")) })
	w.hookEvent(shellEvent("PostToolUse", "call"))
	measure("doctor", func() { b.exec(command{dir: w.dir, argv: w.argv("doctor"), exits: []int{4}, timed: true}) })
	once("hook uninstall", "claude")

	untilReady := func(args ...string) {
		measure(fmt.Sprint(args[0], " (until ready)"), func() {
			var d *daemon
			b.timeCall(func() error {
				d = b.start(w.dir, w.argv(args...)...)
				d.ready()
				return nil
			})
			used := d.stop()
			b.spent.peak, b.spent.floor = used.peak, used.floor
		})
	}
	untilReady("serve", "--listen", "127.0.0.1:0")
	if runtime.GOOS == "linux" {
		untilReady("watch")
	}
	once("workspaces drop", w.dir)
}
