package gitrules

import (
	"slices"
	"strings"
	"testing"

	"github.com/git-pkgs/gitignore"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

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
		a := NewAttributes([]byte("* filter=top"), true).Push("", []byte(content))
		if got := a.Of(name + "x"); got.Filter != "top" {
			t.Fatalf("got %+v", got)
		}
	})
}
