package timeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest/mockfs"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/timeline"
)

const composed, decomposed = "caf\u00e9", "cafe\u0301"

func (f *fixture) saved(id string) []string {
	f.Helper()
	return strings.Fields(f.stored().git("-c core.quotePath=false ls-tree -r --name-only " + id))
}

// respell goes by way of a third name, as the mock needs.
func (f *fixture) respell(from, to string) {
	f.Helper()
	ok(f, os.Rename(f.path(from), f.path("between")))
	ok(f, os.Rename(f.path("between"), f.path(to)))
}

func TestOneFileHasOneNameWhereUnicodeIsFolded(t *testing.T) {
	if !mockfs.Enter(t, mockfs.APFS) {
		return
	}
	for setting, want := range map[string]string{"true": composed, "false": decomposed} {
		t.Run(setting, func(t *testing.T) {
			f := start(t, tree{"a": ""})
			f.git("config core.precomposeUnicode " + setting)
			f.write(tree{decomposed: "1"})
			f.checkpoint()
			for _, typed := range (paths{composed, decomposed}) {
				equal(t, f.saved(f.edit(tree{composed: "2"}, typed).After), []string{"a", want})
				equal(t, f.saved(f.undo().After), []string{"a", want})
				equal(t, f.files()[want], "1")

				id := f.checkpoint()
				f.remove(want)
				f.travel(timeline.Travel{Kind: timeline.TakeBack, Target: id, Paths: paths{typed}})
				f.holds(tree{"a": "", want: "1"})
			}
			equal(t, f.edit(tree{decomposed + "s/new": ""}, decomposed+"s/new").Changed > 0, true)
			f.undo()
			f.holds(tree{"a": "", want: "1"})
		})
	}
	t.Run("ignore rules and the index have the composed name", func(t *testing.T) {
		f := start(t, tree{".gitignore": composed + "*\n", composed + "-tracked": "1"})
		f.git("add -f " + composed + "-tracked")
		f.git("config core.precomposeUnicode true")
		f.respell(composed+"-tracked", decomposed+"-tracked")
		f.write(tree{decomposed + ".env": "1"})
		equal(t, f.saved(f.checkpoint()), []string{".gitignore", composed + "-tracked"})
		f.edit(tree{decomposed + ".env": "2"}, composed+".env")
		f.undo()
		equal(t, f.files()[composed+".env"], "1")
	})
	t.Run("a checkpoint from before the setting comes back", func(t *testing.T) {
		f := start(t, tree{"a": ""})
		f.git("config core.precomposeUnicode false")
		f.write(tree{decomposed: "1"})
		time.Sleep(2 * fsguard.Tick)
		id := f.checkpoint()
		f.git("config core.precomposeUnicode true")
		equal(t, f.saved(f.checkpoint()), []string{"a", composed})
		f.edit(tree{composed: "2"})
		equal(t, f.saved(f.rewind(id).After), []string{"a", composed})
		f.holds(tree{"a": "", decomposed: "1"})
	})
}

func TestTwoSpellingsAreTwoFilesWhereNothingIsFolded(t *testing.T) {
	f := start(t, tree{"a": ""})
	f.git("config core.precomposeUnicode true") // as in a copy from a Mac
	all := tree{"a": "", "A": "1", composed: "2", decomposed: "3", decomposed + "s": "4"}
	f.edit(all)
	f.edit(tree{decomposed: "5", "A": "6"}, decomposed, "A")
	f.undo()
	f.undo()
	f.holds(tree{"a": ""})
	f.redo()
	f.holds(all)
}

