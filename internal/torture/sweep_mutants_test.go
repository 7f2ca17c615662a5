//go:build unix && torture

package torture_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest/sandbox"
	"github.com/sprawlctl/sprawl/timeline"
)

// A mutant is the product less one sync or one check.
type mutant struct {
	name, file string
	// old, which must occur once in the file, becomes new. There, MUTANT is
	// true only while this mutant is on trial, so one build serves them all.
	old, new string
	// The tests that must then fail, and a pattern for what they say.
	tests, complaint string
}

func mutants() []mutant {
	const sweep = "TestNoFaultLosesWork/"
	return []mutant{
		{
			"a pack's index is not synced", "pack/draft.go",
			"round.Go(index.Sync)", "if !MUTANT { round.Go(index.Sync) }",
			sweep + "^capture$/crash/^0$", "-idx is durable",
		},
		{
			"a ref's folder is not synced", "internal/owner/filerefs.go",
			"return syncFolderOf(d.Common, ref.Name)", "if MUTANT { return nil }; return syncFolderOf(d.Common, ref.Name)",
			sweep + "^capture$/crash/^0$", "a ledger line is written before /(work/.git|home/workspaces/[^/]*)/refs/",
		},
		{
			"the ledger is not synced", "internal/ledger/writer.go",
			"err = f.Sync()", "if !MUTANT { err = f.Sync() }",
			sweep + "^capture$/crash/^0$", "the call succeeds before .*/sprawling/ledger/",
		},
		{
			"a restored file's folder is not synced", "fsguard/commit.go",
			"if b.window.covers(&d.self) {", "if MUTANT || b.window.covers(&d.self) {",
			sweep + "^undo$/crash/^0$", "before /work/edited is durable",
		},
		{
			"a new folder lands before the names in it are synced", "fsguard/aside.go",
			"b.touched[Address(d.self.name)] = true", "if MUTANT { clear(b.touched) } else { b.touched[Address(d.self.name)] = true }",
			sweep + "undo-folder/crash/^0$", "/work/lost/.* gets its name",
		},
		{
			"a travel begins before it is on record", "timeline/travelop.go",
			"return d, p, errors.Join(v.save(d, reply{}),", "if MUTANT { return d, p, v.save(d, reply{}) }; return d, p, errors.Join(v.save(d, reply{}),",
			sweep + "take-back/crash", "does not restore|no step on record",
		},
		{
			"a pack's write error is not checked", "internal/store/save.go",
			"g.Go(s.Batch.Flush)", "g.Go(func() error { if err := s.Batch.Flush(); !MUTANT { return err }; return nil })",
			sweep + "^capture$/error", "git fsck",
		},
		{
			"a dead writer's locks are not swept", "internal/owner/lock.go",
			"if len(ours) > 0 {", "if len(ours) > 0 && !MUTANT {",
			sweep + "land/crash", "git holds the lock",
		},
		{
			"a link to a folder is followed", "fsguard/dir.go",
			"file, err := openDirAt(d.self.file, name, path)", "file, err := openDirAt(d.self.file, name, path); if MUTANT && err != nil { file, err = openDirPath(path) }",
			"AtEachOperation", "a write landed outside",
		},
		{
			"the filesystem is not synced", "fsguard/syncer.go",
			"if w.failed != nil || !w.whole {", "if w.failed != nil || !w.whole || MUTANT {",
			sweep + "undo-many/crash/^0$", "/work/many/.* is durable",
		},
		{
			"the vault's folder is not synced", "internal/vault/batch.go",
			"return b.objects.dir.SyncDir(filesFolder)", "if MUTANT { return nil }; return b.objects.dir.SyncDir(filesFolder)",
			sweep + "first-capture/crash/^0$", "/vault/.* is durable",
		},
		{
			"the folders of linked objects are not synced", "pack/intake.go",
			"slices.Sort(in.folders)", "slices.Sort(in.folders); if MUTANT { in.folders = nil }",
			sweep + "mirror/crash/^0$", "/objects/.* is durable",
		},
		{
			"a rebuilt .git is not synced", "internal/repocopy/rebuild.go",
			"return b.syncer.Sync(folders)", "if MUTANT { return nil }; return b.syncer.Sync(folders)",
			sweep + "recover-git/crash/^0$", "/work/.git/.* gets its name",
		},
		{
			"the name of a rebuilt .git is not synced", "internal/repocopy/swap.go",
			`return dir.SyncDir("")`, `if MUTANT { return nil }; return dir.SyncDir("")`,
			sweep + "recover-git/crash/^0$", "before /work/.git is durable",
		},
		{
			"a fork's removal is not synced", "timeline/forkremove.go",
			`return parent.SyncDir("")`, `if MUTANT { return nil }; return parent.SyncDir("")`,
			sweep + "fork-remove/crash/^0$", "before /fork is durable",
		},
		{
			"a copy that cannot be read is taken for lost", "internal/engine/plan/repositories.go",
			"case unread(missing):", "case unread(missing) && !MUTANT:",
			sweep + "undo-lost-git/error", "has no .git",
		},
		{
			"a recovery that stopped midway is forgotten", "timeline/recover.go",
			"last.Outcome != Completed {", "last.Outcome != Completed && !MUTANT {",
			sweep + "recover-folder/error", "nothing to recover",
		},
	}
}

