package gitrules

import (
	"strings"
	"sync"

	"github.com/git-pkgs/gitignore"
)

// A pattern is one glob of an ignore or attributes file. Package gitignore
// matches the wildcards, but is slow enough to dominate a walk, so it is asked
// only about paths that hold the pattern's literal text.
type pattern struct {
	last       byte // that every match ends with; 0 if unknown
	anywhere   bool // has no slash, so it is matched against the last component
	folderOnly bool
	starred    bool // is prefix, one star and suffix
	slashes    int  // in every match; -1 if that varies

	prefix, longest, suffix string
	wild                    func() *gitignore.Matcher // nil: prefix is the whole pattern
}

// compilePattern compiles a line without its "!". With fold, it matches paths
// that have been through Lower.
func compilePattern(glob string, fold bool) pattern {
	glob, folderOnly := strings.CutSuffix(glob, "/")
	p := compileGlob(strings.TrimPrefix(glob, "/"), fold)
	p.folderOnly, p.anywhere = folderOnly, !strings.Contains(glob, "/")
	return p
}

// compileGlob returns a pattern that must match a whole path.
func compileGlob(glob string, fold bool) pattern {
	if fold {
		glob = strings.ReplaceAll(Lower(glob), "[:upper:]", "[:lower:]")
	}
	glob, literals, ok := splitGlob(glob)
	if !ok {
		return pattern{} // matches no path, as none is empty
	}
	p := pattern{prefix: literals[0], slashes: strings.Count(glob, "/")}
	if strings.Contains(glob, "**") {
		p.slashes = -1
	}
	for _, literal := range literals {
		p.suffix = strings.TrimPrefix(literal, "/") // "**/" can match nothing at all
		if len(p.suffix) > len(p.longest) {
			p.longest = p.suffix
		}
	}
	if p.suffix != "" {
		p.last = p.suffix[len(p.suffix)-1]
	}
	p.starred = len(literals) == 2 && p.suffix == literals[1] && glob == p.prefix+"*"+p.suffix
	if len(literals) > 1 {
		p.wild = sync.OnceValue(func() *gitignore.Matcher {
			// Negated, a rule is tried on the path alone and not on its parents.
			// The final slash shields trailing spaces.
			m := gitignore.New("")
			m.AddPatterns([]byte("!/"+glob+"/"), "")
			return m
		})
	}
	return p
}

// splitGlob returns the literal runs around glob's wildcards, and glob in a
// spelling that package gitignore reads as git does: it would take any slash
// for a separator, even an escaped one or one in brackets. A malformed glob is
// not ok, and matches nothing.
func splitGlob(glob string) (respelled string, literals []string, ok bool) {
	var out, run []byte
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; c {
		case '*', '?':
			out = append(out, c)
		case '[':
			class, ok := respellClass(glob[i:])
			if !ok {
				return "", nil, false
			}
			out, i = append(out, class...), i+len(class)-1
		case '\\':
			i++
			if i == len(glob) {
				return "", nil, false
			}
			if glob[i] != '/' {
				out = append(out, c)
			}
			fallthrough
		default:
			out, run = append(out, glob[i]), append(run, glob[i])
			continue
		}
		literals, run = append(literals, string(run)), run[:0]
	}
	return string(out), append(literals, string(run)), true
}

// respellClass returns the bracket expression that glob starts with, in as
// many bytes, none of them a slash. Since no name holds a slash, a range can
// end just short of it and a lone one can become NUL.
func respellClass(glob string) ([]byte, bool) {
	first := 1
	if strings.HasPrefix(glob, "[!") || strings.HasPrefix(glob, "[^") {
		first++
	}
	class := []byte(glob[:first])
	for i := first; i < len(glob); i = len(class) {
		rest := glob[i:]
		switch {
		case rest[0] == ']' && i > first:
			return append(class, ']'), true
		case rest[0] == '\\' && len(rest) > 1 && rest[1] != '/':
			class = append(class, rest[:2]...)
		case strings.HasPrefix(rest, "[:") && strings.HasPrefix(rest[2+wordLength(rest[2:], ""):], ":]"):
			class = append(class, rest[:strings.IndexByte(rest, ']')+1]...)
		case rest[0] != '/':
			class = append(class, rest[0])
		case glob[i-1] == '-' && i > first+1:
			class = append(class, '/'-1)
		case strings.HasPrefix(rest, "/-") && !strings.HasPrefix(rest, "/-]"):
			class = append(class, '/'+1)
		default:
			class = append(class, 0)
		}
	}
	return nil, false
}

// mayMatch is the test that rejects nearly every path, kept small enough to
// be inlined. No name is empty.
func (p *pattern) mayMatch(name string) bool {
	return p.last == 0 || p.last == name[len(name)-1]
}

// match reports whether p matches path, whose last component is name.
func (p *pattern) match(path, name string, folder bool) bool {
	if p.anywhere {
		path = name
	}
	switch {
	case p.folderOnly && !folder:
		return false
	case p.wild == nil:
		return path == p.prefix
	}
	return strings.HasPrefix(path, p.prefix) && strings.HasSuffix(path, p.suffix) && strings.Contains(path, p.longest) &&
		(p.slashes < 0 || p.slashes == strings.Count(path, "/")) &&
		(p.starred && len(path) >= len(p.prefix)+len(p.suffix) || p.wild().MatchDetail(path+"/").Matched)
}

// MatchGlob matches glob against all of text, as config conditions do.
func MatchGlob(glob, text string, fold bool) bool {
	if fold {
		text = Lower(text)
	}
	p := compileGlob(glob, fold)
	return text != "" && p.match(text, "", false)
}

// A scope is the folder that a file of rules governs: "" or a path with a
// final slash.
type scope string

func newScope(dir string, fold bool) scope {
	switch {
	case dir == "":
		return ""
	case fold:
		dir = Lower(dir)
	}
	return scope(dir + "/")
}

// subject returns path as patterns see it, and its last component.
func subject(path string, fold bool) (folded, name string) {
	if fold {
		path = Lower(path)
	}
	return path, path[strings.LastIndexByte(path, '/')+1:]
}

// relative returns path from s, if it lies below.
func (s scope) relative(path string) (string, bool) { return strings.CutPrefix(path, string(s)) }

// ruleLines returns the lines of a file of rules.
func ruleLines(content string) []string {
	lines := strings.Split(strings.TrimPrefix(content, byteOrderMark), "\n")
	for i, line := range lines {
		lines[i], _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), "\x00")
	}
	return lines
}
