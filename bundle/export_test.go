package bundle

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

func TestExportListsWhatStaysBehind(t *testing.T) {
	dir := gittest.Repo(t, tree{".gitignore": "*.log\n.env\n"})
	oid := strings.Repeat("ab", 32)
	tree{
		"build.log": "log", ".env": secret(), "leak.txt": secret(), "node_modules/x": "x", ".a.sprawl.part": "p", ".htaccess.staging": "h", ".sprawling/x": "x",
		"nested/file": "n", "odd/git~1/config": "c", ".git/hooks/pre-commit": "exit 1", ".git/lfs/objects/ab/ab/" + oid: "big",
		"dangling": "unreachable\n",
	}.Write(t, dir)
	git(t, filepath.Join(dir, "nested"), "init", "-q")
	git(t, dir, "config", "core.fsmonitor", "false")
	unreachable := git(t, dir, "hash-object", "-w", "dangling")
	must(t, os.Remove(filepath.Join(dir, "dangling")))

	bundle, m := export(t, dir, ExportOptions{})
	same(t, "excluded", []stage.Exclusion{
		{Path: ".env", Reason: stage.Ignored},
		{Path: "build.log", Reason: stage.Ignored},
		{Path: "leak.txt", Reason: stage.Sensitive},
		{Path: "nested", Reason: stage.Nested, Folder: true},
		{Path: "node_modules", Reason: stage.Generated, Folder: true},
		{Path: "odd/git~1", Reason: stage.Unreadable, Folder: true},
	}, m.Excluded)
	same(t, "LFS objects", []string{oid}, m.LFSObjects)
	dest := restore(t, bundle)
	want := tree{".gitignore": "*.log\n.env\n", ".htaccess.staging": "h", "nested/file": "n", "odd/": ""}
	want.Check(t, dest)
	for _, args := range [][]string{{"cat-file", "-e", unreachable}, {"config", "core.fsmonitor"}, {"hook", "run", "pre-commit"}} {
		if _, err := gittest.Try(t, dest, args...); err == nil {
			t.Errorf("git %v succeeds", args)
		}
	}
	if _, err := os.Stat(filepath.Join(dest, ".git/hooks")); err == nil {
		t.Error("hooks have arrived")
	}

	checkpoint(t, dir) // its verdicts must not outlive the change of rules
	bundle, m = export(t, dir, ExportOptions{IncludeIgnored: true})
	same(t, "an ignored secret", stage.Exclusion{Path: ".env", Reason: stage.Sensitive}, m.Excluded[0])
	want["build.log"] = "log"
	want.Check(t, restore(t, bundle))
}

func TestExportIsRepeatableAndOnlyReads(t *testing.T) {
	dir := small(t)
	real, err := fsguard.RealPath(dir)
	must(t, err)
	ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name != "open" && strings.HasPrefix(op.Path, real+string(filepath.Separator)) {
			t.Errorf("%s of %s", op.Name, op.Path)
		}
		return nil
	})
	first := filepath.Join(t.TempDir(), "first")
	var last Progress
	m, err := Export(ctx, filepath.Join(dir, "src"), first, ExportOptions{Progress: func(p Progress) { last = p }})
	must(t, err)
	if last.Files != m.Files+m.CASObjects+1 || last.Files != last.TotalFiles || last.Objects == 0 || last.Objects != last.TotalObjects {
		t.Errorf("progress ends at %+v", last)
	}
	second, _ := export(t, dir, ExportOptions{})
	gittest.Read(t, first).Check(t, second)
	read, err := ReadManifest(t.Context(), first)
	must(t, err)
	same(t, "manifest", m, read)
}

// whenCopying returns a context that calls change once the export has surveyed
// the files and is about to write the first.
func whenCopying(t *testing.T, change func()) context.Context {
	once := sync.OnceFunc(change)
	return fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if strings.HasSuffix(filepath.ToSlash(op.Path), "city/src") {
			once()
		}
		return nil
	})
}

