package server

import (
	"path/filepath"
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

func TestTextIsFoundInPromptsCommandsAndPaths(t *testing.T) {
	f := serve(t, timeline.Options{})
	f.post(checkpoints, "").is(200)
	gittest.Tree{"cart.md": "by hand\n"}.Write(t, f.dir)
	prompt := f.post("/api/v1/runs/agent/workspace-checkpoints", "{'title':'Fix the Cart'}").is(200).at("id")
	wrote := f.step(gittest.Tree{"1": "", "2": "", "3": "", "src/cart.go": "x\n"}).at("step")
	f.step(gittest.Tree{"other": "x\n"})
	f.post(steps+"/begin", "{'command':['grep','CART']}").is(200)
	ran := f.post(steps+"/end", "").is(200).at("step")

	next := f.get(checkpoints+"?text=carT&limit=2").is(200, "steps.0.step", ran, "steps.1.step", wrote, "steps.1.touched.first.0.path", "src/cart.go", "edits", "[]").at("next")
	f.get(checkpoints+"?text=carT&limit=1&before="+next).is(200, "steps", "[]", "checkpoints.0.id", prompt, "edits.0.touched.first.0.path", "cart.md", "next", "null")
	f.get(checkpoints+"?text=cart&path=src").is(200, "steps.0.step", wrote, "steps.1", "null", "checkpoints", "[]")
	f.get(checkpoints+"?text=nowhere").is(200, "steps", "[]", "checkpoints", "[]", "edits", "[]")
}

func TestASubagentsStepKeepsItsPromptAndIsFoundByName(t *testing.T) {
	f := serve(t, timeline.Options{})
	first := f.post(checkpoints, "").is(200).at("id")
	f.post(checkpoints, "").is(200)
	f.post(steps+"/begin", `{"call": "1", "subagent": "reviewer", "prompt": "`+first+`"}`).is(200)
	f.post(steps+"/end", "").is(200)
	f.get(checkpoints+"?text=review").is(200, "steps.0.subagent", "reviewer", "steps.0.prompt", first)
}

func TestChangesArePagedAndTellOfWhatIsNotSaved(t *testing.T) {
	f := serve(t, timeline.Options{})
	gittest.Git(t, f.dir, "config", "sprawl.skip", "*.db")
	gittest.Tree{".gitignore": "*.db\n", "dev.db": "rows\n"}.Write(t, f.dir)
	f.post(steps+"/begin", "").is(200)
	gittest.Git(t, f.dir, "clean", "-qfX")
	gittest.Tree{"a.txt": "1\n", "b.txt": "2\n", "c.txt": "3\n"}.Write(t, f.dir)
	changes := steps + "/" + f.post(steps+"/end", "").is(200).at("step") + "/changes"
	f.get(changes+"?limit=2").is(200, "changes.1.path", "b.txt", "more", "true", "unsaved.0.path", "dev.db", "unsaved.0.kind", "deleted")
	f.get(changes+"?limit=2&offset=2").is(200, "changes.0.path", "c.txt", "more", "false", "unsaved", "null")
	f.get(changes+"?path=b.txt").is(200, "changes.0.path", "b.txt", "changes.1", "null", "unsaved", "null")
	f.get(changes + "?offset=-1").is(400)

	f.post(steps+"/begin", "").is(200)
	gittest.Git(t, f.dir, "mv", "a.txt", "z.txt")
	f.get(steps+"/"+f.post(steps+"/end", "").is(200).at("step")+"/diff?path=z.txt&renamed_from=a.txt").is(200, "kind", "renamed")
}

func TestGitAppliesAWholePatch(t *testing.T) {
	f := serve(t, timeline.Options{})
	files := gittest.Tree{"a.txt": "caf\xe9\n", "b.txt": "two\n", "image": "\x00\x01"}
	step := f.step(files)
	for _, route := range []string{steps + "/" + step.at("step") + "/patch", "/api/v1/runs/main/present/patch?from=" + step.at("before")} {
		whole := f.get(route).is(200)
		if n := whole.header.Get("Sprawl-Withheld"); n != "0" {
			t.Errorf("%s withholds %q files", route, n)
		}
		copied, patches := gittest.Repo(t, gittest.Tree{"a.txt": "one\n", "b.txt": "two\n"}), t.TempDir()
		gittest.Tree{"patch": whole.text}.Write(t, patches)
		gittest.Git(t, copied, "apply", filepath.Join(patches, "patch"))
		files.Check(t, copied)
	}
}
