package scan

import (
	"bytes"
	"net/url"
	"strings"
)

// matchURL matches the password in the authority that starts at b[at].
func matchURL(b []byte, at int, command bool, f *file) match {
	end := skip(b, at, 1024, func(c byte) bool {
		return isVisible(c) && c != '/' && c != '\\' && c != '<' && c != '>' && !isQuote(c)
	})
	sign := bytes.LastIndexByte(b[at:end], '@')
	colon := bytes.IndexByte(b[at:at+max(0, sign)], ':')
	if colon < 0 || bytes.ContainsAny(b[at:at+colon], "?#[,") {
		return match{}
	}
	m := match{start: at + colon + 1, end: at + sign, read: end}
	password := b[m.start:m.end]
	host := b[m.end+1 : skip(b, m.end+1, 255, isName)]
	port := skip(password, 0, 6, isDigit)
	if len(password) == 0 || reference(password) || port > 1 && oneOf(charAt(password, port), ",?") {
		return m
	}
	if plain, err := url.PathUnescape(string(password)); err == nil {
		password = []byte(plain)
	}
	if command || len(password) >= 10 && random(password) && !stockPassword(password) ||
		realHost(host) && likelyPassword(password) || f.kind >= settingsFile && likeness(password) >= mixed && !madeUp(f.path) {
		m.rule = ruleURL
	}
	return m
}

// likelyPassword reports whether a person might really have picked v. A URL
// leaves no doubt about what v is, so it need not be random.
func likelyPassword(v []byte) bool {
	return len(v) >= 6 && count(v, isLetter) >= 3 && (count(v, isDigit) > 0 || fragments(v) >= 4 || len(v) >= 16) &&
		percentPatterned(v) < 40 && !stockPassword(v) && !placeholder(v)
}

// stockPassword reports whether v is little more than a word like "password",
// even in digits and signs.
func stockPassword(v []byte) bool {
	const signs, letters = "@4310$5", "aaeioss"
	plain := bytes.ToLower(v)
	for i, c := range plain {
		if j := strings.IndexByte(signs, c); j >= 0 {
			plain[i] = letters[j]
		}
	}
	for word := range strings.SplitSeq("password passwd pass secret token key_ test foobar", " ") {
		if len(v) <= len(word)+4 && bytes.Contains(plain, []byte(word)) {
			return true
		}
	}
	return false
}

// realHost is false for the names that manuals, tests and local set-ups use.
func realHost(host []byte) bool {
	name := strings.ToLower(string(host))
	dot := strings.LastIndexByte(name, '.')
	return dot > 0 && !strings.HasPrefix(name, "127.") && name != "0.0.0.0" &&
		!strings.Contains(name, "example") && !listed(" test invalid localhost ", name[dot+1:])
}
