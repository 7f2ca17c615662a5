package docs_test

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestMain(m *testing.M) { gittest.Main(m) }

// An example is a block of Go statements in the manual.
type example struct {
	Place    string // file:line
	Code     string
	Declared []string
}

func TestGoExamplesDoWhatTheyPromise(t *testing.T) {
	gittest.NeedUnix(t, "a shell script")
	examples := extract(t)
	program := build(t, examples)
	steps := 0
	for _, e := range examples {
		t.Run(e.Place, func(t *testing.T) {
			dir, out := e.run(t, program, "echo new > a")
			switch {
			case strings.Contains(e.Code, ".Step("):
				steps++
				holds(t, dir, "new\n")
				for _, failing := range []string{"exit 1", "echo half > a; exit 1"} {
					dir, _ = e.run(t, program, failing)
					holds(t, dir, "good\n")
				}
			case strings.Contains(e.Code, ".Fork("):
				holds(t, filepath.Join(dir, "../try-b"), "good\n")
			case strings.Contains(e.Code, "scan.New(") && !strings.Contains(out, "acme-key"):
				t.Errorf("the added rule found %s", out)
			}
		})
	}
	if steps == 0 {
		t.Error("no example of a step was run")
	}
}

func extract(t *testing.T) (examples []example) {
	pages, err := filepath.Glob("*.md")
	must(t, err)
	block := regexp.MustCompile("(?ms)^ *```go\\s*\n(.*?)^ *```")
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, at := range block.FindAllSubmatchIndex(text, -1) {
			line := 1 + strings.Count(string(text[:at[2]]), "\n")
			code := string(text[at[2]:at[3]])
			examples = append(examples, example{fmt.Sprintf("%s:%d", filepath.Base(page), line), code, declared(t, code)})
		}
	}
	return examples
}

// declared lists the variables that code leaves to its reader, which the
// compiler would call unused.
func declared(t *testing.T, code string) (names []string) {
	function, err := parser.ParseExpr("func() {\n" + code + "}")
	if err != nil {
		t.Fatalf("%v in\n%s", err, code)
	}
	for _, statement := range function.(*ast.FuncLit).Body.List {
		assignment, ok := statement.(*ast.AssignStmt)
		if !ok || assignment.Tok != token.DEFINE {
			continue
		}
		for _, left := range assignment.Lhs {
			if name := left.(*ast.Ident).Name; name != "_" {
				names = append(names, name)
			}
		}
	}
	return names
}

// build makes one program of all the examples. It lies outside the module, so
// it can import only what a user can.
func build(t *testing.T, examples []example) (program string) {
	program = filepath.Join(t.TempDir(), "examples")
	var source strings.Builder
	must(t, template.Must(template.ParseFiles("testdata/examples.go.tmpl")).Execute(&source, examples))
	must(t, os.WriteFile(program+".go", []byte(source.String()), 0o644))
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, program+".go").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// run runs the example in a new workspace, whose last step wrote "good" to the
// file a, and whose tool is the given script.
func (e example) run(t *testing.T, program, script string) (dir, output string) {
	dir = gittest.Repo(t, gittest.Tree{"a": "first\n"})
	must(t, os.WriteFile(filepath.Join(dir, "codemod"), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	tl, err := timeline.Open(t.Context(), dir, timeline.Options{Run: "agent-1"})
	must(t, err)
	defer tl.Close()
	step, err := tl.Step(t.Context(), timeline.StepOptions{}, func(context.Context) error {
		return os.WriteFile(filepath.Join(dir, "a"), []byte("good\n"), 0o644)
	})
	must(t, err)
	cmd := exec.CommandContext(t.Context(), program, e.Place, step.After)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("with the tool %q: %v\n%s", script, err, out)
	}
	return dir, string(out)
}

func holds(t *testing.T, dir, want string) {
	t.Helper()
	got, err := os.ReadFile(filepath.Join(dir, "a"))
	must(t, err)
	if string(got) != want {
		t.Errorf("the file holds %q, want %q", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
