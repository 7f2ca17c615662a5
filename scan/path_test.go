package scan

import (
	"bytes"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

func TestMaskPathHidesEveryShapeInEveryName(t *testing.T) {
	added := Rule{"acme-key", `acme_[0-9a-f]{32}`}
	s, m := newScanner(t, Options{Rules: []Rule{added}}), newMint()
	shapes, err := compile(append(builtinRules(), added))
	if err != nil {
		t.Fatal(err)
	}
	for _, shape := range shapes {
		token := sample(shape, m.draw)
		if strings.Contains(token, "/") {
			continue // no name can hold it
		}
		for _, template := range []string{"§", "a/§/b.txt", "logs/out § 2.txt", "§/§,§", "é§ sprawl:allow"} {
			want := fsguard.Address(fill(template, masked))
			if got := s.MaskPath(fsguard.Address(fill(template, token))); got != want || s.MaskPath(got) != got {
				t.Errorf("%s: got %q, want %q", shape.name, got, want)
			}
		}
	}
	glued := "AKIA" + m.draw("ABCDEFGHJKLMNPQR234567", 16) + "github_pat_" + m.draw(base62, 22) + "_" + m.draw(base62, 59)
	if got := s.MaskPath(fsguard.Address(glued)); got != masked+masked {
		t.Errorf("two tokens in a row became %q", got)
	}
}

func TestMaskPathKeepsOrdinaryNamesWithoutAllocating(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	for _, name := range []string{
		"", "a", "src/main.go", "objects/" + m.draw(hexDigits, 64), "dist/chunk-" + m.draw(base62, 40) + ".js",
		"token=" + m.draw(base62, 32), "node_modules/npm_config/keyboard-shortcuts-and-their-tests.ts",
		"ghp_" + m.draw(base62, 18) + "/" + m.draw(base62, 18),
	} {
		path := fsguard.Address(name)
		var got fsguard.Address
		if allocs := testing.AllocsPerRun(10, func() { got = s.MaskPath(path) }); got != path || allocs > 0 {
			t.Errorf("%q became %q, with %v allocations", path, got, allocs)
		}
	}
}

func TestTokenInAPathIsAFindingThatDoesNotShowIt(t *testing.T) {
	s, m := newScanner(t, Options{Allow: []string{"testdata/"}}), newMint()
	token := m.token()
	path, content := fsguard.Address("out/"+token+"/a.txt"), []byte(m.token())
	streamed, err := s.Reader(path, bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	for _, found := range [][]Finding{s.Bytes(path, content), streamed} {
		if len(found) != 2 || found[0].Rule != ruleTokenInPath || found[0].Path != "out/[redacted]/a.txt" || found[1].Path != found[0].Path {
			t.Errorf("got %v", found)
		}
	}
	if hint := errs.HintOf(Refusal(s.Bytes(path, nil))); !strings.Contains(hint, "rename") {
		t.Errorf("the hint is %q", hint)
	}
	if allowed := "testdata/" + path; s.MaskPath(allowed) != allowed || s.Bytes(allowed, content) != nil {
		t.Error("an allowed path was masked or reported")
	}
}
