package bundle

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestRoundTripKeepsFilesModesAndRefs(t *testing.T) {
	unixOnly(t)
	dir := gittest.Repo(t, tree{"a.txt": "a\n", "gone.txt": "g\n", "bin/run": "#!/bin/sh\n", "link": "-> a.txt", "edited": "1\n"})
	git(t, dir, "tag", "-am", "release", "v1")
	git(t, dir, "tag", "blob", "HEAD:a.txt")
	git(t, dir, "branch", "side/x")
	git(t, dir, "gc", "-q")
	git(t, dir, "commit", "-q", "--allow-empty", "-m", "loose")
	git(t, dir, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/heads/side/x")
	git(t, dir, "update-ref", "refs/bisect/bad", "HEAD")
	files := tree{
		"edited": "2\n", "empty/deep/": "", "zero": "", "private/key": "k", "locked/file": "l", "tab\t\"<é>\n": "odd",
		"out": "-> /nowhere/else", "sub/.sprawling/state": "nested", "sub/.sprawling/l": "-> state",
		"large": strings.Repeat("0123456789", 300_000), "HEAD": "ref: refs/heads/main\n", "objects/": "", "refs/": "",
	}
	if runtime.GOOS == "linux" {
		files["not\xffutf8"], files["stray"] = "bytes", "-> not\xffutf8"
	}
	for i := range 70 { // enough for one sync of the filesystem
		files[fmt.Sprint("many/", i)] = fmt.Sprint(i)
	}
	files.Write(t, dir)
	must(t, os.Remove(filepath.Join(dir, "gone.txt")))
	for path, mode := range map[string]fs.FileMode{"bin/run": 0o755, "private": 0o700, "private/key": 0o400, "zero": 0o666, "locked": 0o555} {
		must(t, os.Chmod(filepath.Join(dir, path), mode))
	}
	git(t, dir, "config", "sprawl.maxFileSize", "1m")
	checkpoint(t, dir)

	path := os.Getenv("PATH")
	t.Setenv("PATH", "")
	bundle, _ := export(t, dir, ExportOptions{})
	dest := restore(t, bundle)
	t.Setenv("PATH", path)
	t.Cleanup(func() {
		must(t, os.Chmod(filepath.Join(dir, "locked"), 0o755))
		must(t, os.Chmod(filepath.Join(dest, "locked"), 0o755))
	})

	// Unlike git status, this believes the stat data in the index.
	same(t, "stale entries", "bin/run\nedited\ngone.txt", git(t, dest, "diff-files", "--name-only"))
	sameRepository(t, dir, dest)
	same(t, "a private folder's copy", fs.ModeDir|0o700, modes(t, bundle)["/city/private"])
}

func TestRoundTripOfOtherCheckouts(t *testing.T) {
	origin := gittest.Repo(t, tree{"a.txt": "one\ntwo\n", "in/b.txt": "b\n", "out/deep/c.txt": "c\n"})
	git(t, origin, "commit", "-q", "--allow-empty", "-m", "second")
	url := "file:///" + strings.TrimPrefix(filepath.ToSlash(origin), "/")
	for name, steps := range map[string][][]string{
		"shallow":      {{"clone", "-q", "--depth=1", url, "."}},
		"borrowing":    {{"clone", "-q", "--shared", origin, "."}},
		"detached":     {{"clone", "-q", url, "."}, {"checkout", "-q", "HEAD~"}},
		"sparse":       {{"clone", "-q", url, "."}, {"sparse-checkout", "set", "--cone", "in"}},
		"sparse index": {{"clone", "-q", url, "."}, {"sparse-checkout", "set", "--cone", "--sparse-index", "in"}},
		"CRLF":         {{"clone", "-q", "-c", "core.autocrlf=yes", "-c", "core.eol=CRLF", url, "."}},
		"no modes":     {{"clone", "-q", url, "."}, {"config", "core.filemode", "off"}, {"update-index", "--chmod=+x", "a.txt"}, {"commit", "-qm", "x"}},
		"unborn":       {{"init", "-q", "-b", "trunk"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			for _, step := range steps {
				git(t, dir, step...)
			}
			roundTrip(t, dir)
			before := checkpoint(t, dir)
			same(t, "the tree of the next checkpoint", before.Tree, checkpoint(t, roundTrip(t, dir)).Tree)
		})
	}
}

func TestLinkedWorktreeBecomesARepositoryOfItsOwn(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "linked")
	git(t, small(t), "worktree", "add", "-q", "-b", "side", dir)
	before := checkpoint(t, dir)
	dest := roundTrip(t, dir)
	tree{"more": "m"}.Write(t, dest)
	same(t, "the previous checkpoint", before.ID, checkpoint(t, dest).Previous)
}

func TestNewestStashTravelsAndOlderOnesAreCounted(t *testing.T) {
	dir := small(t)
	for _, content := range []string{"older\n", "newest\n"} {
		tree{"a.txt": content}.Write(t, dir)
		git(t, dir, "stash", "-q")
	}
	bundle, m := export(t, dir, ExportOptions{})
	same(t, "older stashes", 1, m.OlderStashes)
	dest := restore(t, bundle)
	gittest.Fsck(t, dest)
	git(t, dest, "stash", "pop", "-q")
	same(t, "a.txt", "newest\n", gittest.Read(t, dest)["a.txt"])
}

func TestPlainFolderStaysPlain(t *testing.T) {
	dir, files := t.TempDir(), tree{"a": "1", "b/c": "2", "d/": ""}
	files.Write(t, dir)
	bundle, m := export(t, dir, ExportOptions{})
	same(t, "counts", Counts{Head: strings.Repeat("0", 64), Files: 2}, m.Counts)
	same(t, "the bundle", []string{"MANIFEST.json", "cas", "city", "ledger"}, names(t, bundle))
	dest := restore(t, bundle)
	files.Check(t, dest)
	same(t, "the source", []string{"a", "b", "d"}, names(t, dir))
	same(t, "the destination", []string{"a", "b", "d"}, names(t, dest))
}

func TestSetuidDoesNotArrive(t *testing.T) {
	unixOnly(t)
	dir := t.TempDir()
	tree{"tool": "x"}.Write(t, dir)
	must(t, os.Chmod(filepath.Join(dir, "tool"), fs.ModeSetuid|0o755))
	bundle, _ := export(t, dir, ExportOptions{})
	reseal(t, bundle, func(m *Manifest) { m.Contents[0].Perm |= 0o6000 })
	same(t, "mode", 0o755, modes(t, restore(t, bundle))["/tool"])
}

func BenchmarkRoundTrip(b *testing.B) {
	files := tree{}
	for i := range 2000 {
		files[fmt.Sprintf("d%d/f%d", i%50, i)] = strings.Repeat(fmt.Sprintln("line", i), 500)
	}
	dir := gittest.Repo(b, files)
	for b.Loop() {
		bundle, _ := export(b, dir, ExportOptions{})
		restore(b, bundle)
	}
}
