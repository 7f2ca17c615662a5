package server

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestNoRouteTakesAForksRunForOneOfTheServedFolder(t *testing.T) {
	f := serve(t, timeline.Options{})
	id := f.step(gittest.Tree{"a.txt": "forked\n"}).at("after")
	fork := func(name string) answer {
		return f.post(checkpoints+"/fork", "{'confirm':true,'target_checkpoint_id':'"+id+"','name':'"+name+"','branch':'b-"+name+"'}")
	}
	folder := fork("try").is(200).at("dir")
	// One that does not lie beside the workspace is not served.
	if _, err := f.home.Fork(t.Context(), timeline.ForkOptions{Checkpoint: id, Dir: filepath.Join(t.TempDir(), "far"), Branch: "unserved"}); err != nil {
		t.Fatal(err)
	}
	for run, way := range map[string]string{"try": "?workspace=" + folder, "unserved": "sprawlctl serve"} {
		for _, route := range routes() {
			if !strings.Contains(route.pattern, "{run_id}") {
				continue
			}
			method, path, _ := strings.Cut(strings.NewReplacer("{run_id}", run, "{checkpoint_id}", id, "{step_id}", id).Replace(route.pattern), " ")
			if hint := f.do(method, path, "").is(412).at("error.hint"); !strings.Contains(hint, way) {
				t.Errorf("%s: the hint is %q", route.pattern, hint)
			}
		}
	}
	f.get("/api/v1/runs").is(200, "runs.0.name", "main", "runs.1", "null")

	f.post("/api/v1/runs/try/steps/begin?workspace="+folder, "").is(200)
	gittest.Tree{"c.txt": "only here\n"}.Write(t, f.dir+"-try")
	f.post("/api/v1/runs/try/steps/end", "").is(412)
	f.post("/api/v1/runs/try/steps/end?workspace="+folder, "").is(200, "files", `["c.txt"]`)

	// A new run starts freely, and a namesake when the workspace is named.
	f.post("/api/v1/runs/new/workspace-checkpoints", "").is(200)
	f.post("/api/v1/runs/unserved/workspace-checkpoints?workspace="+filepath.Base(f.dir), "").is(200)
	fork("new").is(409)
	fork("main").is(409)
}

func TestAStepThatEndsWithANonZeroExitHasFailed(t *testing.T) {
	f := serve(t, timeline.Options{})
	for body, want := range map[string]string{
		"{'exit':1}": "failed", "{'exit':-1}": "failed", "{'exit':0}": "completed", "{}": "completed",
		"{'exit':1,'outcome':'completed'}": "completed", "{'exit':130,'outcome':'interrupted'}": "interrupted",
	} {
		f.post(steps+"/begin", "").is(200)
		f.post(steps+"/end", body).is(200, "outcome", want)
	}
}