func TestFileChangedAfterItsScanIsScannedAgain(t *testing.T) {
	dir := t.TempDir()
	tree{"src/same": "s", "src/edited": "1", "src/gone": "g", "src/leak": strings.Repeat("x", len(secret())), "src/.sprawling/s": "1"}.Write(t, dir)
	ctx := whenCopying(t, func() {
		tree{"src/edited": "22", "src/leak": secret(), "src/.sprawling/s": "2"}.Write(t, dir)
		must(t, os.Remove(filepath.Join(dir, "src/gone")))
	})
	bundle := filepath.Join(t.TempDir(), "bundle")
	m, err := Export(ctx, dir, bundle, ExportOptions{})
	must(t, err)
	same(t, "excluded", []stage.Exclusion{{Path: "src/leak", Reason: stage.Sensitive}}, m.Excluded)
	tree{"src/same": "s", "src/edited": "22", "src/.sprawling/s": "2"}.Check(t, restore(t, bundle))
}

func TestExportIsConsistentWhileOthersCheckpoint(t *testing.T) {
	dir := small(t)
	r := workspace(t, dir)
	defer r.Close()
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	others.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			err := os.MkdirAll(filepath.Join(dir, fmt.Sprint("folder", i)), 0o755) // a new manifest each time
			if err == nil {
				_, err = r.WavePre(t.Context(), repo.Request{Provenance: repo.Provenance{Run: "other"}})
			}
			if err != nil {
				t.Error(err)
			}
		}
	})
	var bundles []string
	func() {
		defer others.Wait()
		defer stop()
		for range 4 {
			bundle, _ := export(t, dir, ExportOptions{})
			bundles = append(bundles, bundle)
		}
	}()
	for _, bundle := range bundles {
		dest := restore(t, bundle)
		moved := workspace(t, dest)
		must(t, (*engine.Workspace)(moved).View(t.Context(), func(tx *engine.Tx) error {
			pins := git(t, stores.Git(t, dest), "for-each-ref")
			for c, err := range history.Series[history.Checkpoint](tx.Log.View, history.CheckpointsKey("other"), 0) {
				must(t, err)
				shown, err := tx.Show(c.ID)
				must(t, err)
				if shown.Grade != repo.Complete || !strings.Contains(pins, history.Pin("other", c.ID)) {
					t.Errorf("checkpoint %s is %s or has no pin", c.ID, shown.Grade)
				}
			}
			return nil
		}))
		must(t, moved.Close())
	}
}

func TestCheckpointWhosePinWasDeletedStillTravels(t *testing.T) {
	dir := small(t)
	c := checkpoint(t, dir)
	git(t, stores.Git(t, dir), "update-ref", "-d", history.Pin(c.Run, c.ID))
	bundle, _ := export(t, dir, ExportOptions{})
	same(t, "pin", c.ID, git(t, stores.Git(t, restore(t, bundle)), "rev-parse", history.Pin(c.Run, c.ID)))
}

func TestExportFailsRatherThanComeOutShort(t *testing.T) {
	dir, parent := clone(t, gittest.Repo(t, tree{"a.txt": "first\n"})), t.TempDir() // a copy, which need not pass fsck
	checkpoint(t, dir)
	blob := git(t, dir, "rev-parse", "HEAD:a.txt")
	for _, repository := range []string{filepath.Join(dir, ".git"), stores.Git(t, dir)} {
		must(t, os.RemoveAll(filepath.Join(repository, "objects", blob[:2], blob[2:])))
	}
	_, err := Export(t.Context(), dir, filepath.Join(parent, "bundle"), ExportOptions{})
	fails(t, err, errs.Corrupt, blob)
	same(t, "left behind", nil, names(t, parent))

	ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if filepath.Base(op.Path) == "closed" {
			return fs.ErrPermission
		}
		return nil
	})
	whole := small(t)
	tree{"closed": "c"}.Write(t, whole)
	_, err = Export(ctx, whole, filepath.Join(t.TempDir(), "bundle"), ExportOptions{})
	fails(t, err, errs.IO, "closed")
}

func TestUnreadableFolderFailsTheExport(t *testing.T) {
	if unixOnly(t); os.Getuid() == 0 {
		t.Skip("root reads everything")
	}
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "closed"), 0))
	_, err := Export(t.Context(), dir, filepath.Join(t.TempDir(), "bundle"), ExportOptions{})
	fails(t, err, errs.IO, "closed")
}
