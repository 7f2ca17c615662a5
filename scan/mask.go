package scan

import (
	"cmp"
	"slices"
	"strings"
)

const masked = "[redacted]"

// Mask returns a title or shell command with each secret replaced by
// "[redacted]". Beyond what [Scanner.MaskKnown] does, it masks any word that
// looks generated and is not plainly an id or a path.
func (s *Scanner) Mask(text string) string {
	text = s.MaskKnown(text)
	return redact(text, randomWords([]byte(text)))
}

// MaskKnown masks only what its shape or its context shows to be a secret, for
// text that a wrong guess would spoil: a commit message, or a caller's id. It is
// stricter than a scan of a file: PASSWORD=x, --password=x and a URL's password
// go however weak they are, and no override applies.
func (s *Scanner) MaskKnown(text string) string {
	p := s.newPass("")
	p.command, p.report.unbounded = true, true
	content := []byte(text)
	p.whole(content)
	return redact(text, append(wholeKeys(content, p.report.finish()), optionPasswords(content)...))
}

func redact(text string, found []Finding) string {
	slices.SortFunc(found, func(a, b Finding) int { return cmp.Compare(a.Start, b.Start) })

	var out strings.Builder
	var done int64
	for _, f := range found {
		if f.Start >= done {
			out.WriteString(text[done:f.Start])
			out.WriteString(masked)
		}
		done = max(done, f.end())
	}
	out.WriteString(text[done:])
	return out.String()
}

// MaskArgs returns a copy of argv with [Scanner.Mask] applied to each argument.
// It also masks a value that only the arguments before it show to be secret, as
// in "--token VALUE" and "curl -u user:PASSWORD".
func (s *Scanner) MaskArgs(argv []string) []string {
	out := slices.Clone(argv)
	var cmd commandLine
	for i, arg := range argv {
		at := cmd.password(arg)
		if i > 0 && secretArgument(argv[i-1], arg) {
			at = 0
		}
		out[i] = s.Mask(arg[:at])
		if at < len(arg) {
			out[i] += masked
		}
	}
	return out
}

// secretArgument reports whether name, a flag or a setting, makes value secret.
func secretArgument(name, value string) bool {
	n, v := []byte(name), []byte(value)
	if value == "" || len(n) > 2*maxName || !all(n, isName) || strings.HasPrefix(name, "--no-") || strings.HasPrefix(value, "--") {
		return false
	}
	l := classify(n)
	if strings.HasPrefix(name, "-") && l.strength >= strong {
		return true
	}
	return all(v, isVisible) && l.accepts(v)
}
