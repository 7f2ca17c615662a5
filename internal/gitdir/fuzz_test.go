package gitdir

import (
	"crypto/sha1"
	"slices"
	"strings"
	"testing"

	"github.com/git-pkgs/gitignore"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

func FuzzConfigIsTheSameWithABOMAndCRLF(f *testing.F) {
	f.Add("[a \"b\\\"\"]\nk = \" v\\n\" \\\n w ; c\nbare\n")
	f.Fuzz(func(t *testing.T, text string) {
		plain, err := parseConfig([]byte(text))
		if strings.Contains(text, "\r") || strings.HasPrefix(text, byteOrderMark) {
			return
		}
		saved, savedErr := parseConfig([]byte(byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n")))
		if (err == nil) != (savedErr == nil) || !slices.Equal(plain, saved) {
			t.Fatalf("%v, %v became %v, %v", plain, err, saved, savedErr)
		}
	})
}

func FuzzThePrefilterRejectsNoMatch(f *testing.F) {
	f.Add("a/**/[!/x]?\\*.c", "a/b/cd*.c")
	f.Add("**/a/**", "a/b")
	f.Fuzz(func(t *testing.T, glob, path string) {
		new(Ignore).Push("", []byte(glob)).Match(path, true)
		respelled, _, ok := splitGlob(glob)
		if !ok || slices.Contains(strings.Split(path, "/"), "") || strings.ContainsAny(glob+path, "\n\x00") {
			return
		}
		m := gitignore.New("")
		m.AddPatterns([]byte("!/"+respelled+"/"), "")
		p := compileGlob(glob, false)
		if got := p.mayMatch(path) && p.match(path, "", false); got != m.MatchDetail(path+"/").Matched {
			t.Fatalf("%q on %q: %t with the prefilter only", glob, path, got)
		}
	})
}

func FuzzInfoAttributesOutrankAnyFile(f *testing.F) {
	f.Add("[attr]m m text\n\"a\\040b\" m -x !y z=1\n* binary", "a b")
	f.Fuzz(func(t *testing.T, content, name string) {
		a := newAttributes([]byte("* filter=top"), true).Push("", []byte(content))
		if got := a.Of(name + "x"); got.Filter != "top" {
			t.Fatalf("got %+v", got)
		}
	})
}

func FuzzLooseRefsAreValidOrRefused(f *testing.F) {
	f.Add("ref: refs/heads/main\r\n")
	f.Add(strings.Repeat("ab", 20) + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		ref, ok := parseLoose("HEAD", text)
		if ok && (ref.ID.IsZero() != strings.HasPrefix(ref.Target, "refs/") || strings.Contains(ref.Target, "..")) {
			t.Fatalf("accepted %+v", ref)
		}
	})
}

func FuzzSearchingPackedRefsFindsWhatListingDoes(f *testing.F) {
	id := strings.Repeat("ab", 20)
	f.Add(id + " refs/b\n^" + id + "\n" + id + " refs/a\n")
	f.Add(packedHeader + " sorted \n" + id + " refs/a\n^" + id + "\n^\n")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parsePacked([]byte(text))
		if err != nil {
			return
		}
		_, _ = p.find("refs/m")
		all, err := p.all()
		if err != nil || !slices.IsSortedFunc(all, func(a, b packedRef) int { return strings.Compare(a.Name, b.Name) }) {
			return
		}
		for _, record := range all {
			if ref, err := p.find(record.Name); err != nil || ref.Name != record.Name {
				t.Fatalf("%q was not found: %v", record.Name, err)
			}
		}
	})
}

func FuzzIndexCachesNameOnlyIdsThatTheyHold(f *testing.F) {
	id := strings.Repeat("i", sha1.Size)
	f.Add([]byte("\x002 1\n" + id + "d\x00-1 0\n"))
	f.Add([]byte("a\x00100644\x000\x00100755\x00" + id + id))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, id := range append(cachedTrees(body), undoneBlobs(body)...) {
			same(t, "held", strings.Contains(string(body), string(id[:])), true)
		}
	})
}

func FuzzAnIndexSurvivesRewriting(f *testing.F) {
	for _, version := range []uint32{2, 4} {
		x := Index{version: version, Entries: []IndexEntry{
			{Path: "a/b", Mode: filemode.Regular, AssumeValid: true}, {Path: "a/c", Mode: filemode.Symlink, IntentToAdd: true},
		}}
		data := must(x.Encode()).Data
		content, sum := data[:len(data)-sha1.Size], string(data[len(data)-sha1.Size:])
		f.Add(content, []byte(nil))
		f.Add([]byte(string(content)+"link\x00\x00\x00\x14"+sum), data)
	}
	f.Fuzz(func(t *testing.T, content, shared []byte) {
		raw := RawIndex{Data: slices.Concat(content, make([]byte, sha1.Size)), Shared: shared}
		x, err := raw.Decode()
		if err != nil {
			return
		}
		same(t, "without caches", must(must(raw.WithoutCaches()).Decode()).Digest(), x.Digest())
		if x.Rewritable() == nil {
			same(t, "rewritten", must(must(x.Encode()).Decode()).Digest(), x.Digest())
		}
	})
}

func FuzzABitmapStaysWithinItsBytes(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x41\x00\x00\x00\x02" + "\x00\x00\x00\x02\x00\x00\x00\x03" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		bits, again := make([]bool, 200), make([]bool, 200)
		rest, ok := readBitmap(data, bits)
		if !ok {
			return
		}
		if rest, ok := readBitmap(data[:len(data)-len(rest)], again); !ok || len(rest) > 0 || !slices.Equal(bits, again) {
			t.Fatal("what follows a bitmap changed it")
		}
	})
}

func FuzzANumberWithAUnitNeverWraps(f *testing.F) {
	f.Add("64")
	f.Add(" -0x7fffffffffffffff")
	f.Fuzz(func(t *testing.T, text string) {
		plain, _ := parseInt(text)
		if n, ok := parseInt(text + "G"); ok && (n>>30 != plain || n&(1<<30-1) != 0) {
			t.Fatalf("%d times 2^30 is %d", plain, n)
		}
	})
}
