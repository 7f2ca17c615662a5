//go:build torture && linux

package ground

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

// git ignores these. The database is changed only under guard.
const database, private = "app.db", "notes.private"

// A world is a workspace on a disk, with all that sprawl has promised about it.
type world struct {
	goal   gittest.Tree // of the latest travel
	t      testing.TB
	sprawl program
	disk   *disk
	home   *disk // which may be the same
	dir    string
	rand   *rand.Rand
	serial int

	saved    []saved      // acknowledged checkpoints, oldest first
	checked  int          // how many of those have been restored since
	written  gittest.Tree // what an acknowledged restore wrote, and nobody has changed
	promises []func()     // checks of whatever else was acknowledged, or begun
	restored int          // checkpoints restored and compared
}

type saved struct {
	id    string
	files gittest.Tree
}

func newWorld(t testing.TB, sprawl program, d, home *disk, seed uint64) *world {
	w := &world{t: t, sprawl: sprawl.on(home), disk: d, home: home, dir: d.path("work"), rand: rand.New(rand.NewPCG(seed, 0))}
	files := gittest.Tree{".gitignore": database + "\n" + private + "\n", database: w.text(200_000)}
	for range 12 {
		files[w.anyPath()] = w.anyText()
	}
	newRepo(t, w.dir, files)
	d.sync()
	return w
}

func (w *world) name(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, w.serial)
}

func (w *world) anyPath() string {
	return fmt.Sprint([]string{"", "src/", "src/deep/", "docs/"}[w.rand.IntN(4)], "file", w.rand.IntN(6))
}

func (w *world) anyText() string { return w.text(1 + w.rand.IntN(1<<(6+w.rand.IntN(11)))) }

func (w *world) text(size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = "etaoinshrdlu  .\n"[w.rand.IntN(16)]
	}
	return string(text)
}

// files returns what a checkpoint should hold now.
func (w *world) files() gittest.Tree { return filesOf(w.t, w.dir) }

func filesOf(t testing.TB, dir string) gittest.Tree {
	if !exists(dir) {
		return gittest.Tree{}
	}
	files := gittest.Read(t, dir)
	maps.DeleteFunc(files, func(name, _ string) bool {
		return name == database || name == private || strings.Contains(name, ".staging/") ||
			strings.HasSuffix(name, "/") || strings.HasSuffix(name, ".part") || strings.Contains(name, ".part/")
	})
	return files
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// read returns one file, such as an ignored one.
func (w *world) read(name string) gittest.Tree {
	content, err := os.ReadFile(filepath.Join(w.dir, name))
	must(w.t, err)
	return gittest.Tree{name: string(content)}
}

// disks returns each of the world's once, in no set order.
func (w *world) disks() []*disk {
	both := []*disk{w.disk, w.home}
	w.rand.Shuffle(len(both), func(i, j int) { both[i], both[j] = both[j], both[i] })
	return slices.Compact(both)
}

// edit changes a few files as people and programs do, with no sync.
func (w *world) edit() gittest.Tree {
	for range 1 + w.rand.IntN(4) {
		name := w.anyPath()
		path := filepath.Join(w.dir, name)
		delete(w.written, name)
		info, err := os.Stat(path)
		switch choice := w.rand.IntN(5); {
		case err == nil && choice == 0:
			must(w.t, os.Remove(path))
		case err == nil && choice == 1: // in place, so the size says nothing
			f, err := os.OpenFile(path, os.O_WRONLY, 0)
			must(w.t, err)
			_, err = f.WriteString(w.text(int(info.Size())))
			must(w.t, errors.Join(err, f.Close()))
		default:
			gittest.Tree{name: w.anyText()}.Write(w.t, w.dir)
		}
	}
	name := w.anyPath()
	delete(w.written, name)
	gittest.Tree{name: w.name("never the same ")}.Write(w.t, w.dir)
	return w.files()
}

func (w *world) try(args ...string) reply {
	w.t.Helper()
	return w.sprawl.try(w.t, w.dir, append([]string{"--run", "main"}, args...)...)
}

func (w *world) run(args ...string) reply {
	w.t.Helper()
	r := w.try(args...)
	if r.exit != 0 {
		w.t.Fatal(r)
	}
	return r
}

func (w *world) save(id string, files gittest.Tree) { w.saved = append(w.saved, saved{id, files}) }

func (w *world) promise(check func()) { w.promises = append(w.promises, check) }

// first promises a check that comes before the others.
func (w *world) first(check func()) { w.promises = slices.Insert(w.promises, 0, check) }

// checkpoint saves an edit.
func (w *world) checkpoint() saved {
	files := w.edit()
	w.save(w.run("checkpoint").ID, files)
	return w.saved[len(w.saved)-1]
}

func sameFiles(t testing.TB, what string, want, got gittest.Tree) {
	t.Helper()
	oldOrNew(t, what, want, want, got)
}

// oldOrNew checks that each path, or its absence, is as one of two trees has it.
func oldOrNew(t testing.TB, what string, before, after, got gittest.Tree) {
	t.Helper()
	for _, tree := range []gittest.Tree{before, after, got} {
		for name := range tree {
			if !agree(got, before, name) && !agree(got, after, name) {
				t.Fatalf("%s: %s holds %d bytes %.40q, want %d bytes %.40q", what, name, len(got[name]), got[name], len(after[name]), after[name])
			}
		}
	}
}

func agree(a, b gittest.Tree, name string) bool {
	x, inA := a[name]
	y, inB := b[name]
	return inA == inB && x == y
}

// checkGit uses the repository as its owner would. It returns the error of a
// commit that met a lock file, for the caller to judge.
func (w *world) checkGit() (locked error) {
	gittest.Fsck(w.t, w.dir)
	gittest.Git(w.t, w.dir, "status", "--porcelain")
	_, err := gittest.Try(w.t, w.dir, "commit", "-q", "--allow-empty", "-m", w.name("by the owner "))
	if err != nil && !strings.Contains(err.Error(), ".lock': File exists") {
		w.t.Fatal(err)
	}
	w.disk.sync() // git's own writes are not on trial
	return err
}

// checkPromises lets sprawl recover, and holds it to all that it acknowledged:
// what is new since the last call, and one older checkpoint.
func (w *world) checkPromises() {
	now := w.files()
	for name, content := range w.written {
		sameFiles(w.t, "after a restore", gittest.Tree{name: content}, gittest.Tree{name: now[name]})
	}
	w.written = nil
	next := w.run("checkpoint")
	recovered := next.ID
	if strings.Contains(next.output, "resumed undo") { // one that was moving refs is finished by the next writer
		w.t.Log("the next checkpoint finished an undo")
		oldOrNew(w.t, "after a finished undo", now, w.goal, w.files())
		now = w.files()
	}
	w.run("verify")
	gittest.Fsck(w.t, w.sprawl.store(w.t, w.dir))
	for _, check := range w.promises {
		check()
	}
	w.promises = nil
	due := slices.Clone(w.saved[w.checked:])
	if w.checked > 0 {
		due = append(due, w.saved[w.rand.IntN(w.checked)])
	}
	slices.Reverse(due[:len(w.saved)-w.checked])
	w.checkRestores(append(due, saved{recovered, now}))
	w.checked = len(w.saved)
}

func (w *world) checkRestores(due []saved) {
	for _, s := range due {
		w.run("rewind", "--files-only", s.id)
		sameFiles(w.t, "checkpoint "+s.id, s.files, w.files())
		w.restored++
	}
}
