package scan

// A binding is how a name is joined to its value.
type binding uint8

const (
	unbound    binding = iota
	assigned           // name=value, name: value
	expression         // name == "value": counts only in quotes
	argument           // f("name", "value"): likewise
	adjacent           // name value
)

// bind reads from the end of a name to where its value would start.
func bind(b []byte, nameEnd int) (int, binding) {
	closed := skip(b, nameEnd, 4, func(c byte) bool { return isQuote(c) || c == '\\' || c == ']' || c == '[' })
	if hasAt(b, closed, ") ") && closed > nameEnd {
		closed++ // getenv("name") || "value"
	}
	i := skip(b, closed, maxBlank, isBlank)
	if j := skipValueField(b, i); j > i {
		return skipToValue(b, j), assigned
	}
	switch c, next := charAt(b, i), charAt(b, i+1); {
	case c == '=' && next == '=', c == '!' && next == '=', c == '|' && next == '|', c == '?' && next == '?', c == '<' && next == '-':
		return skipToValue(b, skip(b, i+2, 1, func(c byte) bool { return c == '=' })), expression
	case c == '=' && next == '>', next == '=' && (c == ':' || c == '?'), c == ':' && next == '-':
		return skipToValue(b, i+2), assigned
	case c == ':' && next != ':':
		if j := skipType(b, i+1); j > i+1 {
			return skipToValue(b, j), expression
		}
		return skipToValue(b, i+1), assigned
	case c == '=', c == '>' && i == closed:
		return skipToValue(b, i+1), assigned
	case c == ',' && closed > nameEnd:
		return skip(b, i+1, maxBlank, isSpace), argument
	case c == '(' && i == nameEnd:
		return skip(b, i+1, maxBlank, isSpace), expression
	case i == closed:
		return i, unbound
	case hasAt(b, i, "or "):
		return i + len("or "), expression
	}
	if j := skipType(b, i); j > i {
		return skipToValue(b, j), expression
	}
	return i, adjacent
}

// skipType passes the rest of a declaration such as `: &str = `, if there is one.
func skipType(b []byte, i int) int {
	end := skip(b, i, 24, func(c byte) bool {
		return isAlnum(c) || c == ' ' || c == '&' || c == '[' || c == ']' || c == '?' || c == '\''
	})
	if charAt(b, end) == '=' && charAt(b, end-1) == ' ' {
		return end + 1
	}
	return i
}

// skipValueField passes to the value of a record that gives a name and a value
// as two fields, in YAML, JSON or XML, if there is one.
func skipValueField(b []byte, i int) int {
	j := skip(b, i, maxBlank, func(c byte) bool { return isSpace(c) || c == ',' || c == '"' })
	if !hasFoldAt(b, j, "value") {
		return i
	}
	j = skip(b, j+len("value"), 2, func(c byte) bool { return c == '"' || c == ' ' })
	if c := charAt(b, j); c != ':' && c != '=' {
		return i
	}
	return j + 1
}

// skipToValue passes blanks, and a line break where the value is plainly on the
// next line: a quoted one that is not the next key, or a YAML block.
func skipToValue(b []byte, i int) int {
	i = skip(b, i, maxBlank, isBlank)
	j := skip(b, i, 2, func(c byte) bool { return c == '|' || c == '>' || c == '-' || c == '\\' || c == '(' })
	if !isBreak(charAt(b, j)) {
		return i
	}
	next := skip(b, j, maxBlank, isSpace)
	if isBlank(charAt(b, next-1)) && (j > i || isQuote(charAt(b, next))) {
		return next
	}
	return i
}

// openLiteral passes the opening of a string, with any prefix or conversion as
// in b"...", []byte("...") and \"...\". It returns quote 0 if there is none.
func openLiteral(b []byte, i int) (start int, quote byte) {
	j := skip(b, i, 24, func(c byte) bool { return isLetter(c) || c == '.' || c == '[' || c == ']' || c == ':' })
	switch c := charAt(b, j); {
	case c == '(' && conversion(b[i:j]):
		j++
	case j == i && (c == '@' || c == '['):
		j++
	case j-i > 2:
		return i, 0
	}
	j = skip(b, j, 3, func(c byte) bool { return c == '\\' })
	quote = charAt(b, j)
	if !isQuote(quote) {
		return i, 0
	}
	if charAt(b, j+1) == quote && charAt(b, j+2) == quote {
		j += 2
	}
	return j + 1, quote
}

// conversion reports whether a function only changes the type of a string.
// Other calls take names, formats and test vectors.
func conversion(function []byte) bool {
	for _, tail := range [...]string{"byte", "bytes", "str", "string", "secret", "from", "some", "new"} {
		if hasFoldAt(function, len(function)-len(tail), tail) {
			return true
		}
	}
	return false
}

// skipScheme passes the scheme of an Authorization header.
func skipScheme(b []byte, i int) int {
	end := skip(b, i, len("bearer"), isLetter)
	if charAt(b, end) != ' ' {
		return i
	}
	for _, scheme := range [...]string{"bearer", "basic", "token", "bot", "apikey"} {
		if end-i == len(scheme) && hasFoldAt(b, i, scheme) {
			return end + 1
		}
	}
	return i
}
