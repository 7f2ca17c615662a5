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
		{pattern: "GET /api/v1/runs/{run_id}/status", handle: (*call).status},
		{pattern: "GET " + checkpoints, handle: (*call).log, query: []string{"limit", "before", "all", "path", "text"}},
		{pattern: "GET " + checkpoints + "/{checkpoint_id}", handle: (*call).showCheckpoint},
		{pattern: "GET " + checkpoints + "/{checkpoint_id}/file", handle: (*call).file, query: []string{"path"}},
		{pattern: "GET " + steps + "/{step_id}", handle: (*call).showStep},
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
	for _, s := range subjects() {
		all = append(all,
			route{pattern: "GET " + s.path + "/changes", handle: s.changes, query: append([]string{"path", "renamed_from", "limit", "offset"}, s.query...)},
			route{pattern: "GET " + s.path + "/diff", handle: s.diff, query: append([]string{"path", "renamed_from"}, s.query...)},
			route{pattern: "GET " + s.path + "/patch", handle: s.patch, query: append([]string{"path", "renamed_from"}, s.query...)})
	}
	return all
}

func travels() []timeline.Kind {
	return []timeline.Kind{timeline.Rewind, timeline.Undo, timeline.Redo, timeline.Revert, timeline.PutBack, timeline.TakeBack, timeline.Recover, timeline.Apply}
}
