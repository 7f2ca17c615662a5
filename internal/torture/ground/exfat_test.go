//go:build torture && linux

package ground

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

// exFAT folds case, has no links, modes or lasting inodes, and keeps coarse times.
func TestExFAT(t *testing.T) {
	sprawl, d := build(t), newExFAT(t)
	// step makes change a step of its own.
	step := func(t *testing.T, dir string, change func()) {
		sprawl.run(t, dir, "begin")
		change()
		sprawl.run(t, dir, "end")
	}
	sound := func(t *testing.T, dir string) {
		sprawl.run(t, dir, "verify")
		gittest.Fsck(t, dir)
		gittest.Fsck(t, sprawl.store(t, dir))
	}

	t.Run("checkpoint, undo, redo and rewind", func(t *testing.T) {
		first := gittest.Tree{"a.txt": "one\r\n", "src/Ünï.go": "two", "src/gone": "three", "empty/": ""}
		second := gittest.Tree{"a.txt": "ONE\r\n", "src/Ünï.go": "two", "src/gone/now": "a folder", "empty/": ""}
		dir := newRepo(t, d.path("plain"), first)
		start := sprawl.run(t, dir, "checkpoint")
		step(t, dir, func() {
			must(t, os.Remove(filepath.Join(dir, "src/gone")))
			second.Write(t, dir)
		})
		sprawl.run(t, dir, "undo")
		first.Check(t, dir)
		d.remount()
		sprawl.run(t, dir, "redo")
		second.Check(t, dir)
		must(t, os.RemoveAll(filepath.Join(dir, "src")))
		sprawl.run(t, dir, "rewind", start.ID)
		first.Check(t, dir)
		if status := gittest.Git(t, dir, "status", "--porcelain"); status != "" {
			t.Errorf("git sees changes:\n%s", status)
		}
		sound(t, dir)
	})

	t.Run("edits of one size within a tick are all seen", func(t *testing.T) {
		dir := newRepo(t, d.path("ticks"), gittest.Tree{"n": "-"})
		for _, digit := range "0123456789" {
			gittest.Tree{"n": string(digit)}.Write(t, dir)
			id := sprawl.run(t, dir, "checkpoint").ID
			if got := gittest.Git(t, sprawl.store(t, dir), "show", id+":n"); got != string(digit) {
				t.Fatalf("the checkpoint holds %q, want %q", got, digit)
			}
		}
	})

	for name, c := range map[string]struct {
		from, to string
		after    gittest.Tree
	}{
		"file":   {"readme", "README", gittest.Tree{"README": "r", "src/a": "a"}},
		"folder": {"src", "SRC", gittest.Tree{"readme": "r", "SRC/a": "a"}},
	} {
		t.Run("a case-only rename of a "+name+" is undone and redone", func(t *testing.T) {
			before := gittest.Tree{"readme": "r", "src/a": "a"}
			dir := newRepo(t, d.path(name), before)
			step(t, dir, func() { must(t, syscall.Rename(filepath.Join(dir, c.from), filepath.Join(dir, c.to))) })
			c.after.Check(t, dir)
			sprawl.run(t, dir, "undo")
			before.Check(t, dir)
			sprawl.run(t, dir, "redo")
			c.after.Check(t, dir)
			sound(t, dir)
		})
	}

	// export bundles a workspace of the ordinary filesystem, whose first
	// checkpoint holds past and whose files are present.
	export := func(t *testing.T, past, present gittest.Tree) (bundle, id string) {
		dir := gittest.Repo(t, gittest.Tree{"kept": "k"})
		past.Write(t, dir)
		id = sprawl.run(t, dir, "checkpoint").ID
		for name := range past {
			must(t, os.Remove(filepath.Join(dir, name)))
			_ = os.Remove(filepath.Dir(filepath.Join(dir, name))) // if that emptied it
		}
		present.Write(t, dir)
		bundle = filepath.Join(t.TempDir(), "bundle")
		sprawl.run(t, dir, "bundle", "export", bundle)
		return bundle, id
	}

	t.Run("a bundle arrives with its timeline, and leaves again", func(t *testing.T) {
		bundle, id := export(t, gittest.Tree{"old/File": "old"}, gittest.Tree{"new": "new"})
		dir, back := d.path("arrived"), filepath.Join(t.TempDir(), "back")
		sprawl.run(t, d.dir, "bundle", "restore", bundle, dir)
		gittest.Tree{"kept": "k", "new": "new"}.Check(t, dir)
		sprawl.run(t, dir, "rewind", id)
		gittest.Tree{"kept": "k", "old/File": "old"}.Check(t, dir)
		sound(t, dir)
		sprawl.run(t, dir, "bundle", "export", d.path("parcel"))
		d.remount()
		sprawl.run(t, d.dir, "bundle", "restore", d.path("parcel"), back)
		sprawl.run(t, back, "undo")
		gittest.Tree{"kept": "k", "new": "new"}.Check(t, back)
		sound(t, back)
	})

	for name, twins := range map[string]gittest.Tree{
		"files":           {"Makefile": "upper", "makefile": "lower"},
		"folders":         {"Doc/a": "upper", "doc/a": "lower"},
		"file and folder": {"Build": "upper", "build/out": "lower"},
	} {
		t.Run("colliding "+name+" stop a rewind", func(t *testing.T) {
			bundle, id := export(t, twins, nil)
			dir := d.path("past " + name)
			sprawl.run(t, d.dir, "bundle", "restore", bundle, dir)
			r := sprawl.try(t, dir, "rewind", id)
			if r.Error.Code != "E_CONFLICT" || !slices.ContainsFunc(r.Conflicts, func(c conflict) bool { return c.Kind == "case_collision" }) {
				t.Errorf("want a case collision among %v: %v", slices.Collect(maps.Keys(twins)), r)
			}
			gittest.Tree{"kept": "k"}.Check(t, dir)
			sound(t, dir)
		})
		t.Run("colliding "+name+" stop a bundle", func(t *testing.T) {
			bundle, _ := export(t, nil, twins)
			dir := d.path("present " + name)
			r := sprawl.try(t, d.dir, "bundle", "restore", bundle, dir)
			if entries, _ := os.ReadDir(dir); r.exit != 4 || r.Error.Hint == "" || len(entries) > 0 {
				t.Errorf("want a refusal that leaves nothing, got %d entries: %v", len(entries), r)
			}
			t.Log(r.Error.Message)
		})
	}

	t.Run("a link stops a rewind before anything is written", func(t *testing.T) {
		bundle, id := export(t, gittest.Tree{"link": "-> kept", "a": "a"}, gittest.Tree{"new": "new"})
		dir := d.path("links")
		sprawl.run(t, d.dir, "bundle", "restore", bundle, dir)
		r := sprawl.try(t, dir, "rewind", id)
		if r.exit != 4 || r.Error.Hint == "" {
			t.Errorf("want a refusal: %v", r)
		}
		t.Log(r.Error.Message)
		gittest.Tree{"kept": "k", "new": "new"}.Check(t, dir)
		sound(t, dir)
	})
}
