package scan

import (
	"bytes"
	"slices"
)

const (
	minChosen = 6  // below which a password is not told from an abbreviation
	minWordy  = 12 // likewise from a keyword or a label, if it has only letters
)

// A grade is how much a value that is not random looks like a password.
type grade uint8

const (
	unlike grade = iota
	wordy        // a long row of words
	mixed        // a word with digits or a sign
	ornate       // what password policies ask for: digits, and a sign or both cases
	never        // a bar that no value reaches
)

// matchChosen matches a value that need not be random, because its name and its
// file vouch for it.
func (a *assignment) matchChosen(f *file) match {
	if a.how == argument && !a.firstArgument() || f.kind == codeFile && a.quote == 0 && a.b[a.start-1] != '=' {
		return match{}
	}
	v := a.b[a.start:a.chosenEnd()]
	if len(v) < minChosen {
		return match{}
	}
	login := f.kind == loginFile || f.kind == settingsFile && isUUID(v)
	if !login && all(v, isLetter) && len(v) < minWordy {
		return match{} // most values, and cheaper to tell than the name
	}
	l := classify(a.name())
	m := match{rule: ruleChosen, start: a.start, end: a.start + len(v)}
	switch bar := a.bar(l, f.kind); {
	case bar != never && likeness(v) >= bar:
	case login && (l.strength >= strong || l.word == "auth") && !standIn(v):
		m.rule = l.rule
	default:
		return match{}
	}
	if madeUp(f.path) {
		return match{}
	}
	return m
}

// bar returns the grade that a value needs under this name and in this place.
func (a *assignment) bar(l label, kind fileKind) grade {
	bareInCode := kind == codeFile && a.quote == 0
	switch {
	case l.strength < strong, l.strength == strong && l.word != "pass" && l.word != "secret":
		return never
	case bareInCode && !l.env && !a.inConnectionString():
		return never // a keyword argument
	case bareInCode && charAt(a.b, skip(a.b, a.start, maxName, isAlnum)) == '.':
		return never // a field
	case kind == codeFile && a.how == adjacent && !l.env:
		return never // prose
	case l.strength == strong, bareInCode, a.how == argument && !l.env, a.b[a.nameEnd] == '(':
		return ornate
	case kind == codeFile, a.how != assigned:
		return mixed
	}
	return wordy
}

func (a *assignment) inConnectionString() bool {
	before := charAt(a.b, a.nameStart-1)
	return oneOf(before, `;&?"'`) || before == ' ' && isAlnum(charAt(a.b, a.nameStart-2))
}

// chosenEnd returns where the literal stops, which is a.start if there is none.
// Unlike a token it may leave ASCII, and in quotes it may have spaces.
func (a *assignment) chosenEnd() int {
	b := a.b
	if a.quote != 0 {
		end := skip(b, a.start, longRead, func(c byte) bool { return c >= ' ' && c != a.quote })
		if charAt(b, end) != a.quote {
			return a.start
		}
		return skipBack(b, end, end-a.start, func(c byte) bool { return c == '\\' })
	}
	stops := ";,<}"
	switch {
	case oneOf(charAt(b, a.nameStart-1), "&?"):
		stops += "&"
	case a.end > a.start && a.fillsLine():
		stops = ""
	}
	end := skip(b, a.start, longRead, func(c byte) bool { return c > ' ' && !isQuote(c) && !oneOf(c, stops) })
	next := skip(b, end, maxBlank, isBlank)
	prose := next > end && !oneOf(charAt(b, next), "\r\n#;}\\") && b[a.start-1] != '=' && !a.flag()
	if prose || end-a.start == longRead {
		return a.start
	}
	return end
}

// likeness grades v against the other things that stand under the name
// "password": labels, messages, rules, defaults and the names of variables.
func likeness(v []byte) grade {
	const signs, syntax = "!@#$%^&*+?~", `()[]{}<>|\/:;,="'`
	letters, digits := count(v, isLetter), count(v, isDigit)
	if len(v) < minChosen || letters < 3 || 2*count(v, isVisible) < len(v) || standIn(v) || stockPassword(v) || namesSetting(v) {
		return unlike
	}
	capital := isUpper(v[0]) && isLower(v[1])
	bothCases := count(v, isUpper) > 0 && count(v, isLower) > 0
	switch {
	case bytes.ContainsRune(v, ' '):
		if !passphrase(v) {
			return unlike
		}
		return wordy
	case bytes.ContainsAny(v, syntax) && (!capital || digits == 0):
		return unlike
	case digits > 0 && (bothCases || bytes.ContainsAny(v, signs)):
		return ornate
	case digits > 0, bytes.ContainsAny(v[1:len(v)-1], signs), capital && fragments(v) > 2 && v[len(v)-1] == '!':
		return mixed
	case len(v) >= minWordy && all(v, func(c byte) bool { return isLetter(c) || c == '-' }) && (!capital || count(v, isUpper) > 1):
		return wordy
	}
	return unlike
}

// standIn reports whether v takes the place of a secret, or says where it is.
func standIn(v []byte) bool {
	variable := oneOf(v[0], "$*&@") && all(bytes.TrimSuffix(v[1:], []byte("@")), isName) && !isUpper(charAt(v, 1))
	return variable || v[0] == '/' || reference(v) || placeholder(v) || percentPatterned(v) >= 50 ||
		harmlessPrefix(v) || containsAny(v, "... :: __ ://")
}

// namesSetting reports whether v is an identifier that speaks of a secret or of
// a trial, as DB_PASSWORD_2, vault.db2.pw and local-dev-1 do.
func namesSetting(v []byte) bool {
	if !all(v, isName) {
		return false
	}
	if count(v, isLower) == 0 && bytes.ContainsRune(v, '_') {
		return true
	}
	if isUpper(v[0]) && isDigit(v[len(v)-1]) && count(v, isLower) > 0 && all(v, isAlnum) {
		return false // MySecretGarden42 is no name in any convention
	}
	return containsAny(bytes.ToLower(v), "password passwd secret") || slices.ContainsFunc(splitWords(v), func(word string) bool {
		return listed(passwordWords, word) || listed(" key token test dev development local default ", word)
	})
}

// passphrase tells a row of words from a sentence, which has short words,
// capitals or punctuation.
func passphrase(v []byte) bool {
	words := bytes.Fields(v)
	return len(words) >= 3 && !containsAny(v, "pass must") && !slices.ContainsFunc(words, func(word []byte) bool {
		return len(word) < 4 || !all(word, isLower)
	})
}
