//go:build linux

package timeline_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

const excludeFile = ".git/info/exclude"

// An edit is something that a user does. Its choices are already made, so it
// does the same in the twin, where it must fail if it failed here.
type edit struct {
	what  string
	apply func(*machine) error
	err   error
}

func (h *history) do(e edit) {
	e.err = e.apply(h.machine)
	h.Logf("  %s (failed: %t)", e.what, e.err != nil)
	h.pending, h.seen = append(h.pending, e), nil
}

// editors returns what makes an edit for each of the history's topics, shuffled.
func (h *history) editors() (editors []func() edit) {
	all := map[string]func() edit{
		"files": h.fileEdit, "modes": h.modeEdit, "rules": h.ruleEdit, "tracking": h.trackingEdit,
		"flags": h.flagEdit, "git": h.gitEdit, "operations": h.operationEdit,
	}
	for _, i := range h.random.Perm(len(h.topics)) {
		if all[h.topics[i]] != nil {
			editors = append(editors, all[h.topics[i]])
		}
	}
	if len(editors) == 0 {
		editors = append(editors, h.fileEdit)
	}
	return editors
}

func (h *history) someEdits() {
	for range pick(h.machine, 1, 1, 2, 3) {
		h.do(h.editors()[0]())
	}
}

// alternate has two topics take turns, with a checkpoint after each edit. That
// is how a verdict cached for one of them comes to outlive the other's change.
func (h *history) alternate() {
	editors := h.editors()
	for i := range 6 {
		h.do(editors[i%min(2, len(editors))]())
		h.checkpoint()
	}
	h.catchUp()
}

func (h *history) someName() string {
	if h.oneIn(8) {
		h.name = pick(h.machine, h.names...)
	}
	return h.name
}

// someText is always of one size, and a history takes about a second, so often
// only the fraction of a timestamp tells that a file was written.
func (h *history) someText() string { return fmt.Sprintf("%04d\n", h.random.IntN(10000)) }

func writing(files tree) edit {
	return edit{what: fmt.Sprintf("write %q", files), apply: func(m *machine) error {
		m.write(files)
		return nil
	}}
}

func removing(names ...string) edit {
	return edit{what: fmt.Sprint("remove ", names), apply: func(m *machine) error {
		for _, name := range names {
			m.remove(name)
		}
		return nil
	}}
}

// running is git commands, up to the first that fails.
func running(commands ...string) edit {
	return edit{what: "git " + strings.Join(commands, " && git "), apply: func(m *machine) error {
		for _, command := range commands {
			_, err := gittest.Try(m, m.dir, strings.Fields(command)...)
			if err != nil {
				return err
			}
		}
		return nil
	}}
}

// unflagged clears the index's flags and stamps before e. Git itself does not
// keep a flagged entry's stamp honest, so e's result would depend on timing.
func unflagged(e edit) edit {
	return edit{what: "clear flags; " + e.what, apply: func(m *machine) error {
		for line := range strings.Lines(m.git("ls-files --stage -v")) {
			f := strings.Fields(line) // tag, mode, id, stage, path
			if strings.Contains("hsS", f[0]) {
				m.git(fmt.Sprintf("update-index --cacheinfo %s,%s,%s", f[1], f[2], f[4]))
			}
		}
		m.git("update-index -q --unmerged --refresh")
		return e.apply(m)
	}}
}

func (h *history) fileEdit() edit {
	name := h.someName()
	switch h.random.IntN(8) {
	case 0:
		return removing(name)
	case 1:
		return removing(strings.Split(name, "/")[0])
	case 2:
		return writing(tree{name: h.someText() + h.someText()})
	case 3, 4:
		if h.covers("private") {
			return writing(tree{name: h.someText() + pick(h.machine, large, secret(h.random.Uint64()))})
		}
	}
	return writing(tree{name: h.someText()})
}

