// Package scan finds credentials in files, titles and command lines, and
// reports where they are, never what they are.
//
// Five things count as a secret: a token in a provider's format, a private key
// with a real body, a random literal under a secret-like name (or a password in
// a URL), a password that a person chose (outside manuals, tests and
// translations), and a file whose name says that it holds credentials or has a
// token in it. In a file, entropy alone never does.
//
// One pass looks up every three bytes of the input in a table of keywords. Only
// where a keyword stands does a matcher run, and it sees a bounded stretch
// around it. That keeps time linear, and makes the findings the same however
// the input is cut into chunks.
//
// What counts as a chosen password depends on the file. In code it is a word with
// digits or signs, in quotes or in a connection string. In settings it is the same
// without quotes, 12 letters or more of words, a quoted passphrase, or a UUID under
// api_key or token. In a tool's login, such as .npmrc, it is any literal under a
// secret-like name. At most 1,000 findings are listed for a file, and more-secrets
// stands for the rest.
package scan

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// Options adjust a [Scanner]. The zero value gives the built-in rules.
type Options struct {
	// Rules are looked for as well as the built-in ones.
	Rules []Rule
	// Allow lists files that are never reported, in gitignore syntax. It is
	// the sprawl.allowSecret setting.
	Allow []string
}

// A Scanner is safe for concurrent use.
type Scanner struct {
	keywords *keywords
	allow    *gitignore.Matcher
	options  Options
}

// String tells apart two scanners that could find different things.
func (s *Scanner) String() string { return fmt.Sprintf("%q", s.options) }

// New returns a Scanner, or [errs.Invalid] for a malformed rule or pattern.
func New(opts Options) (*Scanner, error) {
	words, err := newKeywords(append(builtinRules(), opts.Rules...))
	if err != nil {
		return nil, err
	}
	allow := gitignore.New("")
	allow.AddPatterns([]byte(strings.Join(opts.Allow, "\n")), "")
	if bad := allow.Errors(); len(bad) > 0 {
		return nil, errs.New(errs.Invalid, "bad sprawl.allowSecret pattern %q: %s", bad[0].Pattern, bad[0].Message).
			WithHint("write it as you would in .gitignore")
	}
	return &Scanner{keywords: words, allow: allow, options: opts}, nil
}

// Name reports whether path is a credential file whatever it holds. The
// finding is an empty range at the start of the file.
func (s *Scanner) Name(path fsguard.Address) (Finding, bool) {
	if !secretName(string(path)) || s.allowed(path) {
		return Finding{}, false
	}
	return Finding{Path: s.MaskPath(path), Line: 1, Rule: ruleFileName}, true
}

// Bytes returns the secrets of one file in order, its path first. After 1,000
// of them, one last finding stands for all the rest.
func (s *Scanner) Bytes(path fsguard.Address, content []byte) []Finding {
	if s.allowed(path) {
		return nil
	}
	p := s.newPass(path)
	p.whole(content)
	return s.findings(path, &p)
}

// Reader returns what [Scanner.Bytes] would, holding about 1 MiB of the file
// at a time. It reads r to the end even if path is allowed, so r may be a tee.
func (s *Scanner) Reader(path fsguard.Address, r io.Reader) ([]Finding, error) {
	if s.allowed(path) {
		_, err := io.Copy(io.Discard, r)
		return nil, err
	}
	p := s.newPass(path)
	if err := p.stream(r, chunkSize); err != nil {
		return nil, err
	}
	return s.findings(path, &p), nil
}

// Lines returns, in order, every 1-based line that a secret touches: all lines
// of a key block, and all lines of a file that is secret by name.
func (s *Scanner) Lines(path fsguard.Address, content []byte) []int {
	if s.allowed(path) || len(content) == 0 {
		return nil
	}
	found := []Finding{{Line: 1, Length: int64(len(content))}}
	if !secretName(string(path)) {
		p := s.newPass(path)
		p.report.unbounded = true
		p.whole(content)
		found = wholeKeys(content, p.report.finish())
	}
	var lines []int
	for _, f := range found {
		breaks := bytes.Count(content[f.Start:f.end()-1], []byte{'\n'})
		for n := range breaks + 1 {
			lines = append(lines, f.Line+n)
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func (s *Scanner) allowed(path fsguard.Address) bool {
	return path != "" && s.allow.MatchPath(string(path), false)
}

func (s *Scanner) newPass(path fsguard.Address) pass {
	return pass{keywords: s.keywords, file: file{string(path), kindOf(string(path))}, report: report{path: s.MaskPath(path)}}
}

func (s *Scanner) findings(path fsguard.Address, p *pass) []Finding {
	found := p.report.finish()
	if name, ok := s.Name(path); ok {
		found = slices.Insert(found, 0, name)
	}
	if shown := p.report.path; shown != path {
		found = slices.Insert(found, 0, Finding{Path: shown, Line: 1, Rule: ruleTokenInPath})
	}
	return found
}
