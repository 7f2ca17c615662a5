package pack

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

type encodable interface {
	Encode(plumbing.EncodedObject) error
}

type rawBlob []byte

func (b rawBlob) Encode(o plumbing.EncodedObject) error {
	o.SetType(plumbing.BlobObject)
	w, err := o.Writer()
	if err != nil {
		return err
	}
	_, err = w.Write(b)
	return errors.Join(err, w.Close())
}

func set(t *testing.T, s storer.EncodedObjectStorer, e encodable) (ID, error) {
	t.Helper()
	o := s.NewEncodedObject()
	check(t, e.Encode(o))
	return s.SetEncodedObject(o)
}

// listing reads every object of a type, and lists them as git cat-file does.
func listing(t *testing.T, s storer.EncodedObjectStorer, kind plumbing.ObjectType) string {
	t.Helper()
	objects, err := s.IterEncodedObjects(kind)
	check(t, err)
	var lines []string
	check(t, objects.ForEach(func(o plumbing.EncodedObject) error {
		r, err := o.Reader()
		check(t, err)
		content, err := io.ReadAll(r)
		check(t, errors.Join(err, r.Close(), s.HasEncodedObject(o.Hash())))
		size, err := s.EncodedObjectSize(o.Hash())
		lines = append(lines, fmt.Sprint(plumbing.ComputeHash(o.Type(), content), " ", o.Type(), " ", size))
		return err
	}))
	return strings.Join(lines, "\n")
}

func (f *fixture) gitListing(kind plumbing.ObjectType) string {
	lines := strings.Split(f.git("cat-file", "--batch-all-objects", "--batch-check"), "\n")
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool {
		return kind != plumbing.AnyObject && !strings.Contains(line, kind.String())
	}), "\n")
}

func TestGitAcceptsWhatGoGitStoresInABatch(t *testing.T) {
	f := fixtureAt(t, t.TempDir())
	f.git("init", "-q")
	b := f.NewBatch()
	put := func(e encodable) ID {
		id, err := set(t, b, e)
		check(t, err)
		return id
	}
	// The large one lies partly in the temporary file and partly in memory.
	var tree gitobject.Tree
	for i, content := range []rawBlob{nil, rawBlob("text"), noise(1, draftBudget+1<<20), rawBlob("text")} {
		tree.Entries = append(tree.Entries, gitobject.TreeEntry{Name: fmt.Sprint(i), Mode: filemode.Regular, Hash: put(content)})
	}
	who := gitobject.Signature{Name: "Agent", Email: "agent@example.com", When: time.Unix(1, 0)}
	commit := put(&gitobject.Commit{TreeHash: put(&tree), Author: who, Committer: who, Message: "step\n"})
	tag := put(&gitobject.Tag{Name: "v1", Tagger: who, Message: "v1\n", TargetType: plumbing.CommitObject, Target: commit})

	before, blobs := listing(t, b, plumbing.AnyObject), listing(t, b, plumbing.BlobObject)
	early, err := gitobject.GetBlob(b, tree.Entries[1].Hash)
	check(t, errors.Join(err, b.Flush()))
	f.pin(tag)
	check(t, b.Close())

	f.git("fsck", "--strict", "--full")
	f.indexesMatchGit()
	want := f.gitListing(plumbing.AnyObject)
	if before != want || listing(t, b, plumbing.AnyObject) != want || blobs != f.gitListing(plumbing.BlobObject) || len(f.glob("*.pack")) != 1 {
		t.Fatalf("the batch held\n%s\nand git has\n%s", before, want)
	}
	if text, err := gitobject.NewFile("", filemode.Regular, early).Contents(); text != "text" {
		t.Fatalf("an object from before the flush reads %q: %v", text, err)
	}
}

func TestABatchRefusesWhatGitWould(t *testing.T) {
	b := newFixture(t).NewBatch()
	tree := &gitobject.Tree{Entries: []gitobject.TreeEntry{{Name: ".git", Mode: filemode.Dir, Hash: ID{1}}}}
	if _, err := set(t, b, tree); !errors.Is(err, errs.Invalid) {
		t.Errorf("a tree with .git: %v", err)
	}
	if _, err := b.SetEncodedObject(b.NewEncodedObject()); !errors.Is(err, errs.Invalid) || b.Count() != 0 {
		t.Errorf("an object of no type: %v", err)
	}
	id, err := set(t, b, rawBlob("discarded"))
	check(t, errors.Join(err, b.Close()))
	if b.HasEncodedObject(id) == nil {
		t.Error("a discarded object is still there")
	}
}

func TestGoGitReadsAStoreAsGitDoes(t *testing.T) {
	f := history(t)
	s := f.Storer()
	for _, command := range []string{"status", "-c repack.useDeltaBaseOffset=false repack -afq", "repack -adfq"} {
		f.git(strings.Fields(command)...)
		for _, kind := range []plumbing.ObjectType{plumbing.AnyObject, plumbing.CommitObject, plumbing.BlobObject} {
			if got, want := listing(t, s, kind), f.gitListing(kind); got != want {
				t.Fatalf("after %s: got\n%s\nwant\n%s", command, got, want)
			}
		}
	}
	commit, err := gitobject.GetCommit(s, f.id("HEAD"))
	check(t, err)
	files, err := commit.Files()
	check(t, err)
	var names []string
	check(t, files.ForEach(func(file *gitobject.File) error {
		names = append(names, file.Name)
		text, err := file.Contents()
		if Hash(plumbing.BlobObject, []byte(text)) != f.id("HEAD:"+file.Name) {
			t.Errorf("%s differs", file.Name)
		}
		return err
	}))
	if want := []string{"a/b/c", "a/text", "empty", "large", "link"}; !slices.Equal(names, want) {
		t.Errorf("got the files %q", names)
	}
	for _, id := range []ID{{1}, commit.TreeHash} {
		if _, err := gitobject.GetCommit(s, id); err != plumbing.ErrObjectNotFound { //nolint:errorlint // as go-git compares
			t.Errorf("%s as a commit: %v", id, err)
		}
	}
	if _, err := set(t, s, rawBlob("new")); !errors.Is(err, errs.Unsupported) {
		t.Errorf("a write: %v", err)
	}
}

func TestGoGitStreamsALargeBlob(t *testing.T) {
	const size = 32 << 20
	f := newFixture(t)
	b := f.NewBatch()
	id := f.add(b, plumbing.BlobObject, bytes.Repeat([]byte{7}, size))
	check(t, errors.Join(b.Flush(), b.Close()))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	blob, err := gitobject.GetBlob(f.Storer(), id)
	check(t, err)
	r, err := blob.Reader()
	check(t, err)
	n, err := io.Copy(io.Discard, r)
	check(t, errors.Join(err, r.Close()))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; n != size || allocated > size/8 {
		t.Fatalf("read %d bytes and allocated %d", n, allocated)
	}
}

func TestAStorerListsAlternates(t *testing.T) {
	origin := fixtureAt(t, gittest.Repo(t, gittest.Tree{"a": "1"}))
	f := fixtureAt(t, t.TempDir())
	origin.git("clone", "-qs", ".", f.dir)
	if got := listing(t, f.Storer(), plumbing.AnyObject); got != origin.gitListing(plumbing.AnyObject) {
		t.Fatalf("got %q", got)
	}
}