func (h *history) modeEdit() edit {
	name, mode := pick(h.machine, ".", ".", "empty", "empty", "d", h.name), pick[fs.FileMode](h.machine, 0o755, 0o700, 0o777)
	return edit{what: fmt.Sprintf("chmod %o %s", mode, name), apply: func(m *machine) error { return os.Chmod(m.path(name), mode) }}
}

// ruleEdit mostly ignores a file if there are no rules, and drops them if there are.
func (h *history) ruleEdit() edit {
	var inForce []string
	for _, file := range []string{excludeFile, ".gitignore", "d/.gitignore", "d/e/.gitignore", "new/.gitignore"} {
		if h.read(file) != "" {
			inForce = append(inForce, file)
		}
	}
	if len(inForce) > 0 && !h.oneIn(6) {
		if h.oneIn(2) {
			return writing(tree{pick(h.machine, inForce...): ""})
		}
		return removing(inForce...)
	}
	name := h.someName()
	file, below := pick(h.machine, excludeFile, ".gitignore"), name
	for strings.Contains(below, "/") && h.oneIn(2) {
		_, below, _ = strings.Cut(below, "/")
		file = strings.TrimSuffix(name, below) + ".gitignore"
	}
	base := path.Base(name)
	rule := pick(h.machine, base, "?"+base[1:], "/"+below, strings.SplitAfter(below, "/")[0])
	if len(inForce) > 0 && h.oneIn(2) {
		rule = "!" + base
	}
	return writing(tree{file: h.read(file) + rule + "\n"})
}

// trackingEdit stages a file, or stops tracking it.
func (h *history) trackingEdit() edit {
	name := h.someName()
	if h.git("ls-files "+name) != "" && !(h.covers("files") && h.oneIn(2)) {
		return running("rm -qf --cached --sparse " + name)
	}
	return running(pick(h.machine, "add ", "add -f ") + name)
}

func (h *history) flagEdit() edit {
	name := h.someName()
	return pick(h.machine, running("update-index --skip-worktree "+name), running("update-index --skip-worktree "+name),
		running("update-index --assume-unchanged "+name), running("add -f --intent-to-add "+name), unflagged(running()))
}

func (h *history) gitEdit() edit {
	return pick(h.machine, running("add -A"), running("commit -q --allow-empty -m more"), running("add -A", "commit -qm all"),
		running("status"), running("gc -q --prune=now"), unflagged(running("reset -q")), unflagged(running("stash -q")))
}

// operationEdit starts one that stops at a conflict, or goes on with the one under way.
func (h *history) operationEdit() edit {
	if h.operation() == "" {
		return unflagged(running("reset -q", pick(h.machine, "merge side", "merge side", "cherry-pick side")))
	}
	abort := "cherry-pick --abort"
	if strings.Contains(h.operation(), "MERGE_HEAD") {
		abort = "merge --abort"
	}
	return pick(h.machine, unflagged(running(abort)), unflagged(running(abort)), running("add both"), writing(tree{"both": h.someText()}))
}

// writeThroughMapping writes to a mapped file and makes a checkpoint. The
// function that it returns writes again, which changes no stamp, and unmaps.
func (h *history) writeThroughMapping() func() {
	name, first, second := h.someName(), h.someText(), h.someText()
	h.do(writing(tree{name: first}))
	h.catchUp()
	f, err := os.OpenFile(h.path(name), os.O_RDWR, 0)
	ok(h, err)
	defer f.Close()
	mapped, err := syscall.Mmap(int(f.Fd()), 0, len(first), syscall.PROT_WRITE, syscall.MAP_SHARED)
	ok(h, err)
	h.Logf("  map %s and write to it", name)
	copy(mapped, first)
	h.checkpoint()
	return func() {
		h.do(edit{what: fmt.Sprintf("write %q through the mapping, and unmap", second), apply: func(m *machine) error {
			if m == h.twin {
				return writing(tree{name: second}).apply(m)
			}
			copy(mapped, second)
			return syscall.Munmap(mapped)
		}})
	}
}
