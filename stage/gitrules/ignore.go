// Package gitrules matches paths against .gitignore and .gitattributes files
// exactly as git does.
package gitrules

import (
	"strings"
	"sync"
)

// An Ignore is an immutable stack of ignore files, safe for concurrent use.
// The zero value ignores nothing.
type Ignore struct {
	below *Ignore
	fold  bool
	scope scope
	rules func() []ignoreRule // nil at the bottom
}

type ignoreRule struct {
	pattern
	negated bool
}

// NewIgnore returns an empty stack. fold is git's core.ignoreCase.
func NewIgnore(fold bool) *Ignore { return &Ignore{fold: fold} }

// Push returns g with the .gitignore of dir on top. It is parsed when first
// needed.
func (g *Ignore) Push(dir string, content []byte) *Ignore {
	if len(content) == 0 {
		return g
	}
	text := string(content)
	return &Ignore{
		below: g, fold: g.fold, scope: newScope(dir, g.fold),
		rules: sync.OnceValue(func() []ignoreRule { return parseIgnore(text, g.fold) }),
	}
}

// Match reports whether git ignores path, given that it ignores none of its
// parents.
func (g *Ignore) Match(path string, folder bool) bool {
	matched, _ := g.decide(path, folder)
	return matched
}

// Covers reports whether a file matches as in a sparse checkout, where the nearest of
// it and its parents that has a rule decides.
func (g *Ignore) Covers(path string) bool {
	for folder := false; path != ""; folder = true {
		if matched, decided := g.decide(path, folder); decided {
			return matched
		}
		path = path[:max(strings.LastIndexByte(path, '/'), 0)]
	}
	return false
}

func (g *Ignore) decide(path string, folder bool) (matched, decided bool) {
	path, name := subject(path, g.fold)
	for ; g.rules != nil && name != ""; g = g.below {
		relative, ok := g.scope.relative(path)
		if !ok {
			continue
		}
		rules := g.rules()
		for i := len(rules) - 1; i >= 0; i-- {
			if rule := &rules[i]; rule.mayMatch(name) && rule.match(relative, name, folder) {
				return !rule.negated, true
			}
		}
	}
	return false, false
}

func parseIgnore(content string, fold bool) []ignoreRule {
	var rules []ignoreRule
	for _, line := range ruleLines(content) {
		glob := strings.TrimRight(line, " ")
		if escapes := len(glob) - len(strings.TrimRight(glob, `\`)); escapes%2 == 1 && glob != line {
			glob += " "
		}
		if glob != "" && glob[0] != '#' {
			glob, negated := strings.CutPrefix(glob, "!")
			rules = append(rules, ignoreRule{compilePattern(glob, fold), negated})
		}
	}
	return rules
}
