package gitrules

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Attrs are the attributes that decide what `git add` stores for a path.
// Each is "" where it is unspecified or has a value that git disregards.
type Attrs struct {
	Filter   string // the driver's name, such as "lfs"
	Text     string // "set", "unset" or "auto"; the older crlf attribute counts
	EOL      string // "lf" or "crlf"
	Encoding string // working-tree-encoding, unless it is UTF-8
	Ident    bool
}

// Attributes is an immutable stack of attributes files, safe for concurrent
// use. It starts from [NewAttributes].
type Attributes struct {
	fold  bool
	files []*attrFile // highest priority first, which info/attributes always has
}

type attrFile struct {
	scope  scope
	parsed func() attrRules
}

type attrRules struct {
	rules  []attrRule
	macros map[string][]attrState
}

type attrRule struct {
	pattern
	states []attrState
}

type attrState struct {
	name  string
	form  byte // '+' set, '-' unset, '!' unspecified, '=' has a value
	value string
}

// NewAttributes returns a stack of the content of info/attributes alone. fold is
// git's core.ignoreCase.
func NewAttributes(info []byte, fold bool) *Attributes {
	const builtin = "[attr]binary -diff -merge -text"
	return &Attributes{fold, []*attrFile{newAttrFile("", string(info), fold), newAttrFile("", builtin, fold)}}
}

func newAttrFile(dir, content string, fold bool) *attrFile {
	return &attrFile{newScope(dir, fold), sync.OnceValue(func() attrRules { return parseAttributes(content, fold) })}
}

// Push returns a with the .gitattributes of dir on top. It is parsed when
// first needed.
func (a *Attributes) Push(dir string, content []byte) *Attributes {
	if len(content) == 0 {
		return a
	}
	file := newAttrFile(dir, string(content), a.fold)
	return &Attributes{a.fold, slices.Concat(a.files[:1], []*attrFile{file}, a.files[1:])}
}

// Of returns the attributes of the file at path.
func (a *Attributes) Of(path string) Attrs {
	path, name := subject(path, a.fold)
	var decided []attrState
	for _, file := range a.files {
		relative, ok := file.scope.relative(path)
		if !ok || name == "" {
			continue
		}
		rules := file.parsed().rules
		for i := len(rules) - 1; i >= 0; i-- {
			if rule := &rules[i]; rule.mayMatch(name) && rule.match(relative, name, false) {
				decided = a.decide(decided, rule.states)
			}
		}
	}
	return summarize(decided)
}

// decide adds those of states that nothing of higher priority has decided. A
// macro expands only when it is newly set, so a cycle of macros ends.
func (a *Attributes) decide(decided, states []attrState) []attrState {
	for _, state := range slices.Backward(states) {
		if slices.ContainsFunc(decided, func(s attrState) bool { return s.name == state.name }) {
			continue
		}
		decided = append(decided, state)
		if state.form == '+' {
			decided = a.decide(decided, a.macro(state.name))
		}
	}
	return decided
}

func (a *Attributes) macro(name string) []attrState {
	for _, file := range a.files {
		if file.scope != "" { // git allows no macro in a subfolder
			continue
		}
		if states, ok := file.parsed().macros[name]; ok {
			return states
		}
	}
	return nil
}

func summarize(decided []attrState) (attrs Attrs) {
	var text, crlf attrState
	for _, s := range decided {
		switch s.name {
		case "filter":
			attrs.Filter = s.value
		case "text":
			text = s
		case "crlf":
			crlf = s
		case "eol":
			if s.value == "lf" || s.value == "crlf" {
				attrs.EOL = s.value
			}
		case "working-tree-encoding":
			if name := Lower(s.value); name != "utf-8" && name != "utf8" {
				attrs.Encoding = s.value
			}
		case "ident":
			attrs.Ident = s.form == '+'
		}
	}
	if text.textMode() == "" {
		text = crlf
	}
	attrs.Text = text.textMode()
	if text.value == "input" && attrs.EOL == "" {
		attrs.EOL = "lf"
	}
	return attrs
}

func (s attrState) textMode() string {
	switch {
	case s.form == '+' || s.value == "input":
		return "set"
	case s.form == '-':
		return "unset"
	case s.value == "auto":
		return "auto"
	}
	return ""
}

// parseAttributes drops the lines that git drops with a warning.
func parseAttributes(content string, fold bool) attrRules {
	const tooLong = 2048
	parsed := attrRules{macros: map[string][]attrState{}}
	for _, line := range ruleLines(content) {
		text := strings.TrimLeft(line, blanks)
		if text == "" || text[0] == '#' || len(line) >= tooLong {
			continue
		}
		glob, rest := cutGlob(text)
		states, ok := parseStates(rest)
		switch macro, isMacro := strings.CutPrefix(glob, "[attr]"); {
		case !ok || strings.HasPrefix(glob, "!"):
		case isMacro && macro != "":
			parsed.macros[macro] = states
		default:
			parsed.rules = append(parsed.rules, attrRule{compilePattern(glob, fold), states})
		}
	}
	return parsed
}

// cutGlob splits a line after its pattern, which may be quoted as in C.
func cutGlob(line string) (glob, rest string) {
	if line[0] == '"' {
		if glob, rest, ok := unquote(line[1:]); ok {
			return glob, rest
		}
	}
	if end := strings.IndexAny(line, blanks); end >= 0 {
		return line[:end], line[end:]
	}
	return line, ""
}

// unquote reads up to the closing quote. Unlike [strconv.Unquote] it keeps
// bytes that are not UTF-8, and knows only C's escapes.
func unquote(s string) (text, rest string, ok bool) {
	var out []byte
	for s != "" && s[0] != '"' {
		if s[0] != '\\' {
			out, s = append(out, s[0]), s[1:]
			continue
		}
		c, _, tail, err := strconv.UnquoteChar(s, '"')
		if err != nil || strings.IndexByte("xuU", s[1]) >= 0 {
			return "", "", false
		}
		out, s = append(out, byte(c)), tail
	}
	rest, ok = strings.CutPrefix(s, `"`)
	return string(out), rest, ok
}

func parseStates(text string) ([]attrState, bool) {
	var states []attrState
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(blanks, r) }) {
		name, value, valued := strings.Cut(field, "=")
		state := attrState{name: name, form: '+'}
		if field[0] == '-' || field[0] == '!' {
			state.name, state.form = name[1:], field[0]
		} else if valued {
			state.form, state.value = '=', value
		}
		if state.name == "" || state.name[0] == '-' || wordLength(state.name, "-._") < len(state.name) {
			return nil, false
		}
		states = append(states, state)
	}
	return states, true
}
