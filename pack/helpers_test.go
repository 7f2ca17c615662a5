package pack

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a real repository, a store on it, and a line of commits that
// each edit one of a few files.
type fixture struct {
	testing.TB
	*Store
	dir     string
	files   [3][]byte
	commits []ID
	written map[ID][]byte
}

func newFixture(t testing.TB) *fixture { return fixtureAt(t, gittest.Repo(t, nil)) }

func fixtureAt(t testing.TB, dir string) *fixture {
	f := &fixture{TB: t, dir: dir, written: map[ID][]byte{}}
	f.Store = f.another(t.Context())
	return f
}

// another opens the repository as a second process would.
func (f *fixture) another(ctx context.Context) *Store {
	git := fsguard.OpenStore(ctx, filepath.Join(f.dir, ".git"))
	s := Open(git.Sub("objects"), git.Sub("sprawling"))
	f.Cleanup(func() { check(f, s.Close()) })
	return s
}

func (f *fixture) git(args ...string) string {
	f.Helper()
	return gittest.Git(f, f.dir, args...)
}

func (f *fixture) id(revision string) ID { return plumbing.NewHash(f.git("rev-parse", revision)) }

func (f *fixture) glob(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(f.dir, ".git", "objects", "pack", pattern))
	check(f, err)
	return paths
}

func (f *fixture) add(b *Batch, kind plumbing.ObjectType, content []byte) ID {
	id := Hash(kind, content)
	if f.written[id] == nil {
		check(f, b.Add(kind, id, content))
		f.written[id] = content
	}
	return id
}

func (f *fixture) tree(b *Batch, entries ...Entry) ID {
	content, err := EncodeTree(entries)
	check(f, err)
	return f.add(b, plumbing.TreeObject, content)
}

// edit adds the next commit to b. It has no parent, like a checkpoint.
func (f *fixture) edit(b *Batch) ID {
	n := len(f.commits)
	var entries []Entry
	for i := range f.files {
		if f.files[i] == nil {
			f.files[i] = noise(i, 4000)
		}
		if n%len(f.files) == i {
			f.files[i] = fmt.Appendf(bytes.Clone(f.files[i]), "edit %d\n", n)
		}
		entries = append(entries, Entry{fmt.Sprint("file", i), filemode.Regular, f.add(b, plumbing.BlobObject, f.files[i])})
	}
	who := Signature{"Agent", "agent@example.com", time.Unix(int64(n), 0)}
	c := Commit{Tree: f.tree(b, Entry{"src", filemode.Dir, f.tree(b, entries...)}), Author: who, Committer: who, Message: "step\n"}
	f.commits = append(f.commits, f.add(b, plumbing.CommitObject, c.Encode()))
	return f.commits[n]
}

func (f *fixture) pinPath(id ID) string {
	return filepath.Join(f.dir, ".git", "refs", "tags", "pin-"+id.String())
}

func (f *fixture) pin(id ID) {
	temp := filepath.Join(f.dir, ".git", "pin")
	check(f, os.WriteFile(temp, []byte(id.String()+"\n"), 0o644))
	check(f, os.Rename(temp, f.pinPath(id)))
}

// steps makes n pinned commits, each in a pack of its own.
func (f *fixture) steps(n int) {
	f.Helper()
	for range n {
		b := f.NewBatch()
		id := f.edit(b)
		check(f, b.Flush())
		f.pin(id)
		check(f, b.Close())
	}
}

// readAll fails unless s gives back every object written.
func (f *fixture) readAll(s *Store) {
	f.Helper()
	for id, want := range f.written {
		_, got, err := s.Read(id)
		check(f, err)
		if !bytes.Equal(got, want) {
			f.Fatalf("object %s came back different", id)
		}
	}
}

// agreeWithGit compares every object that git has with what the store says.
func (f *fixture) agreeWithGit() {
	f.Helper()
	out := f.git("cat-file", "--batch-all-objects", "--batch") + "\n"
	if out == "\n" {
		f.Fatal("git has no objects")
	}
	for out != "" {
		header, rest, _ := strings.Cut(out, "\n")
		var name, wantKind string
		var wantSize int64
		_, err := fmt.Sscan(header, &name, &wantKind, &wantSize)
		check(f, err)
		id, want := plumbing.NewHash(name), rest[:wantSize]
		out = rest[wantSize+1:]

		kind, content, err := f.Read(id)
		check(f, err)
		size, err := f.Size(id)
		check(f, err)
		if kind.String() != wantKind || string(content) != want || size != wantSize || !f.has(id) {
			f.Fatalf("got a %s of %d bytes for %s", kind, size, header)
		}
		clear(content) // the caller owns it
		if kind == plumbing.BlobObject {
			if content, err := f.blob(id); err != nil || string(content) != want {
				f.Fatalf("streaming %s: %v", header, err)
			}
		}
	}
}

func (f *fixture) has(id ID) bool {
	f.Helper()
	lacking, err := f.Lacking([]ID{id})
	check(f, err)
	found, err := f.Has(id)
	check(f, err)
	if found == lacking[id] {
		f.Fatalf("Has and Lacking disagree about %s", id)
	}
	return found
}

func (f *fixture) blob(id ID) ([]byte, error) {
	r, _, err := f.OpenBlob(id)
	if err != nil {
		return nil, err
	}
	defer func() { check(f, r.Close()) }()
	return io.ReadAll(r)
}

// indexesMatchGit has git index each pack anew.
func (f *fixture) indexesMatchGit() {
	f.Helper()
	for _, path := range f.glob("*.pack") {
		theirs := filepath.Join(f.TempDir(), "git.idx")
		sum := f.git("index-pack", "-o", theirs, path)
		if filepath.Base(path) != "pack-"+sum+".pack" {
			f.Fatalf("%s has the checksum %s", path, sum)
		}
		if !bytes.Equal(readFile(f, theirs), readFile(f, strings.TrimSuffix(path, "pack")+"idx")) {
			f.Fatalf("the index of %s differs from git's", path)
		}
	}
}

// history returns a repository made by git, all loose: versions of a file, a
// large one, a link, a gitlink, a merge and tags.
func history(t testing.TB) *fixture {
	f := fixtureAt(t, gittest.Repo(t, gittest.Tree{
		"large": strings.Repeat(string(noise(9, 5000)), 300), "empty": "", "link": "-> empty", "a/b/c": "deep",
	}))
	text := string(noise(7, 3000))
	for i := range 6 {
		text += fmt.Sprintln("line", i)
		gittest.Tree{"a/text": text}.Write(t, f.dir)
		f.git("add", "a")
		f.git("commit", "-qm", fmt.Sprint("edit ", i))
	}
	f.git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",sub")
	f.git("update-ref", "HEAD", f.git("commit-tree", "-m", "merge", "-p", "HEAD", "-p", "HEAD~3", f.git("write-tree")))
	f.git("tag", "-am", "release", "v1", "HEAD~1")
	f.git("tag", "-am", "a tree", "tree", "HEAD~2:a")
	f.git("tag", "blob", "HEAD:large")
	return f
}

func (f *fixture) tips() (ids []ID) {
	for name := range strings.FieldsSeq(f.git("for-each-ref", "--format=%(objectname)")) {
		ids = append(ids, plumbing.NewHash(name))
	}
	return ids
}

// noise does not compress.
func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

// replaceFile never changes a file that may be mapped.
func replaceFile(t testing.TB, path string, data []byte) {
	t.Helper()
	check(t, os.Remove(path))
	check(t, os.WriteFile(path, data, 0o644))
}

func flipped(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 0x10
	return data
}
