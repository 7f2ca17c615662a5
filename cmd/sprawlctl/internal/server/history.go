package server

import (
	"errors"
	"math"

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
	if err = errors.Join(limitErr, err); err != nil {
		return nil, err
	}
	log, err := c.run().Log(c.ctx, timeline.LogOptions{Limit: int(limit), Before: uint64(before)})
	if err != nil {
		return nil, err
	}
	for i := range log.Checkpoints {
		c.hideInCheckpoint(&log.Checkpoints[i])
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

func (c *call) comparison(scope ...timeline.Address) repo.Comparison {
	return repo.Comparison{From: c.query.Get("from"), To: c.PathValue("checkpoint_id"), Scope: stage.Scope(scope)}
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
	err = c.workspace.Repo().Diff(c.ctx, c.comparison(), func(p repo.Patch) error {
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
	err := c.workspace.Repo().Diff(c.ctx, c.comparison(path), func(p repo.Patch) error {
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
