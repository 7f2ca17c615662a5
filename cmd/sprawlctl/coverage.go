package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// listed is how many lines a list gets in a summary.
const listed = 20

// inLine is how many paths a list gets that is summed up in one line.
const inLine = 5

const protectHint = "`git config --add sprawl.protect PATTERN` has it saved"

// inWords says why a path with that reason is not saved, and where there is one, the
// way to lift it.
func inWords(why stage.Reason) string {
	return cmp.Or(map[stage.Reason]string{
		stage.Ignored:           "ignored by git, and not in the vault; see sprawl.skip and sprawl.vault",
		stage.Generated:         "made by a tool, and not in the vault",
		stage.Large:             "over sprawl.maxFileSize, and not in the vault; past 1 GiB, " + protectHint,
		stage.OverBudget:        "no room within sprawl.maxBytes; `sprawlctl prune` makes some, and it is then saved",
		stage.Sensitive:         "holds a secret, and is not in the vault; `sprawlctl scan` shows where, and how to allow it",
		stage.Bulky:             "ignored, and over 5,000 files or 512 MiB, or one file over 1 GiB; " + protectHint + "; or a new folder past sprawl.maxPaths or sprawl.maxDepth",
		stage.Junction:          "a junction or other reparse point",
		stage.Special:           "a socket, pipe or device",
		stage.Unreadable:        "unreadable, still changing, or a name that git refuses",
		stage.OtherVCS:          "another version control system's folder, and not in the vault",
		stage.Worktree:          "another worktree",
		stage.Temporary:         "SQLite's shared memory, or under the strict policy another program's unfinished write",
		stage.Forgotten:         "purged by `sprawlctl forget`",
		stage.Nested:            "a nested repository: its files are saved, its .git is not; `sprawlctl status` says why",
		timeline.OutsideEffects: "effects outside the workspace are not covered",
		timeline.Overlapped:     "another run's step was open meanwhile",
		timeline.Unattended:     "it was closed late, and may include edits by others",
		timeline.NotCaptured:    "the checkpoint after it was refused, so it includes all edits since",
	}[why], string(why))
}

func (p *printer) grade(g repo.Grade) painted {
	return p.paint(map[repo.Grade]colour{repo.Complete: green, repo.Partial: yellow, repo.Unavailable: red}[g], string(g))
}

func whyNotSaved(x stage.Exclusion) string {
	if x.Rebuilt {
		return "a build makes it again; " + protectHint
	}
	return inWords(x.Reason)
}

func whyPrivate(why stage.Reason) string {
	return cmp.Or(map[stage.Reason]string{
		stage.Ignored:    "ignored by git",
		stage.Generated:  "made by a tool",
		stage.Large:      "over sprawl.maxFileSize",
		stage.Sensitive:  "holds a secret",
		stage.Restricted: "less readable than the repository",
		stage.OtherVCS:   "another version control system's folder",
		stage.Nested:     "a nested repository, whose .git is copied",
	}[why], "private")
}

func nameOf(x stage.Exclusion) string {
	if x.Folder {
		return string(x.Path) + "/"
	}
	return string(x.Path)
}

func (p *printer) exclusion(x stage.Exclusion) {
	why := whyNotSaved(x)
	if x.Private {
		why = whyPrivate(x.Reason)
	}
	p.line("  %s  %s", nameOf(x), p.paint(dim, "("+string(x.Reason)+": "+why+")"))
}

// exclusions lists at most so many under a heading, if there are any.
func (p *printer) exclusions(heading string, list []stage.Exclusion, most int) {
	if len(list) > 0 {
		p.line("%s:", heading)
	}
	for _, x := range list[:min(len(list), most)] {
		p.exclusion(x)
	}
	p.more(len(list), most)
}

// byFate sorts out what the tree lacks. In unsaved, what lowers the grade comes first.
func byFate(excluded []stage.Exclusion) (private, rebuilt, unsaved []stage.Exclusion) {
	var expected []stage.Exclusion
	for _, x := range excluded {
		switch {
		case x.Reason == stage.Temporary && strings.HasSuffix(string(x.Path), "-shm"): // SQLite makes it again, and it holds no data
		case x.Private:
			private = append(private, x)
		case x.Rebuilt:
			rebuilt = append(rebuilt, x)
		case x.LowersGrade():
			unsaved = append(unsaved, x)
		default:
			expected = append(expected, x)
		}
	}
	return private, rebuilt, append(unsaved, expected...)
}

