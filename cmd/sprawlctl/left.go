package main

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/reply"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// takeBackLine returns the command that, typed where this one was, makes a path as
// the travel would have.
func (a *app) takeBackLine(tl *timeline.Timeline, t *timeline.Trip, path timeline.Address) string {
	id := t.Target
	if id == "" {
		return "" // a fork that is yet to be saved
	}
	for _, later := range t.Widened {
		c, err := tl.Show(a.ctx, id)
		if err != nil || c.Scope.Contains(path) {
			break
		}
		id = later
	}
	words := "sprawlctl"
	if a.dir != "" {
		words += " -C " + hook.Quote(a.dir)
	}
	name := filepath.Join(tl.Root(), string(path))
	here, _ := fsguard.RealPath(a.here) // without it, the path stays absolute
	if relative, err := filepath.Rel(here, name); err == nil {
		name = relative
	}
	if strings.HasPrefix(name, "-") {
		name = "./" + name
	}
	return words + " take-back " + repo.Short(id) + " " + hook.Quote(filepath.ToSlash(name))
}

// withTakeBack spells out the take-back that the hint of a conflict offers, since
// nothing else in a refusal gives the checkpoint's id.
func (a *app) withTakeBack(tl *timeline.Timeline, req timeline.Travel, err error) error {
	const offer = "sprawlctl take-back ID PATH"
	refusal, coded := errors.AsType[*errs.Error](err)
	if !coded || !strings.Contains(refusal.Hint, offer) {
		return err
	}
	trip, previewErr := tl.Preview(a.ctx, req)
	switch {
	case previewErr != nil, len(trip.Conflicts) == 0, trip.Conflicts[0].Path == "":
	case trip.Target == "": // a fork that is yet to be saved
		refusal.Hint += ", with the ID that `sprawlctl -C " + hook.Quote(trip.Fork) + " checkpoint` prints"
	default:
		refusal.Hint = strings.Replace(refusal.Hint, offer, a.takeBackLine(tl, trip, trip.Conflicts[0].Path), 1)
	}
	return err
}

// left lists the paths that a travel does not bring to its target. What cannot come
// back is never cut short, unless a build makes it again.
func (p *printer) left(preview restore.Preview, takeBack func(timeline.Address) string) {
	alone := 0
	rebuilt := map[bool][]string{}
	for _, l := range preview.Left {
		switch {
		case l.Rebuilt:
			rebuilt[l.Lost] = append(rebuilt[l.Lost], string(l.Path))
			continue
		case l.Lost:
			p.line("  %s %s  %s", p.paint(red, "cannot come back:"), l.Path, p.paint(dim, "("+whyLeft(l)+")"))
			continue
		}
		alone++
		if alone > listed {
			continue
		}
		p.line("  left alone: %s  %s", l.Path, p.paint(dim, "("+whyLeft(l)+")"))
		if l.Detail != "" && l.Was == "" && l.Reason != stage.Nested && l.Reason != stage.Worktree && l.Reason != restore.Unseen {
			if line := takeBack(l.Path); line != "" {
				p.line("    to have it back: %s", line)
			}
		}
	}
	p.more(alone, listed)
	p.inBrief("  rebuilt output that does not come back", rebuilt[true])
	p.inBrief("  rebuilt output that stays", rebuilt[false])
	// The preview cuts rebuilt output first.
	if cut := preview.LeftCount - len(preview.Left); cut > 0 && len(rebuilt) > 0 {
		p.line("  and %s of rebuilt output", plural(cut, "other path"))
	} else {
		p.more(preview.LeftCount, len(preview.Left))
	}
}

// notInFork lists what a fork lacks.
func (p *printer) notInFork(left []restore.Left) {
	n := 0
	var rebuilt []string
	for _, l := range left {
		if l.Rebuilt {
			rebuilt = append(rebuilt, string(l.Path))
			continue
		}
		n++
		if n <= listed {
			p.line("  not there: %s  %s", l.Path, p.paint(dim, "("+whyLeft(l)+")"))
		}
	}
	p.more(n, listed)
	p.inBrief("  rebuilt output that is not there", rebuilt)
}

func whyLeft(l restore.Left) string {
	if l.Reason == stage.OtherVCS && !l.Lost && l.Detail == "" {
		return string(l.Reason) + ": only its own program can rewind it"
	}
	return cmp.Or(reply.InFlags(l.Detail), string(l.Reason)+": "+inWords(l.Reason))
}
