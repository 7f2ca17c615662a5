package main

import (
	"cmp"
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// listed is how many lines a list gets in a summary.
const listed = 20

// inWords says what a reason means, and where there is one, the way to lift it.
func inWords(why stage.Reason) string {
	return cmp.Or(map[stage.Reason]string{
		stage.Ignored:           "ignored by git",
		stage.Generated:         "generated; ignore it, or track it to have it saved",
		stage.Large:             "too large; see sprawl.maxFileSize and `sprawlctl guard`",
		stage.OverBudget:        "no room within sprawl.maxBytes; `sprawlctl prune` makes some, and it is then saved",
		stage.Sensitive:         "holds a secret; `sprawlctl scan` shows where, and how to allow it",
		stage.Bulky:             "ignored, and over 5,000 files or 512 MiB, or one file over 1 GiB; `git config --add sprawl.protect PATTERN` has it saved",
		stage.Restricted:        "less readable than the repository",
		stage.Junction:          "a junction or other reparse point",
		stage.Special:           "a socket, pipe or device",
		stage.Unreadable:        "unreadable, still changing, or a name that git refuses",
		stage.OtherVCS:          "another version control system's folder",
		stage.Worktree:          "another worktree",
		stage.Temporary:         "named like another program's unfinished write, which the strict policy skips",
		stage.Forgotten:         "purged by `sprawlctl forget`",
		stage.Nested:            "a nested repository: its files are saved, its history is not",
		timeline.OutsideEffects: "effects outside the workspace are not covered",
		timeline.Overlapped:     "another run's step was open meanwhile",
		timeline.Unattended:     "it was closed late, and may include edits by others",
		timeline.NotCaptured:    "the checkpoint after it was refused, so it includes all edits since",
	}[why], string(why))
}

func (p *printer) grade(g repo.Grade) painted {
	return p.paint(map[repo.Grade]colour{repo.Complete: green, repo.Partial: yellow, repo.Unavailable: red}[g], string(g))
}

func (p *printer) exclusion(x stage.Exclusion) {
	name := string(x.Path)
	if x.Folder {
		name += "/"
	}
	p.line("  %s  %s", name, p.paint(dim, "("+string(x.Reason)+": "+inWords(x.Reason)+")"))
}

// unprotected lists the paths that lower a grade.
func (p *printer) unprotected(excluded []stage.Exclusion) {
	n := 0
	for _, x := range excluded {
		if !x.LowersGrade() {
			continue
		}
		n++
		if n == 1 {
			p.line("not protected:")
		}
		if n <= listed {
			p.exclusion(x)
		}
	}
	p.more(n, listed)
}

// more ends a list of n that was cut short.
func (p *printer) more(n, shown int) {
	if n > shown {
		p.line("  and %d more", n-shown)
	}
}

// change prints one line of a list of changes.
func (p *printer) change(kind string, from, path timeline.Address) {
	c := map[string]colour{"added": green, "create": green, "deleted": red, "delete": red}[kind]
	if from != "" {
		path = from + " -> " + path
	}
	p.line("  %s %s", p.paint(c, (kind + "        ")[:8]), path)
}

// withheldIndex explains a grade that no path accounts for.
func (p *printer) withheldIndex(reasons []stage.Reason, excluded []stage.Exclusion) {
	for _, why := range reasons {
		if !slices.ContainsFunc(excluded, func(x stage.Exclusion) bool { return x.Reason == why }) {
			p.line("not protected: what is staged in git  %s", p.paint(dim, "("+string(why)+": `git diff --cached` shows it)"))
		}
	}
}

// sayIgnored names the ignored paths in a checkpoint of named ones. They leave
// its grade complete, but whoever names a path expects it saved.
func (a *app) sayIgnored(c *timeline.Checkpoint) {
	for _, named := range c.Scope {
		if slices.ContainsFunc(c.Excluded, func(x stage.Exclusion) bool { return x.Reason == stage.Ignored && !x.Private && x.Path.Contains(named) }) &&
			!slices.ContainsFunc(c.Excluded, func(x stage.Exclusion) bool { return x.Private && x.Path == named }) {
			a.say("%s is ignored by git, and so is not saved; `sprawlctl guard` can protect such a file", named)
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
