package fsguard

import (
	"fmt"
	"hash/fnv"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/sprawlctl/sprawl/errs"
)

const (
	gitName   = ".git"
	stateName = ".sprawling"
	nameLimit = 255 // bytes in one component
)

// CheckName reports whether a file or folder, or with link a symbolic link,
// may be written under this one component. It returns [errs.Reserved] for
// whatever some filesystem would take for .git or .sprawling, or for a link
// named .gitmodules, and [errs.Invalid] for what is no name on this system.
func CheckName(name string, link bool) error {
	if code, why := nameFault(name, link); code != "" {
		return refusedName(code, name, why)
	}
	return nil
}

// Skipped reports whether name is git's or ours, and so never captured: .git,
// .sprawling, and what sprawl builds under one name before it gives it another.
func Skipped(name string) bool {
	switch {
	case name == gitName, name == stateName:
		return true
	case hiddenWith(name, ownPart), hiddenWith(name, ".sprawl.staging"): // a file; a bundle or its restored copy
		return true
	case name == "..git.part": // a new worktree's .git file
		return true
	}
	return strings.HasPrefix(name, ".git-init-") && strings.HasSuffix(name, ".staging") // a new repository
}

// Temporary reports whether name is a .NAME.part or .NAME.staging that is not
// [Skipped]. It may be another program's unfinished write, or an ordinary file.
func Temporary(name string) bool {
	return (isPart(name) || hiddenWith(name, ".staging")) && !Skipped(name)
}

func isPart(name string) bool { return hiddenWith(name, ".part") }

func hiddenWith(name, suffix string) bool {
	return len(name) > 1+len(suffix) && name[0] == '.' && strings.HasSuffix(name, suffix)
}

// ownPart ends the parts written in a workspace. A stale part is deleted unsaved,
// and a plain ".<name>.part" there may be some other program's download.
const ownPart = ".sprawl.part"

func partName(name string) string { return siblingName(name, ".part") }

// siblingName returns the sibling in which name is written. A name too long to
// wrap is cut between characters, and kept distinct by a hash.
func siblingName(name, suffix string) string {
	room := nameLimit - 1 - len(suffix)
	if len(name) > room {
		hash := fnv.New64a()
		hash.Write([]byte(name))
		name = fmt.Sprintf("%s-%016x", strings.ToValidUTF8(name[:room-17], ""), hash.Sum64())
	}
	return "." + name + suffix
}

func refusedName(code errs.Code, path, why string) error {
	err := errs.New(code, "path %q %s", path, why)
	if code == errs.Reserved {
		return err.WithHint("sprawl never writes there; choose another path")
	}
	return err.WithHint("give a path relative to the workspace, such as docs/notes.txt")
}

func nameFault(name string, link bool) (code errs.Code, why string) {
	if name != "" && (name[0] == '.' || name[0] >= utf8.RuneSelf || strings.ContainsAny(name, `~\`)) {
		for piece := range strings.SplitSeq(name, `\`) {
			if why := reserved(barest(piece), link); why != "" {
				return errs.Reserved, why
			}
		}
	}
	why = malformed(name)
	if why == "" && runtime.GOOS == "windows" {
		why = unfitForWindows(name)
	}
	if why != "" {
		return errs.Invalid, why
	}
	return "", ""
}

// malformed says why name could lead anywhere but to an entry of its folder.
func malformed(name string) string {
	switch {
	case name == "":
		return "has an empty component"
	case name == "." || name == "..":
		return `has a "." or ".." component`
	case strings.IndexByte(name, 0) >= 0:
		return "holds a NUL byte"
	case strings.IndexByte(name, '/') >= 0:
		return "is more than one name"
	case runtime.GOOS == "windows" && strings.ContainsAny(name, `\:`):
		return "holds a backslash or a colon"
	}
	return ""
}

// barest strips from name all that NTFS or HFS+ would overlook. Like git's
// fsck, it stops at the first thing that is not a character.
func barest(name string) string {
	name = strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, name[:validPrefix(name)])
	name, _, _ = strings.Cut(name, ":")
	return strings.TrimRight(name, ". ")
}

func validPrefix(s string) int {
	for i, r := range s {
		if r == 0xfffe || r == 0xffff || r == utf8.RuneError && !strings.HasPrefix(s[i:], "\ufffd") {
			return i
		}
	}
	return len(s)
}

func reserved(name string, link bool) string {
	switch {
	case strings.EqualFold(name, gitName), strings.EqualFold(name, "git~1"):
		return "is reserved for git"
	case strings.EqualFold(name, stateName), strings.EqualFold(name, "sprawl~1"):
		return "is reserved for sprawl"
	case link && (strings.EqualFold(name, ".gitmodules") || shortGitmodules(name)):
		return "would make .gitmodules a link, which git refuses"
	}
	return ""
}

// shortGitmodules matches the 8.3 names that NTFS can give .gitmodules: four
// plain ones, then those made from a hash of the name.
func shortGitmodules(name string) bool {
	stem, number, _ := strings.Cut(name, "~")
	if len(name) != 8 || number == "" || number[0] == '0' || strings.Trim(number, "0123456789") != "" {
		return false
	}
	return strings.EqualFold(stem, "gitmod") && number <= "4" || strings.EqualFold(stem, "gi7eba"[:len(stem)])
}

func unfitForWindows(name string) string {
	if strings.ContainsAny(name, `<>:"|?*\`) || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) {
		return "holds a character that Windows forbids"
	}
	if strings.TrimRight(name, ". ") != name {
		return "ends in a dot or a space, which Windows drops"
	}
	stem, _, _ := strings.Cut(name, ".")
	stem = strings.ToUpper(strings.TrimRight(stem, " "))
	if strings.HasPrefix(stem, "COM") || strings.HasPrefix(stem, "LPT") {
		if n := stem[3:]; utf8.RuneCountInString(n) == 1 && strings.Contains("123456789¹²³", n) {
			return "names a Windows device"
		}
	}
	switch stem {
	case "CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$":
		return "names a Windows device"
	}
	return ""
}
