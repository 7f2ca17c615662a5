package scan

import "strings"

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLower(c byte) bool  { return c-'a' < 26 }
func isUpper(c byte) bool  { return c-'A' < 26 }
func isLetter(c byte) bool { return isLower(c | 0x20) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isHex(c byte) bool    { return isDigit(c) || (c|0x20)-'a' < 6 }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
func isBreak(c byte) bool  { return c == '\n' || c == '\r' }
func isSpace(c byte) bool  { return isBlank(c) || isBreak(c) }
func isQuote(c byte) bool  { return c == '"' || c == '\'' || c == '`' }
func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '=' }
func isName(c byte) bool   { return isAlnum(c) || c == '_' || c == '-' || c == '.' }

// isToken reports whether c is in the alphabet that RFC 6750 gives tokens.
func isToken(c byte) bool { return isName(c) || isBase64(c) || c == '~' }

// isVisible reports whether c is printable ASCII other than a space.
func isVisible(c byte) bool { return c > ' ' && c < 0x7F }

func oneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

func lower(c byte) byte {
	if isUpper(c) {
		return c | 0x20
	}
	return c
}

// charAt treats everything outside b as line breaks.
func charAt(b []byte, i int) byte {
	if i < 0 || i >= len(b) {
		return '\n'
	}
	return b[i]
}

func hasAt(b []byte, i int, s string) bool {
	return i >= 0 && i+len(s) <= len(b) && string(b[i:i+len(s)]) == s
}

// hasFoldAt is hasAt for a lower-case s, whatever the case of b.
func hasFoldAt(b []byte, i int, s string) bool {
	if i < 0 || i+len(s) > len(b) {
		return false
	}
	for j := range len(s) {
		if lower(b[i+j]) != s[j] {
			return false
		}
	}
	return true
}

// skip returns the end of the run, of at most limit bytes, that starts at i.
func skip(b []byte, i, limit int, in func(byte) bool) int {
	for end := min(len(b), i+limit); i < end && in(b[i]); {
		i++
	}
	return i
}

// skipBack returns the start of the run, of at most limit bytes, that ends at i.
func skipBack(b []byte, i, limit int, in func(byte) bool) int {
	for start := max(0, i-limit); i > start && in(b[i-1]); {
		i--
	}
	return i
}

func all(b []byte, in func(byte) bool) bool { return skip(b, 0, len(b), in) == len(b) }

func count(b []byte, in func(byte) bool) int {
	n := 0
	for _, c := range b {
		if in(c) {
			n++
		}
	}
	return n
}

// listed reports whether word is in list, which has a space on both sides of
// each entry. Such lists are constants, so they cost nothing at start-up.
func listed(list, word string) bool {
	for from := 1; word != ""; {
		i := strings.Index(list[from:len(list)-1], word)
		if i < 0 {
			break
		}
		from += i + 1
		if list[from-2] == ' ' && list[from-1+len(word)] == ' ' {
			return true
		}
	}
	return false
}
