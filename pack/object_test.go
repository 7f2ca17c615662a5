package pack

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestTreesEncodeAsGitDoes(t *testing.T) {
	f := fixtureAt(t, gittest.Repo(t, gittest.Tree{"a.c": "1", "a/x": "2", "a0": "3", "a-": "-> a0", "é": "", "b c": "4"}))
	want := f.id("HEAD^{tree}")
	entries, err := f.Tree(want)
	check(t, err)
	slices.Reverse(entries)
	content, err := EncodeTree(entries)
	check(t, err)
	if got := Hash(plumbing.TreeObject, content); got != want || len(entries) != 6 {
		t.Fatalf("%v encode to %s, want %s", entries, got, want)
	}
	for _, id := range []ID{{}, Hash(plumbing.TreeObject, nil)} {
		if entries, err := f.Tree(id); entries != nil || err != nil {
			t.Fatalf("tree %s: %v, %v", id, entries, err)
		}
	}
	if _, err := f.Tree(f.id("HEAD")); !errors.Is(err, errs.Invalid) {
		t.Fatalf("a commit read as a tree: %v", err)
	}
}

func TestTreeNamesAreRefusedExactlyWhenGitRefusesThem(t *testing.T) {
	for _, name := range []string{
		".", "..", ".git", ".GIT", "git~1", ".git. ", ".git:x", `a\.git`, ".g\u200cit", ".gitmodules", "gitmod~1", "a/b",
		".sprawling", ".SPRAWLING.", "sprawl~1", `.sprawling\.git`, ".gitx", "aux.c", "a\nb", "\xff",
	} {
		dir := t.TempDir()
		f := fixtureAt(t, dir)
		f.git("init", "-q")
		b := f.NewBatch()
		blob := f.add(b, plumbing.BlobObject, []byte("target"))
		f.add(b, plumbing.TreeObject, append([]byte("120000 "+name+"\x00"), blob[:]...))
		check(t, b.Flush())
		check(t, b.Close())
		_, theirs := gittest.Try(t, dir, "fsck", "--strict")
		if _, ours := EncodeTree([]Entry{{name, filemode.Symlink, blob}}); (ours == nil) != (theirs == nil) {
			t.Errorf("%q: we say %v, git says %v", name, ours, theirs)
		}
	}
}

func TestEncodeTreeRefusesBrokenEntries(t *testing.T) {
	id := ID{1}
	for name, entries := range map[string][]Entry{
		"twice":           {{"a", filemode.Regular, id}, {"a", filemode.Symlink, id}},
		"file and folder": {{"a", filemode.Regular, id}, {"a.c", filemode.Regular, id}, {"a", filemode.Dir, id}},
		"no id":           {{"a", filemode.Regular, ID{}}},
		"no mode":         {{"a", 0, id}},
		"no name":         {{"", filemode.Regular, id}},
	} {
		if _, err := EncodeTree(entries); !errors.Is(err, errs.Invalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnySignatureGivesASoundCommit(t *testing.T) {
	f := newFixture(t)
	b := f.NewBatch()
	tree := f.tree(b, Entry{"a", filemode.Regular, f.add(b, plumbing.BlobObject, []byte("a"))})
	for _, text := range []string{"", " ", "<>", "a\nparent b", "a <b> 1 +0000", "\x00", "\xff"} {
		for _, when := range []time.Time{{}, time.Unix(1, 0).In(time.FixedZone("", 400*3600))} {
			who := Signature{text, text, when}
			f.pin(f.add(b, plumbing.CommitObject, Commit{Tree: tree, Author: who, Committer: who, Message: text}.Encode()))
		}
	}
	who := Signature{"An Agent", "agent@example.com", time.Unix(1700000000, 0).In(time.FixedZone("", -(3*3600 + 1800)))}
	want := Commit{Tree: tree, Parents: []ID{f.edit(b), f.edit(b)}, Author: who, Committer: who, Message: "one\n\nparent two\n"}
	id := f.add(b, plumbing.CommitObject, want.Encode())
	check(t, b.Flush())
	check(t, b.Close())
	got, err := f.Commit(id)
	check(t, err)
	if diff := cmp.Diff(want, got); diff != "" || string(got.Encode()) != string(want.Encode()) {
		t.Fatalf("got %s\n%s", got.Encode(), diff)
	}
	if shown := f.git("show", "-s", "--format=%an|%ai", id.String()); shown != "An Agent|2023-11-14 18:43:20 -0330" {
		t.Fatal(shown)
	}
}

func TestHashBlobMatchesGitAndNoticesAWrongSize(t *testing.T) {
	f := newFixture(t)
	check(t, os.WriteFile(filepath.Join(f.dir, "a"), []byte("hello"), 0o644))
	want, err := ParseID(f.git("hash-object", "a"))
	check(t, err)
	if got, err := HashBlob(5, strings.NewReader("hello")); got != want || err != nil {
		t.Fatalf("got %s, %v", got, err)
	}
	for _, size := range []int64{4, 6} {
		if _, err := HashBlob(size, strings.NewReader("hello")); !errors.Is(err, errs.Conflict) {
			t.Errorf("size %d: %v", size, err)
		}
	}
	for _, text := range []string{"", "abcd", strings.Repeat("g", 40), strings.Repeat("a", 64)} {
		if _, err := ParseID(text); !errors.Is(err, errs.Invalid) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
