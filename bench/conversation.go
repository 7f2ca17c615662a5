package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// A listener is told of each event of a conversation, as Claude Code's hooks are.
type listener func(event map[string]any)

// conversation sums what the hooks add to two turns of an agent's work.
func (b *bench) conversation(t tree) {
	ours, git := b.committed(t, "sprawl"), b.tuned(t)
	for _, w := range []*workspace{ours, git} {
		w.write(".git/info/exclude", []byte("*.o\n"))
		b.cleanups = append(b.cleanups, func() { w.remove(buildFolder) })
	}
	shadow := git.shadow()
	files := ours.pick(5)
	b.race(race{title: "a whole conversation through the hooks, " + t.name, target: target{speedup: 3}, warmups: 1, runs: 5},
		contestant{name: "sprawl", turn: func() {
			ours.converse(files, ours.hookEvent)
			steps := ours.sprawl("log", "--", files[4]).Steps
			b.expect(len(steps) > 0, "the hooks recorded no step")
			if b.err == nil {
				ours.expectCommit(steps[0].After, ours.blobs(files))
			}
		}},
		contestant{name: "a shadow repository", turn: func() {
			git.converse(files, func(map[string]any) { shadow.snapshot() })
			git.expectCommit(shadow.tree, git.blobs(files))
		}})
}

const buildFolder = "objects-of-the-build"

// converse edits five files, searches, builds, stages and commits.
func (w *workspace) converse(files []string, tell listener) {
	call := func(tool string, input map[string]string, work func()) {
		w.serial++
		id := fmt.Sprint("call-", w.serial)
		tell(toolEvent("PreToolUse", id, tool, input))
		work()
		tell(toolEvent("PostToolUse", id, tool, input))
	}
	turn := func(prompt string, files []string, commands ...[]string) {
		tell(map[string]any{"hook_event_name": "UserPromptSubmit", "prompt": prompt})
		for _, name := range files {
			call("Edit", map[string]string{"file_path": w.path(name)}, func() { w.edit(name) })
		}
		for _, argv := range commands {
			call("Bash", map[string]string{"command": fmt.Sprint(argv)}, func() { w.do(argv...) })
		}
	}
	build := fmt.Sprintf("mkdir -p %s; for i in $(seq 200); do echo %d >%[1]s/$i.o; done", buildFolder, w.serial)
	turn("Mend it", files[:3], []string{"grep", "-c", "edit", files[0]}, []string{"sh", "-c", build})
	turn("Finish and commit", files[3:], append([]string{"git", "add"}, files...), []string{"git", "-c", "maintenance.auto=false", "commit", "-qm", "Mend it"})
}

// A shadowRepository checkpoints a workspace from a git folder of its own, as several
// agents do. It shares the objects, which costs it nothing.
type shadowRepository struct {
	*workspace
	dir, tree string
}

func (w *workspace) shadow() *shadowRepository {
	s := &shadowRepository{workspace: w, dir: filepath.Join(w.scratch(w.work), "shadow")}
	w.do("cp", "-al", w.gitDir, s.dir)
	w.ok(os.RemoveAll(filepath.Join(s.dir, "objects")))
	w.ok(os.Symlink(filepath.Join(w.gitDir, "objects"), filepath.Join(s.dir, "objects")))
	return s
}

func (s *shadowRepository) snapshot() {
	git := func(args ...string) string {
		return s.timed(append([]string{"git", "--git-dir", s.dir, "--work-tree", "."}, args...)...)
	}
	git("add", "-A")
	tree := git("write-tree")
	if tree != s.tree {
		s.tree = tree
		git("update-ref", "HEAD", git("commit-tree", "-m", "checkpoint", "-p", "HEAD", tree))
	}
}
