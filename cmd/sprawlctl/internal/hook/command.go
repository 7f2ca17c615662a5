package hook

import (
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sprawlctl/sprawl/errs"
)

// PortableProgram is how settings name this program when the PATH leads to it.
// Only such settings work on another machine.
const PortableProgram = "sprawlctl"

// orWarn makes a warning of what this program cannot catch: its absence (127),
// a kill, or a crash of the runtime (2). Hosts take those for a veto.
const orWarn = " || exit 1"

// Program returns how settings should name the running program.
func Program(ctx context.Context) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if found, err := exec.LookPath(PortableProgram); err == nil && sameFile(ctx, found, self) {
		return PortableProgram, nil
	}
	return filepath.ToSlash(self), nil
}

// command returns the line for a host's shell on the system goos.
func (h *Host) command(program, goos string) (string, error) {
	// On Windows it may be cmd, PowerShell or bash, which share neither a way to
	// quote nor "||".
	windows := goos == "windows"
	if windows && Quote(program) != program || !utf8.ValidString(program) {
		return "", errs.New(errs.Unsupported, "the path %q cannot be written as a hook's command", program).
			WithHint("put sprawlctl on the PATH, and run it from there")
	}
	line := Quote(program) + " hook run " + h.Name
	if !windows {
		line += orWarn
	}
	return line, nil
}

// programOf returns the program of a command as install writes it, on any
// machine. A person's own command that also calls sprawlctl is not ours.
func (h *Host) programOf(command string) (program string, ours bool) {
	line, guarded := strings.CutSuffix(command, orWarn)
	word, ok := strings.CutSuffix(line, " hook run "+h.Name)
	program = unquote(word)
	if !ok || Quote(program) != word {
		return "", false
	}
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
