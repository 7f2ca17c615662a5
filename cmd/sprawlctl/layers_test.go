package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sprawlctl/sprawl/"

// layers lists the packages from the bottom up. A package imports from lower
// layers, and from the subfolders of its own entry.
func layers() [][]string {
	return [][]string{
		{"errs", "internal/lease", "internal/merge", "internal/park"},
		{"fsguard", "internal/parallel"},
		{"pack", "scan", "internal/ledger"},
		{"stage"},
		{"internal/owner", "internal/watch"},
		{"internal/vault"},
		{"internal/gitstate"},
		{"internal/history"},
		{"internal/store"},
		{"internal/repocopy"},
		{"internal/home"},
		{"internal/engine"},
		{"repo"},
		{"restore", "restore/sealed"},
		{"timeline", "bundle"},
		{"cmd/sprawlctl", "examples"},
		// For tests alone, so that the product can import none of it.
		{"internal/gittest", "internal/faulttest", "internal/watch/watchtest"},
		{"internal/gittest/stores"},
		{"bench", "internal/torture"},
	}
}

func within(pkg, folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }

// layerOf returns the nearest entry at or above pkg and its layer, or -1.
func layerOf(pkg string) (entry string, layer int) {
	for entry = pkg; entry != "."; entry = path.Dir(entry) {
		layer = slices.IndexFunc(layers(), func(l []string) bool { return slices.Contains(l, entry) })
		if layer >= 0 {
			break
		}
	}
	return entry, layer
}

// objection returns why one package may not import another, or "".
func objection(from, to string) string {
	fromEntry, fromLayer := layerOf(from)
	toEntry, toLayer := layerOf(to)
	switch {
	case within(from, "stage") && within(to, "internal"):
		return "stage imports nothing internal"
	case within(to, "cmd") && !within(from, "cmd/sprawlctl"):
		return "that is the command's own"
	case fromEntry == toEntry && within(from, to):
		return "a subfolder does not import its parent"
	case fromEntry != toEntry && toLayer >= fromLayer:
		return "imports point down"
	}
	return ""
}

// sources parses every Go file that is no test, whatever system it is built for.
func sources(t *testing.T) map[string]*ast.File {
	files, top := map[string]*ast.File{}, os.DirFS("../..")
	err := fs.WalkDir(top, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case d.IsDir() && (d.Name() == "testdata" || d.Name() == "node_modules" || name != "." && d.Name()[0] == '.'):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files[name], err = parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.SkipObjectResolution)
		}
		return err
	})
	if err != nil || files["timeline/timeline.go"] == nil {
		t.Fatal("the source was not found: ", err)
	}
	return files
}

func TestImportsPointDown(t *testing.T) {
	for name, file := range sources(t) {
		if _, layer := layerOf(path.Dir(name)); layer < 0 {
			t.Errorf("%s is in no layer", name)
			continue
		}
		for _, spec := range file.Imports {
			to, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if why := objection(path.Dir(name), to); ours && why != "" {
				t.Errorf("%s imports %s, but %s", name, to, why)
			}
		}
	}
}

func TestTheLayersForbidWhatTheyShould(t *testing.T) {
	for _, edge := range [][2]string{
		{"internal/store", "internal/engine/plan"}, {"pack", "scan"}, {"stage/lfs", "internal/parallel"},
		{"internal/engine/new", "internal/engine"}, {"bench", "cmd/sprawlctl/internal/reply"}, {"timeline", "internal/gittest"},
	} {
		if objection(edge[0], edge[1]) == "" {
			t.Errorf("%s may import %s", edge[0], edge[1])
		}
	}
}
