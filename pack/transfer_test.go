package pack

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func (f *fixture) reachesWhatGitDoes(walk Walk, revisions ...string) Set {
	f.Helper()
	set, err := f.Reachable(f.Context(), walk)
	check(f, err)
	want := strings.Fields(f.git(append([]string{"rev-list", "--objects", "--no-object-names"}, revisions...)...))
	if len(set) != len(want) || slices.ContainsFunc(want, func(id string) bool { return !set.Has(plumbing.NewHash(id)) }) {
		f.Fatalf("got %v, want %v", set, want)
	}
	return set
}

func checkBytes(t *testing.T, data []byte, h History) error {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "history.pack"), data, 0o644))
	return Check(t.Context(), fsguard.OpenStore(t.Context(), dir), "history.pack", h, nil)
}

func (f *fixture) importBytes(data []byte, h History) error {
	_, err := f.Import(f.Context(), bytes.NewReader(data), h, nil)
	return err
}

func TestHistoryTravelsHoweverItIsStored(t *testing.T) {
	f := history(t)
	for _, command := range []string{"count-objects", "-c repack.useDeltaBaseOffset=false repack -adfq", "repack -adfq"} {
		f.git(strings.Fields(command)...)
		f.steps(3)
		check(t, f.Compact(t.Context(), nil))
		// An old commit alone needs deltas whose bases stay behind.
		for revision, tips := range map[string][]ID{"--all": f.tips(), "HEAD~5": {f.id("HEAD~5")}} {
			set := f.reachesWhatGitDoes(Walk{Tips: tips}, revision)
			var data, again bytes.Buffer
			var written, imported int
			check(t, f.WritePack(t.Context(), &data, set, func(done, _ int) { written = done }))
			check(t, f.another(t.Context()).WritePack(t.Context(), &again, set, nil))
			if !bytes.Equal(data.Bytes(), again.Bytes()) {
				t.Fatal("the same objects gave different packs")
			}
			check(t, checkBytes(t, data.Bytes(), History{Tips: tips}))

			there := newFixture(t)
			_, err := there.Import(t.Context(), &data, History{Tips: tips}, func(done, _ int) { imported = done })
			check(t, err)
			for _, id := range tips {
				there.pin(id)
			}
			there.reachesWhatGitDoes(Walk{Tips: tips}, "--all")
			there.indexesMatchGit()
			if _, ours, _ := there.Usage(); ours != 0 || written != len(set) || imported != len(set) {
				t.Fatalf("wrote %d and imported %d of %d; %d packs are ours", written, imported, len(set), ours)
			}
			if revision == "--all" && len(f.glob("*.pack")) > 1 {
				if there.longestChain() == 0 {
					t.Fatal("no delta was copied")
				}
				check(t, checkBytes(t, readFile(t, f.glob("*.pack")[0]), History{}))
				check(t, checkBytes(t, readFile(t, f.glob("*.pack")[1]), History{}))
			}
		}
	}
}

func TestAWalkStopsAtShallowCommitsAndNowhereElse(t *testing.T) {
	f := history(t)
	dir := t.TempDir()
	f.git("clone", "-q", "--no-local", "--no-tags", "--depth=1", ".", dir)
	clone, head := fixtureAt(t, dir), []ID{f.id("HEAD")}
	clone.reachesWhatGitDoes(Walk{Tips: head, Shallow: head}, "HEAD")
	if _, err := clone.Reachable(t.Context(), Walk{Tips: head}); !errors.Is(err, errs.Corrupt) {
		t.Fatal(err)
	}
	if err := checkBytes(t, readFile(t, clone.glob("*.pack")[0]), History{Tips: head}); !errors.Is(err, errs.Corrupt) {
		t.Fatal(err)
	}

	for _, revision := range []string{"HEAD", "HEAD:a/b", "HEAD:a/b/c"} {
		id := f.id(revision)
		path := f.objects.Path(looseName(id))
		check(t, os.Rename(path, path+"x"))
		if _, err := f.Reachable(t.Context(), Walk{Tips: head}); !errors.Is(err, errs.Corrupt) || !strings.Contains(err.Error(), id.String()) {
			t.Errorf("without %s: %v", revision, err)
		}
		if err := f.WritePack(t.Context(), io.Discard, Set{id: plumbing.AnyObject}, nil); !errors.Is(err, errs.NotFound) {
			t.Errorf("writing without %s: %v", revision, err)
		}
		var missing []ID
		set, err := f.Reachable(t.Context(), Walk{Tips: head, Missing: func(id ID, _ plumbing.ObjectType) { missing = append(missing, id) }})
		if err != nil || set.Has(id) || !slices.Equal(missing, []ID{id}) {
			t.Errorf("tolerating %s: %v, %v", revision, missing, err)
		}
		check(t, os.Rename(path+"x", path))
	}
}

