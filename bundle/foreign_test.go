package bundle

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

// foreign exports dir with only the six keys of the Rust tool's manifest.
func foreign(t *testing.T, dir string) (string, *Manifest) {
	bundle, m := export(t, dir, ExportOptions{})
	data, err := json.Marshal(m.Counts)
	must(t, err)
	tree{"MANIFEST.json": string(data)}.Write(t, bundle)
	return bundle, m
}

// older makes a bundle whose city/ is a copy of dir, .git and all.
func older(t *testing.T, dir string, more tree) string {
	bundle, files := t.TempDir(), 0
	must(t, os.CopyFS(filepath.Join(bundle, "city"), os.DirFS(dir)))
	more.Write(t, bundle)
	must(t, filepath.WalkDir(filepath.Join(bundle, "city"), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files++
		}
		return err
	}))
	tree{"MANIFEST.json": fmt.Sprintf(`{"cas_objects":0,"files":%d,"head":"%064d","records":0}`, files, 0)}.Write(t, bundle)
	return bundle
}

func TestBundleWithOnlyCountsIsRestoredAndChecked(t *testing.T) {
	dir := small(t)
	whole, m := foreign(t, dir)
	sameRepository(t, dir, restore(t, whole))

	stored := string(m.Contents[0].Path)
	for path, change := range map[string]func([]byte) []byte{
		stored:                 flipMiddle,
		"history/history.pack": flipMiddle,
		firstSegment:           func(b []byte) []byte { return append(b, `{"v":2`...) },
		"history/refs":         func(b []byte) []byte { return b[:len(b)-1] },
	} {
		bundle := clone(t, whole)
		edit(t, filepath.Join(bundle, path), change)
		refused(t, bundle, errs.Corrupt, path)
	}
	for path, naming := range map[string]string{"city/a.txt": "city", stored: "cas", "history/history.pack": "history.pack", "history/refs": "refs", firstSegment: "ledger"} {
		bundle := clone(t, whole)
		must(t, os.Remove(filepath.Join(bundle, path)))
		refused(t, bundle, errs.Corrupt, naming)
	}

	bundle, absent := clone(t, whole), strings.Repeat("1", 40)
	edit(t, filepath.Join(bundle, "history/refs"), func(b []byte) []byte {
		return []byte(strings.Replace(string(b), git(t, dir, "rev-parse", "HEAD"), absent, 1))
	})
	refused(t, bundle, errs.Corrupt, absent)
}

func TestOlderFormGivesOnlyObjectsAndRefs(t *testing.T) {
	dir := gittest.Repo(t, tree{"a.txt": "a\n"})
	git(t, dir, "tag", "-am", "release", "v1")
	git(t, dir, "gc", "-q")
	git(t, dir, "commit", "-q", "--allow-empty", "-m", "loose")
	git(t, dir, "config", "core.editor", "planted")
	dest := restore(t, older(t, dir, tree{"city/.git/hooks/post-checkout": "exit 1"}))
	sameRepository(t, dir, dest)
	same(t, "the git folder", []string{"HEAD", "config", "index", "info", "objects", "packed-refs", "refs"},
		slices.DeleteFunc(names(t, filepath.Join(dest, ".git")), func(name string) bool { return name == "sprawling" }))
	if config := git(t, dest, "config", "--list", "--local"); strings.Contains(config, "planted") {
		t.Errorf("config has arrived:\n%s", config)
	}

	blob := git(t, dir, "rev-parse", "HEAD:a.txt")
	for _, c := range []struct {
		path, content string
		code          errs.Code
		naming        string
	}{
		{"history/refs", "ref:refs/heads/main HEAD\n", errs.Reserved, "city/.git"},
		{"city/.git/objects/info/alternates", "../../other\n", errs.Corrupt, "alternates"},
		{"city/.git/commondir", ".\n", errs.Corrupt, "commondir"},
		{"city/.git/HEAD", "garbage", errs.Corrupt, "city/.git"},
		{"city/.git/refs/heads/lost", strings.Repeat("1", 40) + "\n", errs.Corrupt, "city/.git"},
		{"city/.git/refs/heads/blob", blob + "\n", errs.Corrupt, "refs/heads/blob"},
		{"city/sub/.git/HEAD", "x", errs.Reserved, "city/sub/.git"},
		{"city/.git/modules/.git", "x", errs.Reserved, "modules/.git"},
	} {
		refused(t, older(t, dir, tree{c.path: c.content}), c.code, c.naming)
	}
}

func TestLedgersOfTheRustToolAreContinued(t *testing.T) {
	for name, counts := range map[string]Counts{
		"golden-p0.jsonl": {Records: 19, Head: "b296bbf270f49dd4ff3f4ea545fbca0d0d717d1f3034811739257df4b0029a12"},
		"v0.0.12.jsonl":   {Records: 12, Head: "26aa8377f13f83d8b7aeb1b4ed1c1cfdf32412d52de547018d113ae32e5705a1"},
	} {
		lines, err := os.ReadFile(filepath.Join("..", "..", "shared", "data", "ledgers", name))
		if err != nil {
			t.Skip("the other tool's ledgers are not here")
		}
		counts.Files = 1
		manifest, err := json.Marshal(counts)
		must(t, err)
		bundle := t.TempDir()
		tree{"MANIFEST.json": string(manifest), firstSegment: string(lines), "city/a": "a"}.Write(t, bundle)
		dest := restore(t, bundle)
		checkpoint(t, dest)
		again, _ := export(t, dest, ExportOptions{})
		if !strings.HasPrefix(gittest.Read(t, again)[firstSegment], string(lines)) {
			t.Errorf("%s: the records have changed", name)
		}
	}
}