const mutantVariable = "TORTURE_MUTANT"

// buildMutants compiles these tests against a product with every mutant in it.
func buildMutants(t *testing.T) (binary string) {
	dir, overlay := t.TempDir(), map[string]string{}
	root, err := filepath.Abs("../..")
	ok(t, err)
	replace := func(path, text string) {
		overlay[path] = filepath.Join(dir, strings.ReplaceAll(path, "/", "_"))
		ok(t, os.WriteFile(overlay[path], []byte(text), 0o644))
	}
	for _, m := range mutants() {
		path := filepath.Join(root, m.file)
		source, err := os.ReadFile(path)
		if ok(t, err); strings.Count(string(source), m.old) != 1 || overlay[path] != "" {
			t.Fatalf("the mutant %q no longer fits %s", m.name, m.file)
		}
		replace(path, strings.Replace(string(source), m.old, strings.ReplaceAll(m.new, "MUTANT", fmt.Sprintf("mutant(%q)", m.name)), 1))
		replace(filepath.Join(filepath.Dir(path), "mutant.go"), fmt.Sprintf(
			"package %s; import \"os\"; func mutant(name string) bool { return os.Getenv(%q) == name }", filepath.Base(filepath.Dir(path)), mutantVariable))
	}
	text, err := json.Marshal(map[string]any{"Replace": overlay})
	ok(t, err)
	ok(t, os.WriteFile(filepath.Join(dir, "overlay.json"), text, 0o644))
	binary = filepath.Join(dir, "mutants")
	goTool(t, "test", "-c", "-vet=off", "-tags=torture", "-overlay", filepath.Join(dir, "overlay.json"), "-o", binary)
	return binary
}

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

func TestTheSweepAndTheModelCatchEachMutant(t *testing.T) {
	if os.Getenv(sandbox.StoreVariable) == string(timeline.InGit) {
		t.Skip("some of the scenarios are only for a store in the home")
	}
	binary := buildMutants(t)
	for _, m := range mutants() {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(binary, "-test.failfast", "-test.run", m.tests)
			cmd.Env = append(os.Environ(), mutantVariable+"="+m.name)
			if out, err := cmd.CombinedOutput(); err == nil || !regexp.MustCompile(m.complaint).Match(out) {
				t.Fatalf("no complaint of %q: %v\n%.2000s", m.complaint, err, out)
			}
		})
	}
	t.Logf("%d mutants", len(mutants()))
}

func TestTheQuickShareHasNoDataRace(t *testing.T) {
	if testing.Short() {
		t.Skip("-short")
	}
	if strings.TrimSpace(goTool(t, "env", "CGO_ENABLED")) != "1" {
		t.Skip("the race detector needs cgo")
	}
	goTool(t, "test", "-race", "-count=1", "-run", "Goroutines|StoreMoves|AgainAndAgain|NoFault/./error", ".")
}