func TestWritePackCopiesNoDamage(t *testing.T) {
	f := fixtureAt(t, t.TempDir())
	f.git("init", "-q")
	f.steps(1)
	set := f.reachesWhatGitDoes(Walk{Tips: f.commits}, "--all")
	path := f.glob("*.pack")[0]
	check(t, f.Close())
	replaceFile(t, path, flipped(readFile(t, path), 100))
	if err := f.WritePack(t.Context(), io.Discard, set, nil); !errors.Is(err, errs.Corrupt) {
		t.Fatal(err)
	}
}

func sealed(count int, entries ...[]byte) []byte {
	data := append(packHeader(count), bytes.Join(entries, nil)...)
	checksum := sha1.Sum(data)
	return append(data, checksum[:]...)
}

// samples returns the entries of a blob and of a ref delta on it.
func samples(t testing.TB) (blob, delta []byte) {
	s, base := new(Store), noise(1, 100)
	blob, err := s.encodeBytes(plumbing.BlobObject, base)
	check(t, err)
	instructions := packfile.DiffDelta(base, append(noise(1, 100), "more"...))
	body, err := s.deflate(instructions)
	check(t, err)
	return blob, append(appendDeltaHeader(nil, int64(len(instructions)), 0, Hash(plumbing.BlobObject, base)), body...)
}

func TestADeltaMayComeBeforeItsBase(t *testing.T) {
	f := newFixture(t)
	blob, delta := samples(t)
	check(t, f.importBytes(sealed(2, delta, blob), History{}))
	f.agreeWithGit()
	base, result := Hash(plumbing.BlobObject, noise(1, 100)), Hash(plumbing.BlobObject, append(noise(1, 100), "more"...))
	var data bytes.Buffer
	check(t, f.WritePack(t.Context(), &data, Set{base: plumbing.BlobObject, result: plumbing.BlobObject}, nil))
	if !bytes.Equal(data.Bytes(), sealed(2, delta, blob)) {
		t.Fatal("the entries were not copied")
	}
}

func TestAnUnsoundPackIsRefusedAndLeavesNothing(t *testing.T) {
	f := newFixture(t)
	blob, delta := samples(t)
	alone := func(kind plumbing.ObjectType, content string) []byte {
		entry, err := f.encodeBytes(kind, []byte(content))
		check(t, err)
		return sealed(1, entry)
	}
	file := func(name string) string { return "100644 " + name + "\x00" + strings.Repeat("i", idSize) }
	sound := sealed(2, blob, delta)
	for _, c := range []struct {
		cause string
		data  []byte
	}{
		{"header", nil},
		{"checksum", sound[:len(sound)-idSize]},
		{"checksum", flipped(sound, len(sound)-1)},
		{"checksum", append(bytes.Clone(sound), 0)},
		{"invalid checksum", sealed(1, flipped(blob, len(blob)-1))},
		{"declared size", sealed(1, append([]byte{blob[0] ^ 1}, blob[1:]...))},
		{"malformed", sealed(3, blob, delta)},
		{"after its last", sealed(1, blob, delta)},
		{"twice", sealed(2, blob, blob)},
		{"twice", sealed(3, blob, delta, delta)},
		{"no base", sealed(1, delta)},
		{`".GIT"`, alone(plumbing.TreeObject, file(".GIT"))},
		{`".."`, alone(plumbing.TreeObject, file(".."))},
		{"twice", alone(plumbing.TreeObject, file("a")+file("a"))},
		{"order", alone(plumbing.TreeObject, file("b")+file("a"))},
		{"malformed", alone(plumbing.TreeObject, file("a")[:20])},
		{"no tree", alone(plumbing.CommitObject, "hello")},
		{"no object", alone(plumbing.TagObject, "hello")},
	} {
		for _, err := range []error{f.importBytes(c.data, History{}), checkBytes(t, c.data, History{})} {
			if !errors.Is(err, errs.Corrupt) || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("want %s, got %v", c.cause, err)
			}
		}
	}
	check(t, f.importBytes(sealed(0), History{}))
	if files := f.glob("*"); len(files) != 0 {
		t.Fatal(files)
	}
	gittest.Fsck(t, f.dir)
}