// namesOf puts folders first, since they hold the most.
func namesOf(list []stage.Exclusion) []string {
	byFolder := map[bool][]string{}
	for _, x := range list {
		byFolder[x.Folder] = append(byFolder[x.Folder], nameOf(x))
	}
	return append(byFolder[true], byFolder[false]...)
}

// brief sums up a list in a few words.
func brief(names []string) string {
	text := strings.Join(names[:min(len(names), inLine)], ", ")
	if len(names) > inLine {
		text += fmt.Sprintf(" and %d more", len(names)-inLine)
	}
	return text
}

// inBrief gives a list one line, if it has any names.
func (p *printer) inBrief(heading string, names []string) {
	if len(names) > 0 {
		p.line("%s: %s", heading, brief(names))
	}
}

// unprotected lists the paths that are saved nowhere.
func (p *printer) unprotected(excluded []stage.Exclusion) {
	_, rebuilt, unsaved := byFate(excluded)
	p.exclusions("not protected", unsaved, listed)
	if len(rebuilt) > 0 {
		p.line("rebuilt output, not saved: %s  %s", brief(namesOf(rebuilt)), p.paint(dim, "("+protectHint+")"))
	}
}

// untold lists what has not been named before.
func (p *printer) untold(u hook.Untold) {
	p.exclusions("changed, and not fully saved", u.Changed, listed)
	p.inBrief("changed again, and not saved", namesOf(u.Again))
	p.unprotected(u.LeftOut)
}

// more ends a list of n that was cut short.
func (p *printer) more(n, shown int) {
	if n > shown {
		p.line("  and %d more", n-shown)
	}
}

// change prints one line of a list of changes.
func (p *printer) change(kind string, from, path timeline.Address, private bool, marks ...string) {
	c := map[string]colour{"added": green, "create": green, "deleted": red, "delete": red}[kind]
	if from != "" {
		path = from + " -> " + path
	}
	if private {
		marks = append([]string{"private"}, marks...)
	}
	var mark painted
	if len(marks) > 0 {
		mark = p.paint(dim, "  ("+strings.Join(marks, "; ")+")")
	}
	p.line("  %s %s%s", p.paint(c, (kind + "        ")[:8]), path, mark)
}

// withheldIndex explains a grade that no path accounts for.
func (p *printer) withheldIndex(reasons []stage.Reason, excluded []stage.Exclusion) {
	for _, why := range reasons {
		if !slices.ContainsFunc(excluded, func(x stage.Exclusion) bool { return x.Reason == why && !x.Private }) {
			p.line("not protected: what is staged in git  %s", p.paint(dim, "("+string(why)+": `git diff --cached` shows it)"))
		}
	}
}

// sayUnsaved tells of each path that a checkpoint names and does not save. It may
// have been listed before, or not lower the grade, but whoever names it expects it saved.
func (a *app) sayUnsaved(root string, c *timeline.Checkpoint) {
	for _, path := range c.Scope {
		var nearest stage.Exclusion
		for _, x := range c.Excluded { // in byte order, so a folder comes before what is in it
			if x.Path.Contains(path) && x.Reason != stage.Nested {
				nearest = x
			}
		}
		// A named file that is absent is saved as that, wherever it would lie.
		st, _ := fsguard.OpenStore(a.ctx, root).Info(string(path))
		if nearest.Reason != "" && !nearest.Private && st.Kind != fsguard.Missing {
			a.say("%s is not saved (%s: %s)", path, nearest.Reason, whyNotSaved(nearest))
		}
	}
}

// sayAbsent names the paths of a checkpoint that neither exist nor have just
// gone, which are most likely typing errors.
func (a *app) sayAbsent(root string, c *timeline.Checkpoint) {
	for _, named := range c.Scope {
		st, err := fsguard.OpenStore(a.ctx, root).Info(string(named))
		if err == nil && st.Kind == fsguard.Missing && !slices.ContainsFunc(c.Files, named.Contains) {
			a.say("there is no %s, so only its absence is saved; paths are literal, and never patterns", named)
		}
	}
}
