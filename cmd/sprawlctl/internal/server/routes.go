package server

import (
	"encoding/json"
	"strings"

	"github.com/sprawlctl/sprawl/timeline"
)

// A route is one operation of openapi.json.
type route struct {
	pattern string
	handle  func(*call) (any, error)
	writes  bool     // it needs the control token
	query   []string // its parameters, beside "workspace"
}

const (
	checkpointsPath = "/api/v1/runs/{run_id}/workspace-checkpoints"
	stepsPath       = "/api/v1/runs/{run_id}/steps"
)

// saves reports whether the route acts for main, and not for the run last active,
// when a request names no run.
func (r route) saves() bool {
	return r.pattern == "POST "+checkpointsPath || strings.HasPrefix(r.pattern, "POST "+stepsPath)
}

func routes() []route {
	const checkpoints, steps = checkpointsPath, stepsPath
	all := []route{
		{pattern: "GET /api/v1/openapi.json", handle: func(*call) (any, error) { return json.RawMessage(openAPI), nil }},
		{pattern: "GET /api/v1/runs", handle: (*call).runs},
		{pattern: "GET " + checkpoints, handle: (*call).log, query: []string{"limit", "before", "all", "path"}},
		{pattern: "GET " + checkpoints + "/{checkpoint_id}", handle: (*call).showCheckpoint},
		{pattern: "GET " + checkpoints + "/{checkpoint_id}/changes", handle: (*call).changes, query: []string{"from", "limit"}},
		{pattern: "GET " + checkpoints + "/{checkpoint_id}/diff", handle: (*call).diff, query: []string{"from", "path"}},
		{pattern: "GET " + checkpoints + "/{checkpoint_id}/file", handle: (*call).file, query: []string{"path"}},
		{pattern: "GET " + steps + "/{step_id}", handle: (*call).showStep},
		{pattern: "GET " + steps + "/{step_id}/changes", handle: (*call).changes, query: []string{"limit"}},
		{pattern: "GET " + steps + "/{step_id}/diff", handle: (*call).diff, query: []string{"path"}},
		{pattern: "GET /api/v1/runs/{run_id}/turn/changes", handle: (*call).changes, query: []string{"limit"}},
		{pattern: "GET /api/v1/runs/{run_id}/turn/diff", handle: (*call).diff, query: []string{"path"}},
		{pattern: "GET /api/v1/names", handle: (*call).names},
		{pattern: "POST /api/v1/names", handle: (*call).name, writes: true},
		{pattern: "POST " + checkpoints + "/preview", handle: (*call).preview},
		{pattern: "POST " + checkpoints, handle: (*call).checkpoint, writes: true},
		{pattern: "POST " + checkpoints + "/fork", handle: (*call).fork, writes: true},
		{pattern: "GET /api/v1/forks", handle: (*call).forks},
		{pattern: "POST /api/v1/forks/remove", handle: (*call).removeFork, writes: true},
		{pattern: "POST " + steps + "/begin", handle: (*call).begin, writes: true},
		{pattern: "POST " + steps + "/end", handle: (*call).end, writes: true},
	}
	for _, kind := range travels() {
		all = append(all, route{pattern: "POST " + checkpoints + "/" + string(kind), handle: func(c *call) (any, error) { return c.travel(kind) }, writes: true})
	}
	return all
}

func travels() []timeline.Kind {
	return []timeline.Kind{timeline.Rewind, timeline.Undo, timeline.Redo, timeline.Revert, timeline.Recover, timeline.Apply}
}
