//go:build unix

package torture_test

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

type tree = gittest.Tree

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func failure[T any](_ T, err error) error { return err }

// scratch returns a folder, in memory where there is such a place. Whether a
// sync was asked for is the model's business, so waiting for it proves nothing.
func scratch(t testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "torture")
	if err != nil {
		dir = t.TempDir()
	}
	dir, err = filepath.EvalSymlinks(dir)
	ok(t, err)
	t.Cleanup(func() {
		if os.RemoveAll(dir) != nil {
			walk(dir, func(path string) { _ = os.Chmod(path, 0o700) }) // sealed evidence is read-only
			ok(t, os.RemoveAll(dir))
		}
	})
	return dir
}

// walk visits what is under dir, apart from links.
func walk(dir string, visit func(path string)) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type()&fs.ModeSymlink == 0 {
			visit(path)
		}
		return nil
	})
}

// within opens the workspace for one call, as a process would.
func within(ctx context.Context, dir string, call func(*timeline.Timeline) error) error {
	tl, err := timeline.Open(ctx, dir, timeline.Options{})
	if err != nil {
		return err
	}
	return errors.Join(call(tl), tl.Close())
}

// template returns a repository for worlds to copy.
func template(t testing.TB) string {
	return committed(t, tree{
		".gitignore": "*.db\n", "same": "same", "edited": "edited 0", "gone": "gone", "shape": "a file",
		"src/deep/code": "code 0",
	})
}

func committed(t testing.TB, files tree) string {
	dir := scratch(t)
	files.Write(t, dir)
	for _, command := range []string{"init -q --template=", "add -A", "commit -qm first", "repack -adq"} {
		gittest.Git(t, dir, strings.Fields(command)...)
	}
	return dir
}

// A world is a workspace with a short history, its home, and what must stay true of it.
type world struct {
	*testing.T
	base, dir string
	template  string
	// old and want are the files before the call under test, and after it.
	old, want tree
	gitWanted []string // the repository after it, where the scenario checks that
	// saved has the files of each checkpoint that was acknowledged, and
	// droppable those that the call may prune.
	saved     map[string]tree
	droppable map[string]bool
	first     string // checkpoint
	step      string
	secret    string // that app.db ends with
	later     string // the checkpoint made after a failure, if any
	// readsFail is set if a checkpoint may have left a file out as unreadable.
	readsFail bool
	// vaultUnread is set if one may have left ignored files out, for want of the vault or its key.
	vaultUnread bool
	collected   bool // git gc has run
}

// homeName is the world's own home. The environment names it, so no two worlds
// can live at once.
const homeName = "home"

func newWorld(t *testing.T, template string) *world {
	base := scratch(t)
	w := &world{T: t, base: base, dir: filepath.Join(base, "work"), template: template, saved: map[string]tree{}, droppable: map[string]bool{}}
	ok(t, os.Mkdir(w.dir, 0o755))
	t.Setenv("SPRAWL_HOME", w.path(homeName))
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.base, name) }
func (w *world) write(files tree)        { w.Helper(); files.Write(w.T, w.dir) }
func (w *world) remove(name string)      { w.Helper(); ok(w, os.RemoveAll(filepath.Join(w.dir, name))) }

func (w *world) files() tree {
	w.Helper()
	if !exists(w.dir) {
		return tree{}
	}
	return gittest.Read(w.T, w.dir)
}

func (w *world) git(command string) string {
	w.Helper()
	return gittest.Git(w.T, w.dir, strings.Fields(command)...)
}

func (w *world) must(call func(*timeline.Timeline) error) {
	w.Helper()
	ok(w, within(w.Context(), w.dir, call))
}

func (w *world) checkpoint(ctx context.Context, tl *timeline.Timeline, key string) error {
	c, err := tl.Checkpoint(ctx, timeline.CheckpointOptions{Key: key})
	if err == nil {
		w.saved[c.ID] = w.files()
	}
	return err
}

// clone gives the world a repository that sprawl has never seen.
func (w *world) clone() {
	ok(w, os.CopyFS(w.dir, os.DirFS(w.template)))
	w.write(tree{"draft": "never committed", "app.db": strings.Repeat("old row\n", 20_000) + w.secret, "dropped.db": "rows", "src/edited.db": "rows 0"})
}

// inStep does something as the world's step.
func (w *world) inStep(do func()) {
	w.must(func(tl *timeline.Timeline) error {
		before := w.files()
		step, err := tl.Step(w.Context(), timeline.StepOptions{}, func(context.Context) error { do(); return nil })
		if err == nil {
			w.first, w.step = step.Before, step.ID
			w.saved[step.Before], w.saved[step.After] = before, w.files()
		}
		return err
	})
}

