package gitdir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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

// BaseRules returns the rules that come from outside the work tree, and a
// digest that changes whenever they do.
func (d *Dir) BaseRules() (ignore *Ignore, attrs *Attributes, digest [32]byte, err error) {
	system := ""
	if !envBool("GIT_ATTR_NOSYSTEM") {
		system = filepath.Join(systemFolder(), "gitattributes")
	}
	sum := sha256.New()
	_, _ = fmt.Fprintln(sum, d.ignoreCase)
	read := func(path string) []byte {
		var content []byte
		if err == nil && path != "" {
			// git, too, goes on without a file that it may not read.
			if content, err = readPath(d.Git, path); absent(err) || errors.Is(err, fs.ErrPermission) {
				err = nil
			}
		}
		_, _ = fmt.Fprintf(sum, "%d\n%s", len(content), content)
		return content
	}
	ignore = (&Ignore{fold: d.ignoreCase}).
		Push("", read(d.userRules("core.excludesFile", "ignore"))).
		Push("", read(d.Common.Path("info/exclude")))
	attrs = newAttributes(read(d.Common.Path("info/attributes")), d.ignoreCase).
		Push("", read(system)).
		Push("", read(d.userRules("core.attributesFile", "attributes")))
	if err != nil {
		return nil, nil, digest, err
	}
	return ignore, attrs, [32]byte(sum.Sum(nil)), nil
}

// userRules returns the path of the user's own file of rules, or "".
func (d *Dir) userRules(key, xdgName string) string {
	path, ok := d.Config.Get(key)
	switch {
	case !ok:
		return xdgPath(xdgName)
	case path == "" || path == os.DevNull:
		return ""
	}
	return resolve(d.Root, expandHome(strings.TrimPrefix(path, ":(optional)")))
}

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
	path, name := subject(path, g.fold)
	for ; g.rules != nil && name != ""; g = g.below {
		relative, ok := g.scope.relative(path)
		if !ok {
			continue
		}
		rules := g.rules()
		for i := len(rules) - 1; i >= 0; i-- {
			if rule := &rules[i]; rule.mayMatch(name) && rule.match(relative, name, folder) {
				return !rule.negated
			}
		}
	}
	return false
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
