package pack

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestOneStoreFollowsObjectsWhereverGitMovesThem(t *testing.T) {
	f := history(t)
	f.agreeWithGit()
	for _, command := range []string{
		"maintenance run --task=loose-objects",
		"-c repack.useDeltaBaseOffset=false repack -adfq",
		"gc -q --aggressive --prune=now",
		"gc -q --cruft",
		"multi-pack-index write",
	} {
		gittest.Tree{"stray": command}.Write(t, f.dir)
		f.git("hash-object", "-w", "stray")
		f.git(strings.Fields(command)...)
		f.agreeWithGit()
		fixtureAt(t, f.dir).agreeWithGit()
	}
}

func TestAlternatesAreFollowed(t *testing.T) {
	origin := fixtureAt(t, gittest.Repo(t, gittest.Tree{"packed": "1"}))
	origin.git("gc", "-q")
	gittest.Tree{"loose": "2"}.Write(t, origin.dir)
	origin.git("hash-object", "-w", "loose")
	middle, last := t.TempDir(), t.TempDir()
	origin.git("clone", "-qs", ".", middle)
	origin.git("clone", "-qs", middle, last)
	f := fixtureAt(t, last)
	objects := filepath.Join(last, ".git", "objects")
	relative, err := filepath.Rel(objects, filepath.Join(middle, ".git", "objects"))
	check(t, err)
	gittest.Tree{"info/alternates": "# a comment\ngone\n.\n\"" + filepath.ToSlash(relative) + "\"\n"}.Write(t, objects)
	f.agreeWithGit()
}

func TestHasNoticesAPrunedPack(t *testing.T) {
	f := newFixture(t)
	b := f.NewBatch()
	id := f.edit(b)
	check(t, b.Flush())
	check(t, b.Close())
	long := time.Now().Add(-time.Hour)
	check(t, os.Chtimes(f.packs.Path(""), long, long))
	if !f.has(id) {
		t.Fatal("the commit is not found")
	}
	f.git("gc", "-q", "--prune=now")
	if f.has(id) {
		t.Fatal("a pruned commit is still found")
	}
	if _, _, err := f.Read(id); !errors.Is(err, errs.NotFound) {
		t.Fatal(err)
	}
}

func TestDamageIsNeverReadAsContent(t *testing.T) {
	f := newFixture(t)
	f.steps(2)
	check(t, f.Compact(t.Context(), nil))
	for _, path := range append(f.glob("*.pack"), f.glob("*.idx")...) {
		sound := readFile(t, path)
		variants := [][]byte{nil, sound[:len(sound)/2], sound[:len(sound)-1]}
		for at := 0; at < len(sound); at += len(sound) / 150 {
			variants = append(variants, flipped(sound, at))
		}
		refused := 0
		for _, damaged := range variants {
			replaceFile(t, path, damaged)
			s := f.another(t.Context())
			for id, want := range f.written {
				_, got, err := s.Read(id)
				if errors.Is(err, errs.Corrupt) || errors.Is(err, errs.NotFound) && strings.HasSuffix(path, "idx") {
					refused++
				} else if err != nil || !bytes.Equal(got, want) {
					t.Fatalf("%s: object %s: %v", path, id, err)
				}
			}
			check(t, s.Close())
		}
		if replaceFile(t, path, sound); refused < len(variants)/2 {
			t.Fatalf("%s: only %d reads failed", path, refused)
		}
	}
}

func TestStrayAndDamagedFilesHideNothingElse(t *testing.T) {
	f := fixtureAt(t, t.TempDir())
	f.git("init", "-q")
	f.steps(1)
	path := f.glob("*.pack")[0]
	b := f.NewBatch()
	for id := range f.written {
		kind, content, err := f.Read(id)
		check(t, errors.Join(err, b.Add(kind, id, content)))
	}
	check(t, errors.Join(b.Flush(), b.Close(), f.Close()))
	gittest.Tree{"pack-a.idx": "x", "pack-a.pack": "x", "pack-b.pack": "", "pack-c.idx": ""}.Write(t, filepath.Dir(path))
	for _, path := range f.glob("pack-??*.pack") {
		sound := readFile(t, path)
		replaceFile(t, path, flipped(sound, 500))
		f.readAll(f.Store)
		check(t, f.Close())
		replaceFile(t, path, sound)
	}
}

