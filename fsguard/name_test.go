package fsguard_test

import (
	"encoding/json"
	"errors"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func spellings(name, short string) []string {
	all := []string{
		name, strings.ToUpper(name), name + ".", name + " . ", name + ":stream", name + " ::$INDEX_ALLOCATION",
		short, strings.ToUpper(short) + ". ", `a\` + name, name + `\a`, `a\` + short + `\b`, name + "\xff",
	}
	for _, r := range "\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u206a\u206b\u206c\u206d\u206e\u206f\ufeff" {
		all = append(all, string(r)+name, name[:2]+string(r)+name[2:], name+string(r))
	}
	return all
}

func TestEveryReservedSpellingIsRefusedInEveryPosition(t *testing.T) {
	root, _ := workspace(t, nil)
	for _, name := range append(spellings(".git", "git~1"), spellings(".sprawling", "sprawl~1")...) {
		is(t, fsguard.CheckName(name, false), errs.Reserved)
		for _, s := range []string{name, name + "/f", "d/" + name, "d/" + name + "/f"} {
			_, err := fsguard.ParseAddress(s)
			is(t, err, errs.Reserved)
			refused(t, everyWrite(root, fsguard.Address(s), stat{}), errs.Reserved)
		}
	}
	tree{}.Check(t, root.Path())
}

func TestGitmodulesMayBeAFileButNotALink(t *testing.T) {
	_, b := workspace(t, nil)
	for _, name := range append(spellings(".gitmodules", "gitmod~4"), "gi7eba~9", "GI7E~123") {
		is(t, b.Symlink(fsguard.Address("d/"+name), "x", stat{}), errs.Reserved)
		if err := fsguard.CheckName(name, false); errors.Is(err, errs.Reserved) {
			t.Error(err)
		}
	}
	ok(t, fsguard.CheckName("gitmod~5", true))
}

func TestNamesThatOnlyResembleReservedOnesPassGitsFsck(t *testing.T) {
	names := []string{".gitx", "git", "x.git", ".git.x", "git~2", "git~10", " .git", ".gi\u200bt", ".git\ufffd", ".sprawl", "~", "é"}
	for _, name := range names {
		ok(t, fsguard.CheckName(name, true))
	}
	files := tree{}
	for _, name := range names {
		files[name] = "x"
	}
	dir := gittest.Repo(t, files)
	equal(t, strings.Count(gittest.Git(t, dir, "ls-files", "-z"), "\x00"), len(names))
}

func TestMalformedAddressesAreRefusedNotCleaned(t *testing.T) {
	root, _ := workspace(t, tree{"a/b": "x"})
	for _, s := range []string{"", "/", "/a", "a/", "a//b", ".", "./a", "..", "../a", "a/../a/b", "a\x00"} {
		_, err := fsguard.ParseAddress(s)
		is(t, err, errs.Invalid)
		results := everyWrite(root, fsguard.Address(s), stat{})
		if s == "" {
			delete(results, "Chmod") // the root has a mode too
		}
		refused(t, results, errs.Invalid)
		_, err = root.Open(fsguard.Address(s))
		is(t, err, errs.Invalid)
	}
}

func TestWindowsRulesApplyOnlyOnWindows(t *testing.T) {
	for _, name := range []string{"con", "NUL.txt", "aux .c", "COM1", "lpt²", "conin$", "a:b", "a?", `a\b`, "a<", "a\t", "a.", "a ", "..."} {
		if err := fsguard.CheckName(name, false); errors.Is(err, errs.Invalid) != (runtime.GOOS == "windows") {
			t.Errorf("%q: %v", name, err)
		}
	}
	for _, name := range []string{"console", "com", "com10", "null.txt"} {
		ok(t, fsguard.CheckName(name, false))
	}
}

func TestOnlyOurOwnNamesAreSkipped(t *testing.T) {
	for want, names := range map[[2]bool][]string{
		{true, false}:  {".git", ".sprawling", ".a.sprawl.part", ".a.sprawl.staging", "..git.part", ".git-init-X.staging"},
		{false, true}:  {".a.part", "..a.part", ".htaccess.staging", ".env.staging", ".sprawl.part"},
		{false, false}: {".GIT", ".part", "..part", "a.part", "a.sprawl.part", ".staging", ".a.parts", ""},
	} {
		for _, name := range names {
			if got := [2]bool{fsguard.Skipped(name), fsguard.Temporary(name)}; got != want {
				t.Errorf("%q: skipped and temporary are %v, want %v", name, got, want)
			}
		}
	}
}

func TestAddressesSplitJoinAndContainByComponent(t *testing.T) {
	a := fsguard.Address("").Join("a").Join("b")
	equal(t, a, "a/b")
	equal(t, a.Base(), "b")
	equal(t, a.Dir(), "a")
	equal(t, a.Dir().Dir().Dir(), "")
	for b, want := range map[fsguard.Address]bool{"a/b": true, "a/b/c": true, "a/bc": false, "a": false, "": false} {
		equal(t, a.Contains(b), want)
		equal(t, fsguard.Address("").Contains(b), true)
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, s := range []string{"a/b", "a/../b", ".GIT./x", `a\git~1`, "\xff/é", "gi7eba~1"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		_ = fsguard.CheckName(s, true) // must not panic
		a, err := fsguard.ParseAddress(s)
		if err != nil {
			if !errors.Is(err, errs.Invalid) {
				is(t, err, errs.Reserved)
			}
			return
		}
		equal(t, string(a), path.Clean(s))
		equal(t, a.Dir().Join(a.Base()), a)
		equal(t, filepath.IsLocal(s), true)
		equal(t, strings.Contains(strings.ToLower("/"+s+"/"), "/.git/"), false)
	})
}

func TestJSONEscapesOnlyStrayBytes(t *testing.T) {
	for a, want := range map[fsguard.Address]string{
		"caf\xe9/é": `"caf\udce9/é"`, "\xed\xb2\x80": `"\udced\udcb2\udc80"`, `\udc80`: `"\\udc80"`, "\ufffd": "\"\ufffd\"",
	} {
		data, err := json.Marshal(a)
		ok(t, err)
		equal(t, string(data), want)
	}
	var a fsguard.Address
	ok(t, json.Unmarshal([]byte(`"\ud83d\udc80\uDC80\/"`), &a))
	equal(t, a, "\U0001f480\x80/")
}

func FuzzAddressSurvivesJSON(f *testing.F) {
	for _, s := range []string{"", "a\xff\xfe", "\U0001f480\x80", "<\"\\\n\x00\u2028>", "\xf0\x9f\x92", `\udc80`} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		// Ledger lines pass through a RawMessage, and reports are indented.
		raw, err := json.Marshal([]fsguard.Address{fsguard.Address(s)})
		ok(t, err)
		data, err := json.MarshalIndent(struct{ Paths json.RawMessage }{raw}, "", " ")
		ok(t, err)
		equal(t, utf8.Valid(data), true)
		var back struct{ Paths []fsguard.Address }
		ok(t, json.Unmarshal(data, &back))
		equal(t, string(back.Paths[0]), s)
	})
}

func FuzzAddressDecodesAsAStringDoes(f *testing.F) {
	for _, s := range []string{`"a"`, `"\ud83d\ude00\t"`, `"\ud800\ud800"`, `"\udc80\\"`, `"\u12"`, `"`, `null`, `[""]`} {
		f.Add([]byte(s))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var direct, a fsguard.Address
		_ = direct.UnmarshalJSON(data) // must not panic
		var s string
		equal(t, json.Unmarshal(data, &a) == nil, json.Unmarshal(data, &s) == nil)
		if !strings.ContainsRune(s, utf8.RuneError) {
			equal(t, string(a), s)
		}
	})
}
