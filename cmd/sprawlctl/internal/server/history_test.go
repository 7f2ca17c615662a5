package server

import (
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestStepsTurnsPathsAndNamesCanBeAskedAbout(t *testing.T) {
	f := serve(t, timeline.Options{})
	const run = "/api/v1/runs/main"
	prompt := f.post(checkpoints, "{'title':'Tidy up','name':'start'}").is(200, "names.0", "start").at("id")
	first := f.step(gittest.Tree{"x": "1\n", ".gitignore": "mine\n", "mine": "private\n"}).at("step")
	gittest.Tree{"y": "by hand\n"}.Write(t, f.dir)
	second := f.step(gittest.Tree{"x": "2\n"}).at("step")

	f.get(checkpoints+"?all=true").is(200, "steps.0.prompt", prompt, "prompts.0.title", "Tidy up", "edits.0.touched.first.0.path", "y")
	f.get(checkpoints+"?path=mine").is(200, "steps.0.step", first, "steps.1", "null", "edits", "[]")
	f.get(checkpoints + "?all=maybe").is(400)
	f.get(run+"/steps/"+second+"/diff?path=x").is(200, "kind", "modified")
	f.get(run+"/steps/start/diff?path=x").is(200, "kind", "added")
	f.get(run+"/turn/changes").is(200, "changes.2.path", "x", "changes.3", "null")
	f.get(run + "/turn/diff?path=y").is(404)
	f.get(checkpoints+"/"+second+"/file?path=x").is(200, "text", "1\n")
	f.get(checkpoints+"/"+second+"/file?path=mine").is(200, "text", "", "private", "true")
	f.get(checkpoints + "/start/file?path=x").is(404)

	f.post("/api/v1/names", "{'name':'start','checkpoint_id':'"+second+"'}").is(409)
	f.post("/api/v1/names", "{'name':'later','checkpoint_id':'"+second+"'}").is(200, "checkpoints.0.names.0", "later")
	f.post("/api/v1/names", "{'name':'later','remove':true}").is(200)
	f.get("/api/v1/names").is(200, "checkpoints.0.id", prompt, "checkpoints.1", "null")
}
