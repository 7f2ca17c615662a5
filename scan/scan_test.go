package scan

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

const (
	hexDigits = "0123456789abcdef"
	base36    = hexDigits + "ghijklmnopqrstuvwxyz"
	base62    = base36 + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// A mint makes secrets at run time, so that this repository holds none.
type mint struct{ *rand.Rand }

func newMint() mint { return mint{rand.New(rand.NewPCG(1, 2))} }

func (m mint) draw(alphabet string, n int) string {
	b := make([]byte, n)
	for i := range b {
		b[i] = alphabet[m.IntN(len(alphabet))]
	}
	return string(b)
}

func (m mint) token() string { return "ghp_" + m.draw(base62, 36) }

func (m mint) uuid() string {
	h := m.draw(hexDigits, 32)
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
}

func (m mint) pem(kind string, lines int) string {
	text := "-----BEGIN " + kind + "-----\n"
	for range lines {
		text += m.draw(base62+"+/", 64) + "\n"
	}
	return text + m.draw(base62, 18) + "==\n-----END " + kind + "-----"
}

func newScanner(t testing.TB, opts Options) *Scanner {
	t.Helper()
	s, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *Scanner) text(content string) []Finding { return s.Bytes("f", []byte(content)) }

// wantOnly checks that secret, and nothing else, is found in content.
func wantOnly(t *testing.T, s *Scanner, content, secret, rule string) {
	t.Helper()
	wantOnlyIn(t, s, "f", content, secret, rule)
}

func wantOnlyIn(t *testing.T, s *Scanner, path fsguard.Address, content, secret, rule string) {
	t.Helper()
	start := strings.Index(content, secret)
	want := Finding{Path: path, Start: int64(start), Length: int64(len(secret)), Line: 1 + strings.Count(content[:start], "\n"), Rule: rule}
	if got := s.Bytes(path, []byte(content)); len(got) != 1 || got[0].String() != want.String() {
		t.Errorf("%.200q: got %v, want %v", content, got, want)
	}
}

func wantQuiet(t *testing.T, s *Scanner, content string) {
	t.Helper()
	wantQuietIn(t, s, "f", content)
}

func wantQuietIn(t *testing.T, s *Scanner, path fsguard.Address, content string) {
	t.Helper()
	if got := s.Bytes(path, []byte(content)); len(got) > 0 {
		t.Errorf("%.200q: got %v, want nothing", content, got)
	}
}

func wide(text string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestEveryEncodingHoldsTheSameSecrets(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	token := m.token()
	text := "DB_PASSWORD=" + m.draw(base62, 9) + "!#" + m.draw(base62, 9) + "\n# é ☃\n" + m.pem("PRIVATE KEY", 3) + "\n" + token
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	le, be := binary.LittleEndian, binary.BigEndian
	want := s.text(text)
	if len(want) != 3 {
		t.Fatalf("plain text gives %v", want)
	}
	for name, c := range map[string]struct{ content, token string }{
		"CRLF":             {crlf, token},
		"BOM":              {"\uFEFF" + text, token},
		"UTF-16LE":         {wide("\uFEFF"+crlf, le), wide(token, le)},
		"UTF-16BE":         {wide("\uFEFF"+crlf, be), wide(token, be)},
		"UTF-16LE, no BOM": {wide(text, le), wide(token, le)},
		"UTF-16BE, no BOM": {wide(text, be), wide(token, be)},
		"UTF-16 appended":  {"odd" + wide(text, le), wide(token, le)},
		"binary":           {"\x00\x01\xFF" + text + "\x00\xFE", token},
	} {
		got := s.text(c.content)
		if len(got) != len(want) || len(Without(got, want)) > 0 {
			t.Errorf("%s: got %v, want the secrets of %v", name, got, want)
		} else if f := got[2]; c.content[f.Start:f.end()] != c.token || f.Line != want[2].Line {
			t.Errorf("%s: the token is not at %v", name, f)
		}
	}
}

func TestPrivateKeyIsTheSameSecretHoweverItIsWrapped(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	for _, kind := range []string{"PRIVATE KEY", "RSA PRIVATE KEY", "OPENSSH PRIVATE KEY", "ENCRYPTED PRIVATE KEY", "PGP PRIVATE KEY BLOCK"} {
		key := m.pem(kind, 4)
		known := s.text(key)
		for _, newline := range []string{"\n", "\r\n", "\n      ", "\n# ", `\n`, `\r\n`, `\\n`, " ", "", "\\n\" +\n\t\""} {
			wrapped := strings.ReplaceAll(key, "\n", newline)
			content := "{\n\"private_key\": \"" + wrapped + "\"}"
			wantOnly(t, s, content, wrapped, rulePrivateKey)
			if fresh := Without(s.text(content), known); len(fresh) > 0 {
				t.Errorf("%s joined by %q counts as new", kind, newline)
			}
		}
		for _, variant := range []string{
			strings.ReplaceAll(key, "/", `\/`),
			strings.Replace(key, "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,"+m.draw(hexDigits, 32)+"\n\n", 1),
			key[:strings.LastIndex(key, "\n")],
		} {
			wantOnly(t, s, variant, variant, rulePrivateKey)
		}
	}
	putty := "Private-Lines: 1\n" + m.draw(base62, 48)
	wantOnly(t, s, putty+"\nPrivate-MAC: "+m.draw(hexDigits, 64)+"\n", putty, rulePrivateKey)
}

func TestBlockWithoutAPrivateBodyIsQuiet(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	const begin, end = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"
	for _, content := range []string{
		m.pem("CERTIFICATE", 9), m.pem("PUBLIC KEY", 4), m.pem("PGP PUBLIC KEY BLOCK", 9),
		begin + "\n...\n" + end,
		begin + "\n" + strings.Repeat("X", 64) + "\n" + end,
		begin + "\n" + m.draw(base62, 36) + "...\n" + end,
		begin + "\n" + end + "\n" + m.pem("CERTIFICATE", 9),
		`if text.startsWith("` + begin + `") { return parseTheUnencryptedPrivateKeyInformationStructureFromTheGivenTextBlock(text) }`,
	} {
		wantQuiet(t, s, content)
	}
}

func TestOnlyNewSecretsSurviveWithout(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	old, fresh := m.token(), m.token()
	known := s.text("a = " + old)
	if got := Without(s.text("edited\nb = '"+old+"'\n"), known); len(got) > 0 {
		t.Errorf("a moved secret is new: %v", got)
	}
	if got := Without(s.text(old+"\n"+fresh), known); len(got) != 1 || got[0].Line != 2 {
		t.Errorf("a second secret gives %v", got)
	}
	if env := s.Bytes(".env", nil); len(Without(env, env)) != 1 {
		t.Error("a name finding was dropped")
	}
}

func TestBoundOnFindingsHidesNoNewSecret(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	tokens := make([]string, maxFindings+50)
	for i := range tokens {
		tokens[i] = m.token()
	}
	content := strings.Join(tokens, "\n")
	known := s.text(content)
	if len(known) != maxFindings+1 || known[maxFindings].Rule != ruleMore {
		t.Fatalf("%d findings", len(known))
	}
	if got := Without(s.text("edited\n"+content+"\n"+m.token()+" # sprawl:allow"), known); len(got) > 0 {
		t.Errorf("a harmless edit gives %v", got)
	}
	for _, at := range []int{0, maxFindings - 1, maxFindings, maxFindings + 20, len(tokens) - 1} {
		changed := slices.Clone(tokens)
		changed[at] = m.token()
		if len(Without(s.text(strings.Join(changed, "\n")), known)) != 1 {
			t.Errorf("a new secret at %d is hidden", at)
		}
	}
	if got := s.Lines("f", []byte(content)); len(got) != len(tokens) {
		t.Errorf("Lines gives %d lines of %d", len(got), len(tokens))
	}
}

func TestMarkerAllowsOnlyItsOwnLine(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	other := m.token()
	for _, line := range []string{
		m.token() + " // sprawl:allow",
		"/* gitleaks:allow */ " + m.token(),
		m.token() + " " + m.token() + strings.Repeat(" ", 2*chunkSize) + "# sprawl:allow",
		"`" + m.pem("PRIVATE KEY", 2) + "` // sprawl:allow",
	} {
		wantOnly(t, s, other+"\n"+line, other, "github-token")
		wantOnly(t, s, line+"\n"+other, other, "github-token")
		wantOnly(t, s, line+"\r"+other, other, "github-token")
	}
}

func TestAllowPatternsFollowGitignore(t *testing.T) {
	s := newScanner(t, Options{Allow: []string{"testdata/", "*.pem", "!live.pem", "/.env.ci"}})
	content := []byte(newMint().token())
	for path, allowed := range map[fsguard.Address]bool{
		"a/testdata/b/c": true, "x/key.pem": true, ".env.ci": true,
		"live.pem": false, "x/.env.ci": false, "testdata": false,
	} {
		r := bytes.NewReader(content)
		streamed, err := s.Reader(path, r)
		quiet := [3]bool{s.Bytes(path, content) == nil, streamed == nil, s.Lines(path, content) == nil}
		if err != nil || r.Len() > 0 || quiet != [3]bool{allowed, allowed, allowed} {
			t.Errorf("%s: quiet = %v, unread = %d, err = %v", path, quiet, r.Len(), err)
		}
	}
	if _, err := New(Options{Allow: []string{"[[:nope:]]"}}); !errors.Is(err, errs.Invalid) {
		t.Errorf("a bad pattern gives %v", err)
	}
}

func TestCredentialFilesAreKnownByName(t *testing.T) {
	s := newScanner(t, Options{})
	for want, paths := range map[bool]string{
		true: ".env a/.env.local .ENV.Production .env.distant .ssh/id_rsa id_ed25519 ssh_host_rsa_key a.P12 b.pfx " +
			".netrc .aws/credentials x/gcloud/credentials.db application_default_credentials.json " +
			"config/master.key config/credentials/production.key www/.htpasswd admin.htpasswd .pgpass .git-credentials " +
			".dockercfg .gem/credentials .dev.vars .vault_pass app/release.keystore team.kdbx .codex/auth.json",
		false: ".env.example .env.local.sample .env.template .env.dist .envrc .env/bin/python env.go id_rsa.pub " +
			"ssh_host_rsa_key.pub cert.pem credentials docs/credentials.md go.sum config/credentials.yml.enc " +
			"talk.key .htaccess .npmrc .dev.vars.example app/debug.keystore truststore.jks auth.json shadow",
	} {
		for path := range strings.FieldsSeq(paths) {
			if _, got := s.Name(fsguard.Address(path)); got != want {
				t.Errorf("%s: secret = %v", path, got)
			}
		}
	}
}

func TestLinesCoverWholeBlocksAndNamedFiles(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	content := "a\n" + m.pem("PRIVATE KEY", 1) + "\nb\n" + m.token() + " " + m.token() + "\n"
	if got := s.Lines("f", []byte(content)); !slices.Equal(got, []int{2, 3, 4, 5, 7}) {
		t.Errorf("lines = %v", got)
	}
	if got := s.Lines(".env", []byte("A=1\nB=2\n")); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("lines of .env = %v", got)
	}
}

func TestRefusalGivesPositionsAndTheOverrideThatFits(t *testing.T) {
	s, token := newScanner(t, Options{}), newMint().token()
	found := s.Bytes("a\x1b.txt", []byte(token))
	err := Refusal(found)
	if e, ok := errors.AsType[*Error](err); !ok || !errors.Is(err, errs.Secret) || len(e.Findings) != 1 {
		t.Fatalf("err = %#v", err)
	}
	encoded, _ := json.Marshal(found)
	if all := fmt.Sprintf("%v %#v %s", err, found, encoded); strings.Contains(all, token[4:]) || strings.Contains(all, "\x1b") {
		t.Errorf("unsafe output %q", all)
	}
	if hint := errs.HintOf(err); !strings.Contains(hint, "sprawl:allow") {
		t.Errorf("hint for a token = %q", hint)
	}
	if hint := errs.HintOf(Refusal(s.Bytes(".env", nil))); strings.Contains(hint, "sprawl:allow") || !strings.Contains(hint, "allowSecret") {
		t.Errorf("hint for a name = %q", hint)
	}
}

func TestReadErrorIsNotACleanResult(t *testing.T) {
	r := io.MultiReader(strings.NewReader("text"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := newScanner(t, Options{}).Reader("f", r); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("err = %v", err)
	}
}

func TestLongKeyIsHiddenToItsEnd(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	key := m.pem("PGP PRIVATE KEY BLOCK", 3*lookAhead/64)
	text := "before\n" + key + "\nafter\n"
	lines := s.Lines("notes.txt", []byte(text))
	if want := strings.Count(key, "\n") + 1; len(lines) != want || lines[0] != 2 {
		t.Errorf("%d lines from line %d are masked, want %d from line 2", len(lines), lines[0], want)
	}
	if got := s.Mask(text); got != "before\n"+masked+"\nafter\n" {
		t.Errorf("Mask leaves %d bytes", len(got))
	}
}