func TestOneFileHasOneNameWhereCaseIsFolded(t *testing.T) {
	if !mockfs.Enter(t, mockfs.APFS) {
		return
	}
	before := tree{"readme": "r", "src/a": "a", "src/b": "b"}
	for name, c := range map[string]struct {
		from, to string
		scope    paths
		after    []string
	}{
		"a file":              {"readme", "README", nil, []string{"README", "src/a", "src/b"}},
		"a named file":        {"readme", "README", paths{"ReadMe"}, []string{"README", "src/a", "src/b"}},
		"a folder":            {"src", "SRC", nil, []string{"SRC/a", "SRC/b", "readme"}},
		"a folder on its way": {"src", "SRC", paths{"SRC/a"}, []string{"SRC/a", "SRC/b", "readme"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, before)
			equal(t, f.saved(f.step(func() { f.respell(c.from, c.to) }, c.scope...).After), c.after)
			equal(t, f.saved(f.undo().After), []string{"readme", "src/a", "src/b"})
			f.holds(before)
			equal(t, f.saved(f.redo().After), c.after)
		})
	}
	t.Run("a take-back brings the old spelling", func(t *testing.T) {
		f := start(t, before)
		id := f.checkpoint()
		f.respell("readme", "README")
		f.write(tree{"README": "new"})
		f.travel(timeline.Travel{Kind: timeline.TakeBack, Target: id, Paths: paths{"README"}})
		f.holds(before)
	})
	t.Run("a tracked file stays so under an ignore rule", func(t *testing.T) {
		f := start(t, tree{"out/kept.log": ""})
		f.write(tree{".gitignore": "out\n"})
		f.respell("out", "OUT")
		equal(t, f.git("status --porcelain --ignored"), "?? .gitignore")
		equal(t, f.saved(f.checkpoint()), []string{".gitignore", "OUT/kept.log"})
	})
	t.Run("a deleted folder is known in any spelling", func(t *testing.T) {
		f := start(t, before)
		f.delete("src")
		at(t, f.path("SRC")).undo()
		f.holds(before)
		if f.inHome() {
			f.step(func() { ok(t, os.RemoveAll(filepath.Dir(f.dir))) })
			g := at(t, filepath.Join(os.TempDir(), strings.ToUpper(strings.TrimPrefix(f.path("src"), os.TempDir()))))
			equal(t, g.tl.Root(), f.dir)
			g.undo()
			f.holds(before)
		}
	})
	t.Run("an inner worktree is known in any spelling", func(t *testing.T) {
		f := start(t, tree{"a": "1"})
		f.git("worktree add -q inner")
		upper := filepath.Join(filepath.Dir(filepath.Dir(f.dir)), strings.ToUpper(filepath.Base(filepath.Dir(f.dir))), filepath.Base(f.dir))
		g := open(f.ctx, t, upper, timeline.Options{})
		equal(t, g.tl.Root(), f.tl.Root())
		address, err := f.tl.Repo().Address(upper + "/a")
		ok(t, err)
		equal(t, address, "a")
		id := g.checkpoint()
		equal(t, g.saved(id), []string{"a"})
		f.write(tree{"inner/a": "theirs"})
		g.rewind(id)
		equal(t, f.files()["inner/a"], "theirs")
	})
}

func TestANewFileIsSeenThoughItsFolderKeepsItsTime(t *testing.T) {
	if !mockfs.Enter(t, mockfs.FrozenFolders) {
		return
	}
	f := start(t, tree{"d/a": ""})
	f.git("branch first")
	for range 2 {
		time.Sleep(3 * fsguard.Tick)
		f.checkpoint()
	}
	step := f.step(func() {
		f.write(tree{"d/b": ""})
		f.git("branch second")
	})
	equal(t, f.saved(step.After), []string{"d/a", "d/b"})
	f.undo()
	equal(t, f.git("branch --list second"), "")

	f.git("commit -q --allow-empty -m more")
	f.git("gc -q")
	log := f.git("log --all --format=%H")

	if f.inHome() {
		f.step(func() { f.remove(".git") })
		f.undo()
		equal(t, f.git("log --all --format=%H"), log)
		stores.Fsck(t, f.dir)
	}
}

func TestTheProbeOfFolderTimesIsRemembered(t *testing.T) {
	if !mockfs.Enter(t, 0) {
		return
	}
	f := start(t, tree{"a": ""})
	f.checkpoint()
	equal(t, fsguard.FolderTimesAt(f.dir), fsguard.TimesProbed)
	f.hooked(func(op fsguard.Op) error {
		if op.Name == "mkdir" && strings.Contains(op.Path, ".sprawl.part") {
			t.Errorf("probed again: %v", op)
		}
		return nil
	}).checkpoint()
	f.holds(tree{"a": ""})
}

// The home, with its vault and its copy of the repository, is on the mock too.
func TestTheModelsHoldUnderOtherSystemsHabits(t *testing.T) {
	t.Parallel()
	for name, habits := range modelHabits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mockfs.Rerun(t, habits, modelArgs...)
		})
	}
}
