package scan

import "bytes"

const (
	maxName  = 48 // on each side of a label's keyword
	maxValue = 4096
	maxBlank = 80
)

// A binding is how a name is joined to its value.
type binding uint8

const (
	unbound    binding = iota
	assigned           // name=value, name: value
	expression         // the value counts only in quotes: f("name", "value")
	adjacent           // name value
)

// matchLabelled matches a secret assigned to the name that has a keyword at
// b[at:stemEnd]. The cheap tests come first, as most names have no literal.
func matchLabelled(b []byte, at, stemEnd int, command bool) match {
	nameEnd := skip(b, stemEnd, maxName, isName)
	i, how := bind(b, nameEnd)
	if how == unbound {
		return match{}
	}
	i, quote := openLiteral(b, i)
	if quote == 0 && how == expression {
		return match{}
	}
	if scheme := skipScheme(b, i); scheme > i {
		i, how = scheme, assigned
	}
	end := skip(b, i, maxValue, func(c byte) bool { return isVisible(c) && c != quote && (quote != 0 || !isQuote(c)) })
	m := match{start: i, end: end, read: end}
	if end == i || !command && end-i < minToken {
		return m
	}
	name := b[skipBack(b, at, maxName, isName):nameEnd]
	flag := name[0] == '-'

	if command && (how == assigned && b[nameEnd] == '=' || how == adjacent && flag) {
		if l := classify(name); l.strength >= strong && (flag || l.env) {
			return matchArgument(b, m, quote, how, l)
		}
	}
	if quote != 0 {
		if m.end = closeLiteral(b, i, end, quote); m.end < 0 {
			return m
		}
	} else if !fillsLine(b, nameEnd, i, end) || how == adjacent {
		if m.end = skip(b, i, end-i, isToken); m.end < end && !oneOf(b[m.end], `,;&<)}]\#`) {
			return m
		}
		m.end = skipBack(b, m.end, m.end-i, func(c byte) bool { return c == '.' })
	}
	value := b[i:m.end]
	if len(value) < minToken || all(value, isName) && percentWords(value) >= 60 {
		return m
	}
	l := classify(name)
	if quote == 0 && !bareLiteral(value, l, how == adjacent && !flag) {
		return m
	}
	if l.accepts(value) {
		m.rule = l.rule
	}
	return m
}

// matchArgument matches the whole shell word at m.start, random or not.
func matchArgument(b []byte, m match, quote byte, how binding, l label) match {
	if quote != 0 {
		m.end = skip(b, m.start, maxValue, func(c byte) bool { return c != quote })
		m.read = m.end
	}
	// "Fix the --token flag" is a title, not a command.
	value := b[m.start:m.end]
	prose := how == adjacent && quote == 0 && (value[0] == '-' || percentWords(value) == 100 || len(value) < 4)
	if !prose && !reference(value) {
		m.rule = l.rule
	}
	return m
}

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
	case c == ',' && closed > nameEnd, c == '(' && i == nameEnd:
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
	case c == '(' && j > i:
		j++
	case j == i && (c == '@' || c == '['):
		j++
	case j-i > 2:
		return i, 0
	}
	j = skip(b, j, 3, func(c byte) bool { return c == '\\' })
	if quote = charAt(b, j); !isQuote(quote) {
		return i, 0
	}
	if charAt(b, j+1) == quote && charAt(b, j+2) == quote {
		j += 2
	}
	return j + 1, quote
}

// closeLiteral returns where the content of the string at b[start:end] stops,
// or -1 if it goes on, as prose does.
func closeLiteral(b []byte, start, end int, quote byte) int {
	if charAt(b, end) != quote && end-start < maxValue {
		return -1
	}
	if end-2 > start && hasAt(b, end-2, `\n`) {
		end -= 2
	}
	return skipBack(b, end, end-start, func(c byte) bool { return c == '\\' })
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

// fillsLine reports whether b[start:end] is the whole value of a line of
// settings, where a password may have any punctuation and yet no quotes.
func fillsLine(b []byte, nameEnd, start, end int) bool {
	value := b[start:end]
	rest := skip(b, end, maxBlank, isBlank)
	if c := charAt(b, rest); !isBreak(c) && c != '#' || oneOf(value[len(value)-1], `,;({[\`) {
		return false
	}
	lineStart := skipBack(b, skipBack(b, nameEnd, 2*maxName, isName), maxBlank, func(c byte) bool { return isBlank(c) || c == '-' })
	opens := isBreak(charAt(b, lineStart-1)) || charAt(b, lineStart-1) >= 0x80 || // a byte order mark
		hasAt(b, lineStart-len("export"), "export") || hasAt(b, lineStart-len("ENV"), "ENV")
	call := bytes.ContainsAny(value, "([") && oneOf(value[len(value)-1], ")]")
	return opens && !call && !bytes.Contains(value, []byte("->")) && !bytes.Contains(value, []byte("::"))
}

// bareLiteral reports whether an unquoted value is data rather than code. With
// only a space after the name it may be prose too, and must be plainer still.
func bareLiteral(v []byte, l label, prose bool) bool {
	digits := count(v, isDigit)
	if prose {
		return len(v) >= 16 && digits > 0 && (l.env || l.strength >= strong)
	}
	if len(v) >= 16 {
		return true
	}
	return l.env || digits > 0 && count(v, isUpper) > 0 && count(v, isLower) > 0
}