func TestADamagedLargeBlobFailsBeforeItsEnd(t *testing.T) {
	f := fixtureAt(t, t.TempDir())
	f.git("init", "-q")
	gittest.Tree{"a": strings.Repeat("a", 2<<20), "b": strings.Repeat("b", 2<<20)}.Write(t, f.dir)
	a, b := plumbing.NewHash(f.git("hash-object", "-w", "a")), plumbing.NewHash(f.git("hash-object", "-w", "b"))
	path, other := f.objects.Path(looseName(a)), readFile(t, f.objects.Path(looseName(b)))
	for _, damaged := range [][]byte{other, readFile(t, path)[:900], {}} {
		replaceFile(t, path, damaged)
		if _, err := f.blob(a); !errors.Is(err, errs.Corrupt) {
			t.Errorf("%d bytes: %v", len(damaged), err)
		}
	}
	if f.has(a) {
		t.Error("an empty file counts as an object")
	}
}

func TestAMalformedLooseObjectIsDamage(t *testing.T) {
	f := fixtureAt(t, t.TempDir())
	f.git("init", "-q")
	id := Hash(plumbing.BlobObject, []byte("a"))
	for _, text := range []string{"", "blob", "blob 1", "blob -1\x00a", "blob 2\x00a", "blob 1\x00ab", "blob 1\x00b", "ofs-delta 1\x00a", "glob 1\x00a"} {
		deflated, err := f.deflate([]byte(text))
		check(t, errors.Join(err, f.objects.WriteFile(looseName(id), deflated, 0o644)))
		if _, _, err := f.Read(id); !errors.Is(err, errs.Corrupt) {
			t.Errorf("%q: %v", text, err)
		}
		if size, err := f.Storer().EncodedObjectSize(id); size < 0 || err != nil && !errors.Is(err, errs.Corrupt) {
			t.Errorf("%q has the size %d: %v", text, size, err)
		}
	}
}

func TestAStreamOutlivesItsPack(t *testing.T) {
	f := newFixture(t)
	b, want := f.NewBatch(), bytes.Repeat([]byte("large "), 1<<19)
	id := f.add(b, plumbing.BlobObject, want)
	check(t, errors.Join(b.Flush(), b.Close()))
	r, _, err := f.OpenBlob(id)
	check(t, errors.Join(err, f.Close()))
	f.git("gc", "-q", "--prune=now")
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want) {
		t.Fatal(err)
	}
	check(t, r.Close())
}

func TestOffsetsPastFourGigabytesSurviveTheIndex(t *testing.T) {
	want := []record{{ID{9}, 1, 12}, {ID{3}, 2, 1<<31 - 1}, {ID{5}, 3, 1 << 31}, {ID{0}, 4, 1 << 40}}
	var content bytes.Buffer
	check(t, encodeIndex(&content, want, ID{7}))
	x, err := parseIndex(content.Bytes(), 0)
	check(t, err)
	for _, r := range want {
		if offset, _ := x.locate(r.id); offset != r.offset {
			t.Errorf("got %d, want %d", offset, r.offset)
		}
	}
}

func BenchmarkHasMiss(b *testing.B) {
	f := newFixture(b)
	f.steps(maxSmall)
	for b.Loop() {
		f.has(ID{1})
	}
}

func BenchmarkOpenAndReadOne(b *testing.B) {
	f := newFixture(b)
	f.steps(maxSmall)
	for b.Loop() {
		_, err := f.Commit(f.commits[0])
		check(b, errors.Join(err, f.Close()))
	}
}
