package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestATurnIsUndoneWholeOrByPath(t *testing.T) {
	f := serve(t, timeline.Options{})
	prompt := f.post(checkpoints, "{'title':'do it'}").is(200).at("id")
	f.step(gittest.Tree{"a.txt": "agent\n"})
	f.step(gittest.Tree{"b.txt": "agent\n"})
	preview := f.post(checkpoints+"/preview", "{'kind':'undo','turn':true,'patches':true}").is(200, "prompt.id", prompt, "change_count", "2")
	if patch := preview.at("patches.1.patch"); !strings.HasSuffix(patch, "\n-agent\n+two\n") {
		t.Errorf("the patch is %q", patch)
	}
	f.post(checkpoints+"/preview", "{'kind':'revert','target_step_id':'"+prompt+"','paths':['b.txt']}").is(200, "changes.0.path", "b.txt", "change_count", "1")
	f.post(checkpoints+"/undo", "{'confirm':true,'paths':[]}").is(400)
	f.post(checkpoints+"/redo", "{'confirm':true,'turn':true}").is(400)

	gittest.Tree{"b.txt": "person\n"}.Write(t, f.dir)
	f.post(checkpoints+"/undo", "{'confirm':true,'turn':true}").is(409, "conflicts.0.path", "b.txt")
	f.post(checkpoints+"/undo", "{'confirm':true,'turn':true,'keep':['b.txt']}").is(200, "changes.0.path", "a.txt", "change_count", "1")
}

func TestARequestThatNamesNoRunSavesInMainAndTravelsInTheLastActive(t *testing.T) {
	f := serve(t, timeline.Options{})
	f.post("/api/v1/runs/agent/steps/begin", "").is(200)
	gittest.Tree{"a.txt": "agent\n"}.Write(t, f.dir)
	f.post("/api/v1/runs/agent/steps/end", "").is(200)
	f.post("/api/v1/runs/@/workspace-checkpoints", "").is(200, "run", "main")
	f.get("/api/v1/runs/@/workspace-checkpoints").is(200, "run", "agent")
	f.post("/api/v1/runs/@/workspace-checkpoints/undo", "{'confirm':true}").is(200, "run", "agent")
}

func TestRefsAreUndoneAndADeletedRepositoryIsRecovered(t *testing.T) {
	dir := gittest.Repo(t, gittest.Tree{"a.txt": "one\n"})
	gittest.Git(t, dir, "init", "-q", "lib")
	gittest.Git(t, dir, "branch", "feat")
	f := serveIn(t, dir, timeline.Options{})
	f.post(steps+"/begin", "").is(200)
	gittest.Git(t, dir, "branch", "-D", "feat")
	f.post(steps+"/end", "").is(200, "git", "branch feat deleted")
	f.post(checkpoints+"/undo", "{'confirm':true}").is(200, "git.0.text", "branch feat comes back")

	if err := os.RemoveAll(filepath.Join(dir, "lib")); err != nil {
		t.Fatal(err)
	}
	f.post(checkpoints+"/preview", "{'kind':'recover','paths':['lib']}").is(200, "git.0.kind", "repository")
	f.post(checkpoints+"/recover", "{'confirm':true,'paths':['lib']}").is(200)
	f.get(checkpoints).is(200, "steps.0.kind", "recover")
	f.post(checkpoints+"/recover", "{'confirm':true,'paths':['lib']}").is(404)
}

func TestSingleFilesAreRestoredAndTakenBack(t *testing.T) {
	f := serve(t, timeline.Options{})
	step := f.step(gittest.Tree{"a.txt": "agent\n", "b.txt": "agent\n"})
	before, after := "'target_step_id':'"+step.at("step")+"'", "'target_checkpoint_id':'"+step.at("after")+"'"
	for _, body := range []string{before, "'paths':['a.txt']", before + "," + after + ",'paths':['a.txt']"} {
		f.post(checkpoints+"/take-back", "{'confirm':true,"+body+"}").is(400)
	}
	f.post(checkpoints+"/restore", "{'confirm':true,'paths':['a.txt'],"+before+"}").is(409)
	f.post(checkpoints+"/take-back", "{'confirm':true,'paths':['a.txt'],"+before+"}").is(200, "kind", "take-back")
	if err := os.Remove(filepath.Join(f.dir, "b.txt")); err != nil {
		t.Fatal(err)
	}
	f.get("/api/v1/runs/main/status").is(200, "changes.0.path", "b.txt", "changes.0.kind", "deleted", "repositories.0.folder", "")
	f.post(checkpoints+"/restore", "{'confirm':true,'paths':['b.txt'],"+after+"}").is(200, "changes.0.kind", "create")
	gittest.Tree{"a.txt": "one\n", "b.txt": "agent\n"}.Check(t, f.dir)
}

func TestAHintNamesFieldsAndNoFlags(t *testing.T) {
	f := serve(t, timeline.Options{})
	f.step(gittest.Tree{"a.txt": "agent\n"})
	gittest.Tree{"a.txt": "person\n"}.Write(t, f.dir)
	hint := f.post(checkpoints+"/undo", "{'confirm':true}").is(409).at("error.hint")
	if !strings.Contains(hint, `"keep"`) || strings.Contains(hint, "--") {
		t.Errorf("the hint is %q", hint)
	}
}
