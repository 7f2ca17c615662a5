package scan

import (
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
	p.whole([]byte(text))
	found := p.report.finish()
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
// It also masks a value that only the argument before it shows to be secret, as
// in "--token VALUE" and "-u user:PASSWORD".
func (s *Scanner) MaskArgs(argv []string) []string {
	out := slices.Clone(argv)
	for i, arg := range argv {
		out[i] = s.Mask(arg)
		if i == 0 {
			continue
		}
		previous, program := argv[i-1], path.Base(argv[0])
		user, _, paired := strings.Cut(out[i], ":")
		switch {
		case secretArgument(previous, arg),
			previous == "-p" && (program == "sshpass" || slices.Contains(argv[:min(i, 3)], "login")):
			out[i] = masked
		case paired && program == "curl" && listed(" -u --user -U --proxy-user ", previous):
			out[i] = user + ":" + masked
		case len(arg) > 2 && strings.HasPrefix(arg, "-p") && strings.HasPrefix(program, "mysql"):
			out[i] = "-p" + masked
		}
	}
	return out
}

// secretArgument reports whether name, a flag or a setting, makes value secret.
func secretArgument(name, value string) bool {
	n, v := []byte(name), []byte(value)
	if value == "" || len(n) > 2*maxName || !all(n, isName) || strings.HasPrefix(value, "--") {
		return false
	}
	l := classify(n)
	if strings.HasPrefix(name, "-") && l.strength >= strong {
		return true
	}
	return all(v, isVisible) && l.accepts(v)
}
