package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) showCommand() *cobra.Command {
	var patch bool
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Describe a checkpoint or a step",
		Example: "  sprawlctl show 9f2c41\n  sprawlctl show 5c01d7 --patch",
		Args:    cobra.ExactArgs(1),
		RunE:    a.in(func(tl *timeline.Timeline, args []string) error { return a.show(tl, args[0], patch) }),
	}
	cmd.Flags().BoolVarP(&patch, "patch", "p", false, "add what the step, the prompt's turn or the checkpoint changed")
	return cmd
}

func (a *app) show(tl *timeline.Timeline, id string, patch bool) error {
	var c *timeline.Checkpoint
	step, err := tl.ShowStep(a.ctx, id)
	if errors.Is(err, errs.NotFound) {
		c, err = tl.Show(a.ctx, id)
	}
	if err != nil {
		return err
	}
	if !a.json {
		err = a.describe(tl, step, c)
	}
	var patches []repo.Patch
	if patch && err == nil {
		patches, err = a.patches(tl, question{Comparison: repo.Comparison{To: id}, work: true, id: id})
	}
	switch {
	case err != nil || !a.json:
		return err
	case step != nil:
		return a.emit(struct {
			*timeline.StepResult
			Changes []repo.Patch `json:"changes,omitzero"`
		}{step, patches}, nil)
	}
	return a.emit(struct {
		*timeline.Checkpoint
		Changes []repo.Patch `json:"changes,omitzero"`
	}{c, patches}, nil)
}

// describe prints a step or else a checkpoint.
func (a *app) describe(tl *timeline.Timeline, step *timeline.StepResult, c *timeline.Checkpoint) (err error) {
	var own, found []timeline.Change
	if step != nil {
		if len(step.Files) > 0 {
			own, err = tl.ChangesOf(a.ctx, timeline.Work{ID: step.ID})
		}
		return cmp.Or(err, a.emit(nil, func(p *printer) { p.showStep(step, own) }))
	}
	if len(c.Files) > 0 {
		found, err = tl.Changes(a.ctx, repo.Comparison{To: c.ID})
	}
	// A mere checkpoint has no turn, and a pruned turn is no reason to hide its prompt.
	own, _ = tl.ChangesOf(a.ctx, timeline.Work{ID: c.ID})
	return cmp.Or(err, a.emit(nil, func(p *printer) {
		p.showCheckpoint(c, found)
		p.paths("changed by its turn", pathsOf(own))
	}))
}

// pathsOf spells each change as its path, and a rename as both.
func pathsOf(changes []timeline.Change) (paths []timeline.Address) {
	for _, c := range changes {
		if c.From != "" {
			c.Path = c.From + " -> " + c.Path
		}
		paths = append(paths, c.Path)
	}
	return paths
}

// fields prints the pairs of name and value that have a value.
func (p *printer) fields(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			p.line("%-8s %s", pair[0], pair[1])
		}
	}
}

func (p *printer) paths(heading string, paths []timeline.Address) {
	if len(paths) > 0 {
		p.line("%s:", heading)
	}
	for _, path := range paths {
		p.line("  %s", path)
	}
}

func (p *printer) showCheckpoint(c *timeline.Checkpoint, found []timeline.Change) {
	p.line("checkpoint %s", p.paint(yellow, c.ID))
	p.fields("name", strings.Join(c.Names, ", "), "title", c.Title, "time", when(c.Time), "run", c.Run, "actor", c.Actor, "model", c.Model, "effort", c.Effort,
		"on", branchName(c.Branch)+" at "+cmp.Or(repo.Short(c.Head), "no commit"), "grade", string(c.Grade))
	p.paths("covers only", c.Scope)
	p.paths("found changed since "+cmp.Or(repo.Short(c.Previous), "HEAD"), pathsOf(found))
	private, rebuilt, unsaved := byFate(c.Excluded)
	p.exclusions("private, in the vault", private, len(private))
	p.exclusions("left out", unsaved, len(unsaved))
	p.inBrief("rebuilt output, left out", namesOf(rebuilt))
	if c.Grade == repo.Partial {
		p.withheldIndex(c.Reasons, c.Excluded)
	}
}

func (p *printer) showStep(s *timeline.StepResult, changes []timeline.Change) {
	p.stepResult(s, hook.Untold{Changed: s.Unsaved})
	p.fields("kind", string(s.Kind), "title", s.Title, "command", typed(s.Command), "time", when(s.Started),
		"run", s.Run, "actor", s.Actor, "subagent", s.Subagent, "model", s.Model, "receipt", s.Receipt, "before", s.Before, "after", s.After, "git", s.Git, "grade", string(s.Grade))
	for _, why := range s.Reasons {
		p.line("  %s: %s", why, inWords(why))
	}
	p.paths("covers only", s.Scope)
	p.paths("changed", pathsOf(changes))
}
