package scan

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
)

// A Rule describes one shape of token.
//
// Pattern is a regular expression of a restricted kind: a sequence of ASCII
// literals and of classes such as [A-Za-z0-9_-], or \w, each class with an
// optional count {n}, {n,m} or {n,}. A backslash makes punctuation literal. A
// class takes all it can and gives nothing back. The pattern must match at
// least 8 characters and hold a literal of 3, or of 2 with a class after it.
//
// A match must not run on into letters or digits, and is dropped if it looks
// like a placeholder.
type Rule struct {
	Name    string // shown in findings
	Pattern string // such as `acme_[0-9a-f]{32}`
}

const (
	minToken = 8
	maxRun   = 16 << 10 // what {n,} means
	// A leading literal this long is no accident even in mid-word, which is how
	// tokens lie in databases and compiled programs.
	distinctive = 8
)

// A shape is a compiled Rule. It is matched outward from its anchor.
type shape struct {
	name   string
	parts  []part
	anchor int
}

// A part is a literal, or else a run of characters from a set.
type part struct {
	literal  string
	set      charSet
	min, max int32
}

type charSet [2]uint64

func (s *charSet) has(c byte) bool { return c < 0x80 && s[c>>6&1]>>(c&63)&1 != 0 }

func (s *charSet) add(first, last byte) {
	for c := first; c <= last; c = c | 63 + 1 { // a word at a time
		s[c>>6] |= (2<<(min(last, c|63)-c) - 1) << (c & 63)
	}
}

// addWord adds \w, which is 0-9, A-Z, _ and a-z.
func (s *charSet) addWord() {
	s[0] |= 0x03FF_0000_0000_0000
	s[1] |= 0x07FF_FFFE_87FF_FFFE
}

func compile(rules []Rule) ([]shape, error) {
	shapes := make([]shape, len(rules))
	parts := make([]part, 0, 3*len(rules))
	for i, r := range rules {
		first := len(parts)
		var err error
		parts, err = appendParts(parts, r.Pattern)
		if err == nil {
			shapes[i], err = newShape(r.Name, parts[first:])
		}
		if err != nil {
			return nil, errs.New(errs.Invalid, "bad secret rule %q: %w", r.Name, err).
				WithHint("give it a name and a pattern of literals and counted classes, such as acme_[0-9a-f]{32}")
		}
	}
	return shapes, nil
}

func newShape(name string, parts []part) (shape, error) {
	s := shape{name: name, parts: parts, anchor: -1}
	shortest, before := 0, 0
	for i, p := range parts {
		shortest += len(p.literal) + int(p.min)
		if s.anchor >= 0 {
			continue
		}
		if len(p.literal) >= gramSize || len(p.literal) == gramSize-1 && i+1 < len(parts) && parts[i+1].min > 0 {
			s.anchor = i
		}
		before += len(p.literal) + int(p.max)
	}
	switch {
	case name == "":
		return s, errors.New("it has no name")
	case s.anchor < 0:
		return s, errors.New("its pattern has no literal of 3 characters")
	case before > lookBehind/2:
		return s, errors.New("its first literal must end within 256 characters")
	case shortest < minToken:
		return s, errors.New("its pattern matches fewer than 8 characters")
	}
	return s, nil
}

func appendParts(parts []part, pattern string) ([]part, error) {
	for i := range len(pattern) {
		if pattern[i] != ' ' && !isVisible(pattern[i]) {
			return nil, errors.New("its pattern is not printable ASCII")
		}
	}
	for pattern != "" {
		var p part
		var err error
		if startsClass(pattern) {
			pattern, err = p.parseClass(pattern)
			if err == nil {
				pattern, err = p.parseCount(pattern)
			}
		} else {
			pattern, err = p.parseLiteral(pattern)
		}
		if err != nil {
			return nil, err
		}
		parts = append(parts, p)
	}
	return parts, nil
}

func startsClass(s string) bool { return s[0] == '[' || strings.HasPrefix(s, `\w`) }

func (p *part) parseLiteral(s string) (rest string, err error) {
	from, i := 0, 0
	for ; i < len(s) && !startsClass(s[i:]); i++ {
		switch {
		case isAlnum(s[i]):
		case s[i] == '\\' && i+1 < len(s) && !isAlnum(s[i+1]):
			p.literal += s[from:i]
			i++
			from = i
		case oneOf(s[i], `\.+*?()|]{}^$`):
			return "", errors.New("its pattern has an unsupported " + s[i:i+1])
		}
	}
	p.literal += s[from:i]
	return s[i:], nil
}

