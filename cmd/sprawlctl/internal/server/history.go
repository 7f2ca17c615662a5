package server

import (
	"errors"
	"math"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/owner"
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
		Missing    bool           `json:"missing"`
	}{runs, nameOf(c.workspace), c.server.workspaces(c.ctx), c.control, owner.Gone(c.workspace.Root())}, err
}

func (c *call) log() (any, error) {
	limit, limitErr := c.number("limit", 0, 1, longestPage)
	before, beforeErr := c.number("before", 0, 1, math.MaxInt64)
	all, err := c.flag("all")
	err = errors.Join(limitErr, beforeErr, err)
	if err != nil {
		return nil, err
	}
	log, err := c.run().Log(c.ctx, timeline.LogOptions{Limit: int(limit), Before: uint64(before), All: all, Paths: c.scope(), Text: c.query.Get("text")})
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

// status leaves out where the store and the key lie, and the home's other stores.
func (c *call) status() (any, error) {
	failures, err := hook.Failures(c.ctx, c.workspace.Root())
	if err != nil {
		return nil, err
	}
	s, err := c.run().Status(c.ctx)
	if err != nil {
		return nil, err
	}
	c.hideInFailures(failures)
	c.hideInStatus(s)
	return struct {
		HookFailures []hook.Failure `json:"hook_failures"`
		*timeline.Status
		Store        timeline.StoreKind `json:"store"`
		HiddenStores int                `json:"hidden_stores"`
	}{failures, s, s.Store.Kind, len(s.HiddenStores)}, nil
}

func (c *call) showCheckpoint() (any, error) {
	return c.checkpointReply(c.workspace.Repo().Show(c.ctx, c.PathValue("checkpoint_id")))
}

func (c *call) showStep() (any, error) {
	return c.stepReply(c.workspace.ShowStep(c.ctx, c.PathValue("step_id")))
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