// history adds a step that makes every kind of change, and then an edit that no
// checkpoint holds.
func (w *world) history() {
	w.clone()
	w.inStep(func() {
		w.remove("gone")
		w.remove("shape")
		w.remove("draft")
		w.write(tree{"edited": "edited 1", "shape/inner": "a folder", "src/deep/code": "code 1", "link": "-> same", "empty/": ""})
		w.remove("dropped.db")
		w.write(tree{"src/edited.db": "rows 1", "made.db": "rows"})
		w.git("add edited")
	})
	w.write(tree{"same": "in no checkpoint yet"})
}

// with returns files with some replaced.
func with(files, changes tree) tree {
	files = maps.Clone(files)
	maps.Copy(files, changes)
	return files
}

func (w *world) equal(what string, got, want tree) {
	w.Helper()
	if !maps.Equal(got, want) {
		w.Fatalf("%s (-want +got):\n%.2000s", what, cmp.Diff(want, got))
	}
}

// oldOrNew checks that no file is torn, and none is missing that both states have.
func (w *world) oldOrNew(except string) {
	w.Helper()
	now := w.files()
	for path := range with(now, with(w.old, w.want)) {
		if strings.HasSuffix(path, "/") || strings.HasSuffix(path, ".part") || strings.Contains(path, ".part/") || strings.Contains(path, ".staging/") || path == except {
			continue
		}
		if now[path] != w.old[path] && now[path] != w.want[path] {
			w.Fatalf("%s holds %.40q, neither old nor new", path, now[path])
		}
	}
}

// leftovers lists the paths under the world's folder that have such a suffix.
func (w *world) leftovers(dir string, suffixes ...string) (found []string) {
	walk(dir, func(path string) {
		for _, suffix := range suffixes {
			if strings.HasSuffix(path, suffix) {
				found = append(found, strings.TrimPrefix(path, w.base))
			}
		}
	})
	return found
}

// comesBack rewinds to a checkpoint and compares. What the checkpoint says that
// it left out is not compared, if it has a reason to.
func (w *world) comesBack(tl *timeline.Timeline, id string, want tree) {
	w.Helper()
	c, err := tl.Repo().Show(w.Context(), id)
	if errors.Is(err, timeline.ErrPruned) && w.droppable[id] {
		return
	}
	ok(w, err)
	trip, err := tl.Rewind(w.Context(), id, timeline.TravelOptions{FromPresent: true, FilesOnly: true})
	ok(w, err)
	unsaved := slices.DeleteFunc(slices.Clone(c.Excluded), func(e stage.Exclusion) bool {
		vaultless := w.vaultUnread && e.Reason == stage.Ignored && !e.Private
		return !vaultless && string(e.Path) != leak && (!w.readsFail || e.Reason != stage.Unreadable)
	})
	for _, left := range trip.Left {
		saved := !slices.ContainsFunc(unsaved, func(e stage.Exclusion) bool { return e.Path == left.Path })
		if left.Reason == stage.Ignored && !left.Lost && saved { // as no step changed it
			ok(w, failure(tl.Travel(w.Context(), timeline.Travel{Kind: timeline.TakeBack, Target: id, Paths: []timeline.Address{left.Path}})))
		}
	}
	if strings.Contains(gittest.Git(w, stores.Git(w, w.dir), "ls-tree", "-r", c.Tree), ".db") {
		w.Fatal("a checkpoint's tree holds an ignored file")
	}
	got, want := w.files(), maps.Clone(want)
	for _, e := range unsaved {
		leftOut := func(name, _ string) bool { return e.Path.Contains(timeline.Address(strings.TrimSuffix(name, "/"))) }
		maps.DeleteFunc(got, leftOut)
		maps.DeleteFunc(want, leftOut)
	}
	w.equal("a checkpoint does not restore", got, want)
}

// oldComesBack checks that the state before a travel is still there, or saved.
func (w *world) oldComesBack(tl *timeline.Timeline) {
	w.Helper()
	log, err := tl.Log(w.Context(), timeline.LogOptions{})
	ok(w, err)
	for i, step := range log.Steps {
		if step.ID == w.step && i > 0 {
			w.comesBack(tl, log.Steps[i-1].Before, w.old)
			return
		}
	}
	w.equal("files changed with no step on record", w.files(), w.old)
}

// sound has git and sprawl each check the repository and the store.
func sound(t testing.TB, tl *timeline.Timeline) {
	t.Helper()
	at, err := tl.Store(t.Context())
	ok(t, err)
	if at.Kind == timeline.InHome {
		gittest.Fsck(t, at.Path)
	}
	if exists(tl.Root() + "/.git") {
		gittest.Fsck(t, tl.Root())
	}
	ok(t, failure(tl.Verify(t.Context())))
}

// homeStores lists the stores in the home that belong to a folder.
func (w *world) homeStores() []timeline.Workspace {
	w.Helper()
	all, err := timeline.Workspaces(w.Context())
	ok(w, err)
	return slices.DeleteFunc(all, func(k timeline.Workspace) bool { return k.Kind != timeline.InHome }) // the rest are vaults
}