func (p *part) parseClass(s string) (rest string, err error) {
	body, rest, closed := s[:min(2, len(s))], s[min(2, len(s)):], true
	if s[0] == '[' {
		body, rest, closed = strings.Cut(s[1:], "]")
	}
	if !closed || body == "" || body[0] == '^' {
		return "", errors.New("its pattern has an unclosed, empty or negated class")
	}
	for body != "" {
		switch {
		case strings.HasPrefix(body, `\w`):
			p.set.addWord()
			body = body[2:]
		case body[0] == '\\' || body[0] == '[':
			return "", errors.New("its pattern has an unsupported " + body[:1] + " in a class")
		case len(body) >= 3 && body[1] == '-':
			if body[0] > body[2] || body[2] == '\\' {
				return "", errors.New("its pattern has the bad range " + body[:3])
			}
			p.set.add(body[0], body[2])
			body = body[3:]
		default:
			p.set.add(body[0], body[0])
			body = body[1:]
		}
	}
	return rest, nil
}

func (p *part) parseCount(s string) (rest string, err error) {
	p.min, p.max = 1, 1
	if !strings.HasPrefix(s, "{") {
		return s, nil
	}
	body, rest, closed := strings.Cut(s[1:], "}")
	from, to, ranged := strings.Cut(body, ",")
	least, err := strconv.ParseUint(from, 10, 16)
	most := least
	if ranged && to == "" {
		most = maxRun
	} else if ranged && err == nil {
		most, err = strconv.ParseUint(to, 10, 16)
	}
	if !closed || err != nil || least > most || most > maxRun {
		return "", errors.New("its pattern has the bad count {" + body + "}")
	}
	p.min, p.max = int32(least), int32(most)
	return rest, nil
}

// match matches s with its anchor at b[at]. In rows, as a database has them, one value
// runs into the next.
func (s *shape) match(b []byte, at int, rows bool) match {
	start := at
	for i := s.anchor - 1; i >= 0; i-- {
		p, end := &s.parts[i], start
		start = skipBack(b, end, int(p.max), p.set.has) - len(p.literal)
		if end-start < int(p.min) || !hasAt(b, start, p.literal) {
			return match{}
		}
	}
	column := rows && s.anchor == 0 && mayStartColumn(b, start)
	if len(s.parts[0].literal) < distinctive && !startsWord(b, start) && !column {
		return match{}
	}
	end := at
	for i := s.anchor; i < len(s.parts); i++ {
		p, from := &s.parts[i], end
		if !hasAt(b, from, p.literal) {
			return match{read: end}
		}
		end = skip(b, from+len(p.literal), int(p.max), p.set.has)
		if end-from < int(p.min) {
			return match{read: end}
		}
	}
	body := b[start+len(s.parts[0].literal) : end]
	runsOn := isAlnum(charAt(b, end)) && end-start < maxRun && !(column && (startsWord(b, start) || mayEndColumn(b, end)))
	if runsOn || fakeToken(body) {
		return match{read: end}
	}
	if strings.HasPrefix(s.parts[0].literal, "EAA") && insideData(b, start, end) {
		return match{read: end}
	}
	return match{rule: s.name, start: start, end: end, read: end}
}

// insideData reports whether b[start:end] is a piece of encoded binary data.
// Square's and Facebook's EAA is hexadecimal, and common in base64, where A is zero.
func insideData(b []byte, start, end int) bool {
	above := skipBack(b, start, len("\r\n"), isBreak)
	lineAbove := skipBack(b, above, lookBehind/2, isBase64)
	wrapped := above < start && above-lineAbove == end-start && !hasAt(b, lineAbove, "EAA")
	return wrapped || oneOf(charAt(b, start-1), "+/") || oneOf(charAt(b, end), "+/=") ||
		all(b[start:end], isHex) || bytes.Contains(b[start+len("EAAA"):end], []byte("AAAA"))
}

// Beside a longer run than this, a match in a row is taken for a piece of encoded data.
const neighbourColumns = 128

func mayStartColumn(b []byte, i int) bool {
	return i-skipBack(b, i, neighbourColumns, isToken) < neighbourColumns
}

func mayEndColumn(b []byte, i int) bool {
	return skip(b, i, neighbourColumns, isToken)-i < neighbourColumns
}

// startsWord reports whether no word runs into b[i]. The tail of an escape such
// as \n, %3D or \u0022 is not a word.
func startsWord(b []byte, i int) bool {
	return !isAlnum(charAt(b, i-1)) || charAt(b, i-2) == '\\' || charAt(b, i-3) == '%' || hasAt(b, i-6, `\u00`)
}
