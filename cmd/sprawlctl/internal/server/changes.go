package server

import (
	"bytes"
	"errors"
	"math"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

// A subject is something that has changed files. Each has the same three routes.
type subject struct {
	path  string
	query []string
	// patches gives those in the request's scope. With binary, they are for git apply.
	patches func(c *call, binary bool, each func(repo.Patch) error) error
	isWork  bool // it is a step or a turn
}

func subjects() []subject {
	from := []string{"from"}
	return []subject{
		{path: checkpointsPath + "/{checkpoint_id}", query: from, patches: (*call).comparisonPatches},
		{path: "/api/v1/runs/{run_id}/present", query: from, patches: (*call).comparisonPatches},
		{path: stepsPath + "/{step_id}", patches: (*call).workPatches, isWork: true},
		{path: "/api/v1/runs/{run_id}/turn", patches: (*call).workPatches, isWork: true},
		{path: "/api/v1/forks/{fork}", patches: (*call).forkPatches},
	}
}

func (c *call) comparisonPatches(binary bool, each func(repo.Patch) error) error {
	diff := c.workspace.Repo().Diff
	if binary {
		diff = c.workspace.Repo().DiffBinary
	}
	return diff(c.ctx, repo.Comparison{From: c.query.Get("from"), To: c.PathValue("checkpoint_id"), Scope: c.scope()}, each)
}

func (c *call) work(binary bool) timeline.Work {
	return timeline.Work{ID: c.PathValue("step_id"), Scope: c.scope(), Binary: binary}
}

func (c *call) workPatches(binary bool, each func(repo.Patch) error) error {
	return c.run().DiffOf(c.ctx, c.work(binary), each)
}

func (c *call) forkPatches(binary bool, each func(repo.Patch) error) error {
	dir, err := c.server.forkFolder(c.PathValue("fork"))
	if err != nil {
		return err
	}
	scope := c.scope()
	return c.workspace.DiffFork(c.ctx, dir, binary, func(p repo.Patch) error {
		if !p.In(scope) {
			return nil
		}
		return each(p)
	})
}

// errEnough stops a diff, so that it costs no more than what was asked for.
var errEnough = errors.New("no more patches are needed")

func (s subject) changes(c *call) (any, error) {
	limit, limitErr := c.number("limit", 200, 1, longestPage)
	skip, err := c.number("offset", 0, 0, math.MaxInt32)
	err = errors.Join(limitErr, err)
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
		Changes []counted                `json:"changes"`
		More    bool                     `json:"more"`
		Unsaved []timeline.UnsavedChange `json:"unsaved,omitempty"`
	}{Changes: []counted{}}
	if s.isWork && skip == 0 {
		result.Unsaved, err = c.run().UnsavedOf(c.ctx, c.work(false))
		if err != nil {
			return nil, err
		}
	}
	err = s.patches(c, false, func(p repo.Patch) error {
		switch {
		case skip > 0:
			skip--
		case len(result.Changes) == int(limit):
			return errEnough
		default:
			result.Changes = append(result.Changes, counted{p.Change, p.Added, p.Removed, p.Binary})
		}
		return nil
	})
	result.More = errors.Is(err, errEnough)
	if result.More {
		err = nil
	}
	return result, err
}

func (s subject) diff(c *call) (any, error) {
	path := c.query.Get("path")
	err := required("path", path)
	if err != nil {
		return nil, err
	}
	var patch repo.Patch
	err = s.patches(c, false, func(p repo.Patch) error {
		if string(p.Path) != path {
			return nil
		}
		patch = p
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return patch, nil
	} else if err == nil {
		err = errs.New(errs.NotFound, "%q is not a file that differs", path).WithHint("the list of changes has those that do")
	}
	return nil, err
}

// A wholePatch is sent as it is, since JSON cannot carry text that is not UTF-8.
type wholePatch struct {
	bytes.Buffer
	withheld int // files that have only a header
}

func (s subject) patch(c *call) (any, error) {
	whole := &wholePatch{}
	return whole, s.patches(c, true, func(p repo.Patch) error {
		if p.Withheld {
			whole.withheld++
		}
		_, err := whole.WriteString(p.Text)
		return err
	})
}
