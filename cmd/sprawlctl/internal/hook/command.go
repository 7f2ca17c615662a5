package hook

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// PortableProgram is how settings name this program when the PATH leads to it.
// Only such settings work on another machine.
const PortableProgram = "sprawlctl"

// guard matches what follows the command in any release's settings.
const guard = `( \|\| exit 1| \|\| echo '\{[^']*\}'|; exit 0)?`

// cannotRun is what the person is told at each prompt if the program is missing.
const cannotRun = "sprawlctl is missing or has crashed, so nothing that the agent does can be undone"

// Program returns how settings should name the running program.
func Program() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if found, err := exec.LookPath(PortableProgram); err == nil && fsguard.Same(found, self) {
		return PortableProgram, nil
	}
	return filepath.ToSlash(self), nil
}

// command returns the line for a host's shell on the system goos. It answers in this
// program's place if that is absent, is killed or crashes, which hosts take for a veto.
func (h *Host) command(program, goos string, at moment) (string, error) {
	// On Windows it may be cmd, PowerShell or bash, which share neither a way to
	// quote nor "||".
	windows := goos == "windows"
	if windows && Quote(program) != program || !utf8.ValidString(program) {
		return "", errs.New(errs.Unsupported, "the path %q cannot be written as a hook's command", program).
			WithHint("put sprawlctl on the PATH, and run it from there")
	}
	line := Quote(program) + " hook run " + h.Name
	switch {
	case windows && h.format == byShell:
		return line + "; exit 0", nil
	case windows:
		return line, nil
	case at == atPrompt:
		return line + " || echo '" + h.notice(cannotRun) + "'", nil
	}
	return line + " || echo '{}'", nil
}

// programOf returns the program of a command as install writes it, on any
// machine. A person's own command that also calls sprawlctl is not ours.
func (h *Host) programOf(command string) (program string, ours bool) {
	if !strings.Contains(command, " hook run "+h.Name) {
		return "", false
	}
	parts := regexp.MustCompile(`(?s)^(.*) hook run ` + h.Name + guard + `$`).FindStringSubmatch(command)
	if parts == nil || Quote(unquote(parts[1])) != parts[1] {
		return "", false
	}
	program, guarded := unquote(parts[1]), parts[2] != ""
	name := path.Base(program)
	self, _ := os.Executable()
	return program, strings.HasPrefix(name, PortableProgram) || guarded && name == filepath.Base(self)
}

// Quote makes one word of text. A backslash goes outside the quotes for fish,
// and a dollar sign for Gemini, which expands variables before any shell does.
func Quote(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-+:", r)
	}
	if !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `$`, `'\$'`).Replace(text) + "'"
}

func unquote(word string) string {
	word = strings.TrimSuffix(strings.TrimPrefix(word, "'"), "'")
	return strings.NewReplacer(`'\''`, `'`, `'\\'`, `\`, `'\$'`, `$`).Replace(word)
}
