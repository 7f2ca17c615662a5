package main

import (
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// trip prints a travel with at most so many of its changes.
func (a *app) trip(p *printer, tl *timeline.Timeline, t hook.Trip, most int) {
	p.hookFailures(t.Missed)
	if t.OlderPrompt {
		p.line("  the latest prompt may have been missed, so this may go back to an earlier one")
	}
	p.tripHeading(t.Trip, tl.Root())
	for _, step := range t.Passed {
		p.line("  %s step %s, which changed nothing that is saved: %s", p.paint(yellow, "passes over"), p.id(step.ID), stepTitle(step))
	}
	most = min(most, len(t.Changes))
	for _, c := range t.Changes[:most] {
		p.write(c)
	}
	p.more(t.ChangeCount, most)
	if t.Index {
		p.change("modify", "", "the git index", false)
	}
	for _, move := range t.Git {
		p.line("  %s      %s", p.paint(cyan, "git"), move.Text)
	}
	if !writes(t.Preview) && t.ConflictCount == 0 {
		p.line("  no file to change")
	}
	if t.Kind == timeline.Apply {
		t.Preview = p.notFromFork(t.Preview)
	}
	p.left(t.Preview, func(path timeline.Address) string { return a.takeBackLine(tl, t.Trip, path) })
	p.conflicts(t.Preview)
	for _, patch := range t.Patches {
		_ = p.patch(patch.Text) // the flush reports a failed write
	}
}

func (p *printer) tripHeading(t *timeline.Trip, root string) {
	switch {
	case t.Prompt != nil:
		p.line("%s the %s of prompt %s of run %s", t.Kind, plural(len(t.Steps), "step"), p.id(t.Prompt.ID), strings.TrimSuffix(t.Prompt.Run+": "+oneLine(t.Prompt.Title), ": "))
	case t.Subject != nil:
		p.line("%s step %s of run %s: %s", t.Kind, p.id(t.Subject.ID), t.Subject.Run, stepTitle(*t.Subject))
		for _, why := range t.Subject.Reasons {
			if slices.Contains([]stage.Reason{timeline.OutsideEffects, timeline.Overlapped, timeline.Unattended, timeline.NotCaptured}, why) {
				p.line("  %s", p.paint(dim, "note: "+inWords(why)))
			}
		}
	case t.Kind == timeline.Recover:
		p.line("recover in %s, from checkpoint %s", root, p.id(t.Target))
	case t.Fork != "":
		p.line("apply the fork in %s", t.Fork)
	case t.Target != "":
		p.line("%s: checkpoint %s", t.Kind, p.id(t.Target))
	}
}

// write prints what a travel does to a path, and whose work that touches.
func (p *printer) write(c restore.Change) {
	if c.Folder {
		c.Path += "/"
	}
	var marks []string
	if c.Merged {
		marks = append(marks, "merged: later edits stay")
	}
	if c.ByHand {
		marks = append(marks, "edited by hand")
	}
	if c.ByRun != "" {
		marks = append(marks, "changed by run "+c.ByRun)
	}
	p.change(c.Verb(), c.From, c.Path, c.Private, marks...)
	if c.BreaksLink {
		p.line("    %s", p.paint(dim, "its hard link is broken: the other names keep their content"))
	}
}

func (p *printer) conflicts(preview restore.Preview) {
	for _, c := range preview.Conflicts {
		p.line("  %s %s", p.paint(red, "conflict"), c)
	}
	p.more(preview.ConflictCount, len(preview.Conflicts))
}

// done ends the report of a travel with the way back.
func (p *printer) done(t *timeline.Trip, req timeline.Travel) {
	back, except := "undo", ""
	if t.Kind == timeline.Undo {
		back = "redo"
	}
	if len(req.Discard) > 0 {
		except = ", but not what was discarded"
	}
	switch {
	case writes(t.Preview) && t.NothingToUndo:
		p.line("done, as step %s, which leaves nothing to undo", p.id(t.Step))
	case writes(t.Preview):
		p.line("done, as step %s; `sprawlctl %s` takes it back%s", p.id(t.Step), back, except)
	case t.Kind == timeline.Undo && len(req.Paths) == 0:
		p.line("nothing was written; another `sprawlctl undo` goes on to the step before")
	}
}
