package scan

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"
)

const masked = "[redacted]"

// Mask returns a title, subject or shell command with each secret replaced by
// "[redacted]". It is stricter than a scan of a file: PASSWORD=x, --password=x
// and a URL's password go however weak they are, and no override applies.
func (s *Scanner) Mask(text string) string {
	p := s.newPass("")
	p.command, p.report.unbounded = true, true
	content := []byte(text)
	p.whole(content)
	found := append(wholeKeys(content, p.report.finish()), optionPasswords(content)...)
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
		if out[i] = s.Mask(arg[:at]); at < len(arg) {
			out[i] += masked
		}
	}
	return out
}

// A commandLine follows the words of a command for the short options that take
// a password in a few well-known programs.
type commandLine struct{ program, previous string }

// password returns where a password starts in the next word, or len(word).
func (c *commandLine) password(word string) int {
	previous := c.previous
	c.previous = word
	switch {
	case c.program == "curl" && listed(" -u --user -U --proxy-user ", previous) && strings.Contains(word, ":"):
		return strings.IndexByte(word, ':') + 1
	case strings.HasPrefix(c.program, "mysql") && strings.HasPrefix(word, "-p"):
		return len("-p")
	case (c.program == "sshpass" || c.program == "login") && previous == "-p":
		c.program = ""
		return 0
	case listed(" | || && ; ", word):
		c.program = ""
	case listed(" curl mysql mysqldump mysqladmin sshpass login ", path.Base(word)):
		c.program = path.Base(word)
	}
	return len(word)
}

// optionPasswords finds what [commandLine] does in the text of a shell command.
func optionPasswords(text []byte) []Finding {
	var found []Finding
	var cmd commandLine
	for i := 0; i < len(text); i++ {
		end := skip(text, i, len(text), func(c byte) bool { return !isSpace(c) })
		if end == i {
			continue
		}
		if start := i + cmd.password(string(text[i:end])); start < end {
			if quote := bytes.IndexAny(text[i:min(start+1, end)], `"'`); quote >= 0 {
				start = max(start, i+quote+1)
				end = skip(text, start, len(text), func(c byte) bool { return c != text[i+quote] })
			}
			if start < end && !reference(text[start:end]) {
				found = append(found, Finding{Start: int64(start), Length: int64(end - start)})
			}
		}
		i = end
	}
	return found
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
