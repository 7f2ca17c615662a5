package scan

import (
	"bytes"
	"encoding/binary"
	"go/build"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
)

func TestSecretAcrossAChunkEdgeIsFound(t *testing.T) {
	s, token := newScanner(t, Options{}), newMint().token()
	for _, secret := range []string{token, wide(" "+token+" ", binary.LittleEndian)} {
		for before := range 12 {
			content := strings.Repeat("\n", chunkSize-before) + secret + strings.Repeat("\n", chunkSize)
			whole := s.text(content)
			streamed, err := s.Reader("f", strings.NewReader(content))
			if err != nil || len(whole) != 1 || whole[0].Line != chunkSize-before+1 || !slices.Equal(whole, streamed) {
				t.Errorf("%d bytes before the edge: %v and %v, %v", before, whole, streamed, err)
			}
		}
	}
}

func FuzzChunkingNeverChangesFindings(f *testing.F) {
	s, m := newScanner(f, Options{}), newMint()
	for _, seed := range []string{
		m.token() + "\n" + m.token() + " # sprawl:allow\n",
		m.pem("RSA PRIVATE KEY", 3),
		"api_key:\n  '" + m.draw(base62, 200) + "'\nDB_PASSWORD=" + m.draw(base62, 12),
		"amqp://u:" + m.draw(base62, 20) + "@h 123456789:AA" + m.draw(base62, 33),
		wide("\uFEFFtoken = \""+m.draw(base62, 30)+"\"", binary.BigEndian),
		strings.Repeat("eyJ-key=", 40),
		fill("<password>§</password>\nDB_PASS=§ # note", "Summer!Garden42"),
	} {
		f.Add(seed, uint16(7))
	}
	f.Fuzz(func(t *testing.T, text string, cut uint16) {
		// The first chunk ends inside the first copy of text. The second copy
		// lies where that chunk's window ends.
		const size = 4 * marginBehind
		lead := strings.Repeat(" ", size-int(cut)%min(len(text)+1, size))
		content := lead + text + strings.Repeat(" ", max(0, marginAhead-len(text))) + text
		p := s.newPass("f.ini")
		if err := p.stream(strings.NewReader(content), size); err != nil {
			t.Fatal(err)
		}
		if got, want := p.report.finish(), s.Bytes("f.ini", []byte(content)); !slices.Equal(got, want) {
			t.Errorf("in chunks %v, whole %v", got, want)
		}
	})
}

func FuzzFindingsLieInsideTheInput(f *testing.F) {
	s, m := newScanner(f, Options{}), newMint()
	for _, seed := range []string{m.token(), m.pem("PRIVATE KEY", 1), "--password='a b' X_TOKEN=$y x://u:p@h", `f("key", "` + m.draw(base62, 20)} {
		f.Add(seed)
		f.Add(wide(seed, binary.BigEndian))
	}
	f.Fuzz(func(t *testing.T, text string) {
		lines := s.Lines(".npmrc", []byte(text))
		for _, found := range s.Bytes(".npmrc", []byte(text)) {
			if found.Start < 0 || found.Length <= 0 || found.end() > int64(len(text)) || !slices.Contains(lines, found.Line) {
				t.Errorf("%v in %d bytes with lines %v", found, len(text), lines)
			}
		}
		if args := strings.Fields(text); len(s.MaskArgs(append(args, text))) != len(args)+1 {
			t.Error("arguments were lost")
		}
	})
}

// Were any matcher to read to the end of such a run from each of its keywords,
// this would not finish.
func TestRunsOfKeywordsDoNotHideWhatFollows(t *testing.T) {
	s, token := newScanner(t, Options{}), newMint().token()
	for _, unit := range []string{"eyJ-", "sk-proj-", "key=", "token", "://a:", "secret='", "-----BEGIN PRIVATE KEY-----", "Private-Lines: "} {
		found := s.text(strings.Repeat(unit, 1<<20/len(unit)) + "\n" + token)
		if len(found) == 0 || found[len(found)-1].Rule != "github-token" {
			t.Errorf("after %q: %v", unit, found)
		}
	}
}

func TestReaderHoldsLittleOfALargeFile(t *testing.T) {
	s, block := newScanner(t, Options{}), bytes.Repeat([]byte("one long line "), 1<<16)
	var parts []io.Reader
	for range 64 {
		parts = append(parts, bytes.NewReader(block))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := s.Reader("f", io.MultiReader(parts...))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 12<<20 {
		t.Errorf("allocated %d bytes, err = %v", used, err)
	}
}

// flagged scans the files under root and returns the findings by path.
func flagged(t *testing.T, root string) map[string][]Finding {
	s, tree, found := newScanner(t, Options{}), os.DirFS(root), map[string][]Finding{}
	err := fs.WalkDir(tree, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		if f := s.Bytes(fsguard.Address(path), content); len(f) > 0 {
			found[path] = f
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestGoSourceHasItsKeysFoundAndLittleElse(t *testing.T) {
	if testing.Short() {
		t.Skip("reads all of Go's source")
	}
	found := flagged(t, filepath.Join(build.Default.GOROOT, "src"))
	for _, path := range []string{"crypto/tls/example_test.go", "crypto/tls/testdata/example-key.pem", "crypto/x509/platform_root_key.pem"} {
		if len(found[path]) == 0 || found[path][0].Rule != rulePrivateKey {
			t.Errorf("%s: %v", path, found[path])
		}
	}
	if len(found) > 10 {
		t.Errorf("%d files are flagged: %v", len(found), found)
	}
}

func TestOwnSourceScansClean(t *testing.T) {
	if found := flagged(t, "."); len(found) > 0 {
		t.Error(found)
	}
}

func goSource(b *testing.B, name string) []byte {
	content, err := os.ReadFile(filepath.Join(build.Default.GOROOT, "src", name))
	if err != nil {
		b.Skip(err)
	}
	return content
}

func BenchmarkSource(b *testing.B) {
	s, content := newScanner(b, Options{}), goSource(b, "net/http/server.go")
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		s.Bytes("server.go", content)
	}
}

func BenchmarkNewAndThreeSmallFiles(b *testing.B) {
	content := goSource(b, "net/pipe.go")
	b.ReportAllocs()
	for b.Loop() {
		s := newScanner(b, Options{})
		for range 3 {
			s.Bytes("pipe.go", content)
		}
	}
}
