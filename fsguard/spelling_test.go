package fsguard

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestComposeLeavesWhatAppleDoes(t *testing.T) {
	for name, want := range map[string]string{
		"cafe\u0301":           "caf\u00e9",
		"\u1112\u1161\u11ab":   "\ud55c",
		"e\u0301\u212be\u0301": "\u00e9\u212b\u00e9", // NFC would make the angstrom sign a letter
		"\uf900":               "\uf900",
		"e\u0301\xff":          "e\u0301\xff",
	} {
		if got := Compose(name); got != want || Fold(got) != Fold(name) {
			t.Errorf("%+q gives %+q, want %+q", name, got, want)
		}
	}
}

func TestPathsAreComparedByIdentity(t *testing.T) {
	top := t.TempDir()
	real, link := filepath.Join(top, "real"), filepath.Join(top, "REAL-link")
	gittest.Tree{"real/": "", "REAL-link": "-> " + real}.Write(t, top)
	if !Same(real, link) || Same(real, top) {
		t.Error("a folder is not told from others by its identity")
	}
	for path, want := range map[string]string{link: ".", filepath.Join(link, "not", "yet"): filepath.Join("not", "yet"), top: "", real + "2": ""} {
		if way, below := Below(real, path); way != want || below != (want != "") {
			t.Errorf("%s: got %q, want %q", path, way, want)
		}
	}
	if upper := filepath.Join(top, "REAL"); os.Symlink(real, upper) == nil && Direct(upper, real) {
		t.Error("a link passed for another spelling")
	}
}
