package server

import (
	"cmp"
	"errors"
	"math"
	"strconv"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// longestPage is the most that a "limit" may ask for.
const longestPage = 2000

func (c *call) runs() (any, error) {
	runs, err := c.workspace.Runs(c.ctx)
	for i := range runs {
		runs[i].Title = c.server.folders.hide(runs[i].Title)
	}
	return struct {
		Runs       []timeline.Run `json:"runs"`
		Workspace  string         `json:"workspace"`
		Workspaces []string       `json:"workspaces"`
		Control    bool           `json:"control"`
	}{runs, nameOf(c.workspace), c.server.workspaces(), c.control}, err
}

func (c *call) log() (any, error) {
	limit, limitErr := c.number("limit", 0, longestPage)
	before, err := c.number("before", 0, math.MaxInt64)
	err = errors.Join(limitErr, err)
	if err != nil {
		return nil, err
	}
	opts := timeline.LogOptions{Limit: int(limit), Before: uint64(before)}
	opts.All, err = strconv.ParseBool(cmp.Or(c.query.Get("all"), "false"))
	if err != nil {
		return nil, errs.New(errs.Invalid, "all cannot be %q", c.query.Get("all")).WithHint("give true or false")
	}
	if c.query.Has("path") {
		opts.Paths = []timeline.Address{timeline.Address(c.query.Get("path"))}
	}
	log, err := c.run().Log(c.ctx, opts)
	if err != nil {
		return nil, err
	}
	for i := range log.Checkpoints {
		c.hideInCheckpoint(&log.Checkpoints[i])
	}
	for i := range log.Prompts {
		c.hideInCheckpoint(&log.Prompts[i])
	}
	for i := range log.Steps {
		c.hideInStep(&log.Steps[i])
	}
	missed := hook.MissedIn(c.ctx, c.workspace, log)
	c.hideInFailures(missed)
	storage, err := c.workspace.Storage(c.ctx)
	return struct {
		HookFailures []hook.Failure `json:"hook_failures"`
		*timeline.Log
		Storage timeline.Storage `json:"storage"`
	}{missed, log, storage}, err
}

func (c *call) showCheckpoint() (any, error) {
	return c.checkpointReply(c.workspace.Repo().Show(c.ctx, c.PathValue("checkpoint_id")))
}

func (c *call) showStep() (any, error) {
	return c.stepReply(c.workspace.ShowStep(c.ctx, c.PathValue("step_id")))
}

// patches gives those of the route's checkpoint, else of its step or prompt, else of the last turn.
func (c *call) patches(scope stage.Scope, each func(repo.Patch) error) error {
	if id := c.PathValue("checkpoint_id"); id != "" {
		return c.workspace.Diff(c.ctx, repo.Comparison{From: c.query.Get("from"), To: id, Scope: scope}, each)
	}
	return c.run().DiffOf(c.ctx, timeline.Work{ID: c.PathValue("step_id"), Scope: scope}, each)
}

func (c *call) file() (any, error) {
	path := c.query.Get("path")
	if err := required("path", path); err != nil {
		return nil, err
	}
	return c.workspace.Text(c.ctx, c.PathValue("checkpoint_id"), timeline.Address(path))
}

func (c *call) names() (any, error) {
	named, err := c.workspace.Named(c.ctx)
	for i := range named {
		c.hideInCheckpoint(&named[i])
	}
	return map[string]any{"checkpoints": named}, err
}

// name needs no operation key, since a repeat of a naming changes nothing.
func (c *call) name() (any, error) {
	var name, id string
	var remove bool
	err := fields{"name": &name, "checkpoint_id": &id, "remove": &remove}.decode(c.Body)
	switch {
	case err != nil:
	case remove == (id != ""):
		err = errs.New(errs.Invalid, "either checkpoint_id or remove is needed").WithHint("give one of them with the name")
	case remove:
		err = c.run().Unname(c.ctx, name)
	default:
		_, err = c.run().Name(c.ctx, id, name)
	}
	if err != nil {
		return nil, err
	}
	return c.names()
}

// errPageFull stops a diff, so that counting lines costs no more than a page.
var errPageFull = errors.New("the page is full")

func (c *call) changes() (any, error) {
	limit, err := c.number("limit", 200, longestPage)
	if err != nil {
		return nil, err
	}
	type counted struct {
		repo.Change
		Added   int  `json:"added"`
		Removed int  `json:"removed"`
		Binary  bool `json:"binary"`
	}
	result := struct {
		Changes []counted `json:"changes"`
		More    bool      `json:"more"`
	}{Changes: []counted{}}
	err = c.patches(nil, func(p repo.Patch) error {
		if len(result.Changes) == int(limit) {
			return errPageFull
		}
		result.Changes = append(result.Changes, counted{p.Change, p.Added, p.Removed, p.Binary})
		return nil
	})
	result.More = errors.Is(err, errPageFull)
	if result.More {
		err = nil
	}
	return result, err
}

func (c *call) diff() (any, error) {
	path := timeline.Address(c.query.Get("path"))
	if err := required("path", string(path)); err != nil {
		return nil, err
	}
	var patch *repo.Patch
	err := c.patches(stage.Scope{path}, func(p repo.Patch) error {
		if p.Path == path {
			patch = &p
		}
		return nil
	})
	if err == nil && patch == nil {
		err = errs.New(errs.NotFound, "%q is not a file that differs", path).WithHint("the checkpoint's changes list those that do")
	}
	return patch, err
}
