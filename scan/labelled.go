package scan

import "bytes"

const (
	maxName  = 48 // on each side of a label's keyword
	maxValue = 4096
	maxBlank = 80
)

// matchLabelled matches a secret assigned to the name that has a keyword at
// b[at:stemEnd]. The cheap tests come first, as most names have no literal.
func matchLabelled(b []byte, at, stemEnd int, command bool, f *file) match {
	nameEnd := skip(b, stemEnd, maxName, isName)
	start, how := bind(b, nameEnd)
	if how == unbound {
		return match{}
	}
	start, quote := openLiteral(b, start)
	if quote == 0 && (how == expression || how == argument) {
		return match{}
	}
	if after := skipScheme(b, start); after > start {
		start, how = after, assigned
	}
	// Only a token may be long. A longer word, such as a URL or minified code,
	// has names of its own inside it.
	tokenEnd := skip(b, start, maxValue, isToken)
	end := skip(b, tokenEnd, start+longRead-tokenEnd, func(c byte) bool {
		return isVisible(c) && c != quote && (quote != 0 || !isQuote(c))
	})
	short := end == start || !command && quote == 0 && end-start < minChosen
	if short && (command || charAt(b, end) < 0x80) { // a chosen password may go on outside ASCII
		return match{}
	}
	a := assignment{b, nameStart(b, at), nameEnd, start, end, quote, how}
	var m match
	if command {
		m = a.matchSetting()
	}
	if m.rule == "" {
		m = a.matchRandom()
	}
	// People choose passwords and secrets, but not tokens and keys.
	if m.rule == "" && (oneOf(lower(b[at]), "ps_") || f.kind != codeFile) {
		m = a.matchChosen(f)
	}
	m.read = max(m.read, tokenEnd)
	return m
}

// nameStart returns the start of the name that has a keyword at b[at]. A name
// has no spaces, except as people write "API key" in their notes.
func nameStart(b []byte, at int) int {
	start := skipBack(b, at, maxName, isName)
	if charAt(b, start-1) == ' ' && hasFoldAt(b, start, "key") {
		kind := skipBack(b, start-1, maxName, isLetter)
		if listed(keyKinds, string(bytes.ToLower(b[kind:start-1]))) {
			return kind
		}
	}
	return start
}

// An assignment is a name and the word that follows it in b.
type assignment struct {
	b                  []byte
	nameStart, nameEnd int
	start, end         int
	quote              byte // that opens the word, or 0
	how                binding
}

func (a *assignment) name() []byte { return a.b[a.nameStart:a.nameEnd] }
func (a *assignment) flag() bool   { return a.b[a.nameStart] == '-' }

// matchRandom matches a value that looks generated.
func (a *assignment) matchRandom() match {
	if a.end-a.start < minToken {
		return match{}
	}
	value := a.b[a.start:a.valueEnd()]
	if len(value) < minToken || all(value, isName) && percentWords(value) >= 60 {
		return match{}
	}
	l := classify(a.name())
	if !a.holdsData(value, l) || !l.accepts(value) {
		return match{}
	}
	return match{rule: l.rule, start: a.start, end: a.start + len(value)}
}

// matchSetting matches the value of a command's flag or variable, random or not.
func (a *assignment) matchSetting() match {
	l := classify(a.name())
	joined := a.b[a.nameEnd] == '=' && a.how == assigned && (a.flag() || l.env)
	if l.strength < strong || !joined && (a.how != adjacent || !a.flag()) {
		return match{}
	}
	value := a.b[a.start:a.end]
	// "Fix the --token flag" is a title, not a command.
	prose := !joined && a.quote == 0 && (value[0] == '-' || len(value) < 4 || percentWords(value) == 100)
	if prose || reference(value) {
		return match{}
	}
	end := skip(a.b, a.start, maxValue, func(c byte) bool {
		return c != a.quote && (a.quote != 0 || !isSpace(c) && !isQuote(c))
	})
	return match{rule: l.rule, start: a.start, end: end, read: end}
}

// valueEnd returns where the literal stops, which is a.start if there is none.
func (a *assignment) valueEnd() int {
	b, end := a.b, a.end
	switch {
	case a.quote != 0:
		if charAt(b, end) != a.quote && end-a.start < maxValue {
			return a.start // the string goes on, as prose does
		}
		if end-2 > a.start && hasAt(b, end-2, `\n`) {
			end -= 2
		}
		return skipBack(b, end, end-a.start, func(c byte) bool { return c == '\\' })
	case a.how == assigned && a.fillsLine():
		return end
	}
	end = skip(b, a.start, end-a.start, isToken)
	if end < a.end && !oneOf(b[end], `,;&<)}]\#`) {
		return a.start
	}
	return skipBack(b, end, end-a.start, func(c byte) bool { return c == '.' })
}

// fillsLine reports whether the word is the whole value of a line of settings,
// where a password may have any punctuation and yet no quotes.
func (a *assignment) fillsLine() bool {
	b, value := a.b, a.b[a.start:a.end]
	last := value[len(value)-1]
	if c := charAt(b, skip(b, a.end, maxBlank, isBlank)); !isBreak(c) && c != '#' || oneOf(last, `,;({[\`) {
		return false
	}
	first := skipBack(b, a.nameStart, maxBlank, func(c byte) bool { return isBlank(c) || c == '-' || c == '#' })
	before := charAt(b, first-1)
	opens := isBreak(before) || before >= 0x80 || // a byte order mark
		hasAt(b, first-len("export"), "export") || hasAt(b, first-len("ENV"), "ENV")
	code := oneOf(last, ")]>") && bytes.ContainsAny(value, "([<") || containsAny(value, "-> :: </")
	return opens && !code
}

// firstArgument tells f("name", "value") from a list of names.
func (a *assignment) firstArgument() bool {
	return charAt(a.b, skipBack(a.b, a.nameStart-1, maxBlank, isSpace)-1) == '('
}

// holdsData tells a literal from code, prose and lists of names.
func (a *assignment) holdsData(v []byte, l label) bool {
	b, digits := a.b, count(v, isDigit)
	before := charAt(b, a.nameStart-1)
	switch {
	case a.how == argument:
		return a.firstArgument()
	case before == ':' && b[a.nameEnd] == ':', hasAt(b, a.nameStart-len(".svg?"), ".svg?"):
		return false // part of an ARN, or a badge made to be shown
	case a.how == adjacent && !a.flag():
		name := a.name()
		setting := l.env || l.strength >= strong && fragments(name) == 1+2*bytes.Count(name, []byte{'_'})
		verb := !l.env && len(name) == len("pass") && hasFoldAt(name, 0, "pass")
		return setting && !verb && (a.quote != 0 && all(v, isToken) || len(v) >= 16 && digits > 0)
	case a.quote != 0:
		return true
	case charAt(b, a.start+len(v)) == ';' && b[a.start-1] == ' ' && l.rule != ruleBearer:
		return false // a statement
	case all(v, isName) && percentWords(v) >= 30 && classify(v).strength > harmless:
		return false // the name of another secret
	}
	return len(v) >= 16 || l.env || digits > 0
}
