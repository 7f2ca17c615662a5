package repo_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/repo"
)

func (f *fixture) diff(c repo.Comparison) (text string, patches []repo.Patch) {
	f.Helper()
	ok(f, f.Diff(f.ctx, c, func(p repo.Patch) error {
		text, patches = text+p.Text, append(patches, p)
		return nil
	}))
	return text, patches
}

// applies checks that git makes the files of to out of HEAD's and the patch.
func (f *fixture) applies(patch string, to *repo.Checkpoint) {
	f.Helper()
	file := filepath.Join(f.TempDir(), "patch")
	ok(f, os.WriteFile(file, []byte(patch), 0o644))
	f.git("apply", "--cached", "--whitespace=nowarn", file)
	equal(f, f.git("write-tree"), to.Tree)
}

func TestChangesNameWhatHappenedToEachFile(t *testing.T) {
	gittest.NeedUnix(t, "Unix permissions")
	f := start(t, tree{"edited": "1", "gone": "2", "d/old": "3", "tool": "4", "withheld": "5", "empty": ""})
	before := f.checkpoint()
	for _, name := range []string{"gone", "d", "empty"} {
		f.remove(name)
	}
	f.write(tree{"edited": "one", "added": "", "e/new": "3", "withheld": token(1), "folder/": ""})
	ok(t, os.Chmod(f.path("tool"), 0o755))
	want := []repo.Change{
		{Path: "added", Kind: "added"}, {Path: "e/new", Kind: "renamed", From: "d/old"}, {Path: "edited", Kind: "modified"},
		{Path: "empty", Kind: "deleted"}, {Path: "gone", Kind: "deleted"}, {Path: "tool", Kind: "mode"},
		{Path: "withheld", Kind: "modified", Private: true},
	}
	check := func(c repo.Comparison, want []repo.Change) {
		t.Helper()
		unchanged := f.gitFolder()
		got, err := f.Changes(f.ctx, c)
		ok(t, err)
		equal(t, got, want)
		equal(t, f.gitFolder(), unchanged)
	}
	check(repo.Comparison{}, want)
	check(repo.Comparison{Scope: paths{"edited"}}, want[2:3])
	after := f.checkpoint()
	check(repo.Comparison{}, nil)
	check(repo.Comparison{From: before.ID}, want)
	check(repo.Comparison{To: after.ID}, want)
	check(repo.Comparison{From: before.ID, To: after.ID, Scope: paths{"e"}}, []repo.Change{{Path: "e/new", Kind: "added"}})
}

func TestGitAppliesADiff(t *testing.T) {
	gittest.NeedUnix(t, "Unix permissions")
	f := start(t, tree{
		"edited": "a\nb\nc", "gone": "bye\n", "old name": "moved\n", "tool": "x\n", "private": "p\n", "to-link": "text\n", "to-file": "-> a",
		"link": "-> a", "to-folder": "f\n", "was-folder/x": "w\n", "emptied": "e\n", "was-empty": "", "dos": "a\r\nb\r\n", "with space": "1\n",
	})
	before := f.checkpoint()
	for _, name := range []string{"gone", "old name", "to-file", "to-folder", "was-folder", "was-empty"} {
		f.remove(name)
	}
	f.write(tree{
		"edited": "a\nB\nc\n", "né\t\"w\\": "moved\n", "to-link": "-> b", "to-file": "text now\n", "link": "-> b", "to-folder/x": "x\n",
		"was-folder": "file\n", "emptied": "", "new empty": "", "dos": "a\r\nB\r\n", "with space": "2", "line\n+++ b": "-- x\n@@ y\n++ \n",
	})
	ok(t, os.Chmod(f.path("tool"), 0o755))
	ok(t, os.Chmod(f.path("private"), 0o600))
	live, _ := f.diff(repo.Comparison{})
	after := f.checkpoint()
	stored, _ := f.diff(repo.Comparison{From: before.ID, To: after.ID})
	equal(t, live, stored)
	f.applies(stored, after)
}

func TestGitAppliesADiffOfRandomEdits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	version := func() tree {
		files := tree{}
		for i := range 100 {
			var text strings.Builder
			for line := range random.IntN(60) {
				if random.IntN(12) == 0 {
					line = random.IntN(3)
				}
				fmt.Fprintln(&text, line)
			}
			files[fmt.Sprint(i)] = text.String() + "x"[:random.IntN(2)]
		}
		return files
	}
	f := start(t, version())
	f.write(version())
	text, _ := f.diff(repo.Comparison{})
	f.applies(text, f.checkpoint())
}

func TestADiffCountsLinesAndShowsNoBinary(t *testing.T) {
	f := start(t, tree{"binary": "\x00a", "text": "a\nb\n"})
	f.write(tree{"binary": "\x00b", "text": "a\nc\nd\n"})
	_, patches := f.diff(repo.Comparison{})
	equal(t, patches, []repo.Patch{
		{Change: repo.Change{Path: "binary", Kind: "modified"}, Binary: true, Text: "diff --git a/binary b/binary\nBinary files a/binary and b/binary differ\n"},
		{Change: repo.Change{Path: "text", Kind: "modified"}, Added: 2, Removed: 1, Text: "diff --git a/text b/text\n--- a/text\n+++ b/text\n@@ -1,2 +1,3 @@\n a\n-b\n+c\n+d\n"},
	})
}

func TestADiffMasksEveryLineOfASecret(t *testing.T) {
	key := "-----BEGIN " + "PRIVATE KEY-----\n"
	for i := range uint64(3000) {
		key += "Kk" + token(i)[4:] + "\n"
	}
	key += "-----END " + "PRIVATE KEY-----\n"
	filler := strings.Repeat("filler\n", 20)
	f := start(t, tree{"context": filler + token(1) + "\nold\n", "removed": "kept\n" + token(2) + "\n", "key": key, ".env": "PLAIN=words\n"})
	f.write(tree{"context": "top\n" + filler + token(1) + "\nnew\n", "removed": "kept\n"})
	f.remove("key")
	f.remove(".env")
	text, _ := f.diff(repo.Comparison{})
	for _, secret := range []string{token(1)[4:], token(2)[4:], "Kk", "PLAIN"} {
		equal(t, strings.Contains(text, secret), false)
	}
	for _, shown := range []string{"+top\n", " filler\n [line with a secret masked]\n-old\n+new\n", " kept\n-[line with a secret masked]\n"} {
		equal(t, strings.Contains(text, shown), true)
	}
}
