package server

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestCheckpointsAreCapturedPagedAndCompared(t *testing.T) {
	f := serve(t, timeline.Options{})
	first := f.post(checkpoints, "{'title':'start','actor':'bot','model':'m'}").is(200, "actor", "bot", "model", "m", "files", "[]").at("id")
	gittest.Tree{"a.txt": "one\nmore\n", "d/é #&.txt": "new\n", "node_modules/x": "x"}.Write(t, f.dir)
	second := f.post(checkpoints, "").is(200, "actor", "http", "grade", "partial", "excluded.0.reason", "excluded_generated", "excluded.0.rebuilt", "true").at("id")

	f.get("/api/v1/runs").is(200, "runs.0.name", "main", "runs.0.cursor", second)
	next := f.get(checkpoints+"?limit=1").is(200, "cursor", second, "checkpoints.0.id", second, "checkpoints.1", "null", "storage.checkpoints", "2").at("next")
	f.get(checkpoints+"?limit=1&before="+next).is(200, "checkpoints.0.id", first, "next", "null")

	one := checkpoints + "/" + second[:10]
	f.get(one).is(200, "id", second, "files.0", "a.txt")
	f.get(one+"/changes").is(200, "changes.0.added", "1", "changes.1.kind", "added", "more", "false")
	f.get(one+"/changes?limit=1").is(200, "changes.1", "null", "more", "true")
	f.get(checkpoints+"/"+first+"/changes?from="+second).is(200, "changes.0.removed", "1")
	if patch := f.get(one + "/diff?path=d/%C3%A9%20%23%26.txt").is(200).at("patch"); !strings.HasSuffix(patch, "\n+new\n") {
		t.Errorf("the patch is %q", patch)
	}
	f.get(one + "/diff?path=b.txt").is(404)
	f.get(one + "/diff?path=d").is(404)
	f.get(one + "/diff").is(400)
	f.get(checkpoints + "/0123456789").is(404)
}

func TestAKeyInTheBodyOrTheHeaderGivesTheFirstResult(t *testing.T) {
	f := serve(t, timeline.Options{})
	id := f.post(checkpoints, "{'operation_key':'k'}").is(200).at("id")
	gittest.Tree{"a.txt": "later\n"}.Write(t, f.dir)
	f.post(checkpoints, "", "Idempotency-Key", "k").is(200, "id", id)
	f.post(checkpoints, "{'operation_key':'k'}", "Idempotency-Key", "k").is(200, "id", id)
	f.post(checkpoints, "{'title':'other'}", "Idempotency-Key", "k").is(409, "error.code", "E_CONFLICT")
}

func TestAStepIsLeasedAndEndsAsTold(t *testing.T) {
	f := serve(t, timeline.Options{})
	begun := f.post(steps+"/begin", "{'kind':'command','command':['make'],'receipt':'r','attempt':2,'generation':3,'paths':['a.txt'],'lease_seconds':600}").is(200)
	if begun.at("expires") == "null" {
		t.Error("the step has no lease")
	}
	f.post(checkpoints, "").is(409)
	gittest.Tree{"a.txt": "made\n"}.Write(t, f.dir)
	f.post(steps+"/end", "{'step':'"+begun.at("step")+"','outcome':'failed','exit':2}").is(200, "files", `["a.txt"]`)
	f.get(steps+"/"+begun.at("step")).is(200, "outcome", "failed", "exit", "2", "receipt", "r", "attempt", "2")
	f.post(steps+"/end", "").is(404)
}

func TestStepsWithCallIDsAreOpenTogether(t *testing.T) {
	f := serve(t, timeline.Options{})
	edit := f.post(steps+"/begin", "{'call':'1','paths':['a.txt']}").is(200)
	f.post(steps+"/begin", "{'call':'2'}").is(200)
	gittest.Tree{"a.txt": "edited\n", "b.txt": "built\n"}.Write(t, f.dir)
	f.post(steps+"/end", "").is(400)
	f.post(steps+"/end", "{'call':'2'}").is(200, "files", `["b.txt"]`)
	f.post(steps+"/end", "{'step':'"+edit.at("step")+"'}").is(200, "files", `["a.txt"]`, "reasons", "[]")
}

func TestTravelNeedsConfirmingAndBringsFilesBack(t *testing.T) {
	f := serve(t, timeline.Options{})
	start := f.post(checkpoints, "").is(200).at("id")
	first := f.step(gittest.Tree{"a.txt": "first\n"}).at("step")
	f.step(gittest.Tree{"b.txt": "second\n"})
	for _, verb := range []string{"undo", "redo", "revert", "rewind", "fork"} {
		for _, body := range []string{"", "{'confirm':false}"} {
			f.post(checkpoints+"/"+verb, body).is(400, "error.message", "the request is not confirmed")
		}
	}
	f.post(checkpoints+"/undo", "{'confirm':true,'target_checkpoint_id':'"+start+"'}").is(400)
	f.post(checkpoints+"/revert", "{'confirm':true}").is(400)
	f.post(checkpoints+"/preview", "{'kind':'take-back'}").is(400)
	p := f.post(checkpoints+"/preview", "{'kind':'undo'}").is(200, "changes", `[{"kind":"modify","path":"b.txt"}]`, "step", "null")
	gittest.Tree{"a.txt": "first\n", "b.txt": "second\n"}.Check(t, f.dir)

	f.post(checkpoints+"/undo", "{'confirm':true,'expected_current_checkpoint_id':'"+p.at("cursor")+"','reviewed_digest':'"+p.at("digest")+"'}").is(200)
	gittest.Tree{"a.txt": "first\n", "b.txt": "two\n"}.Check(t, f.dir)
	f.post(checkpoints+"/redo", "{'confirm':true}").is(200)
	f.post(checkpoints+"/revert", "{'confirm':true,'target_step_id':'"+first+"'}").is(200)
	gittest.Tree{"a.txt": "one\n", "b.txt": "second\n"}.Check(t, f.dir)
	f.post(checkpoints+"/rewind", "{'confirm':true,'target_checkpoint_id':'"+start+"'}").is(200, "target", start)
	gittest.Tree{"a.txt": "one\n", "b.txt": "two\n"}.Check(t, f.dir)
}

func TestAConflictIsListedAndWritesNothing(t *testing.T) {
	f := serve(t, timeline.Options{})
	start := f.post(checkpoints, "").is(200).at("id")
	f.step(gittest.Tree{"a.txt": "step\n"})
	mine := gittest.Tree{"a.txt": "mine\n", "b.txt": "two\n"}
	mine.Write(t, f.dir)
	f.post(checkpoints+"/preview", "{'kind':'undo'}").is(200, "conflicts.0.kind", "external_change")
	for _, verb := range []string{"/undo", "/rewind"} {
		f.post(checkpoints+verb, "{'confirm':true}").is(409, "error.code", "E_CONFLICT", "conflicts.0.path", "a.txt")
	}
	f.post(checkpoints+"/rewind", "{'confirm':true,'from_present':true,'reviewed_digest':'stale'}").is(409)
	f.post(checkpoints+"/rewind", "{'confirm':true,'expected_current_checkpoint_id':'"+start+"'}").is(409)
	mine.Check(t, f.dir)
	f.post(checkpoints+"/rewind", "{'confirm':true,'from_present':true}").is(200, "target", start)
}

func TestNoRouteGivesPrivateContentOrThePathOfTheKey(t *testing.T) {
	key := filepath.Join(t.TempDir(), "keys", "key")
	t.Setenv("SPRAWL_KEY_FILE", key)
	f := serve(t, timeline.Options{})
	gittest.Tree{".gitignore": "dev.db\n", "dev.db": "hush one\n"}.Write(t, f.dir)
	secret := "ghp" + "_" + "u8Jq2Zk4Vb7Xn1Ls9Rt" + "3Wc6Yd0Hf5Mg2Pa7E"
	step := f.step(gittest.Tree{"a.txt": "hush\n" + secret + "\n", "dev.db": "hush two\n"})
	before, after := checkpoints+"/"+step.at("before"), checkpoints+"/"+step.at("after")
	fork := f.post(checkpoints+"/fork", "{'confirm':true,'name':'try','target_checkpoint_id':'"+step.at("after")+"'}").is(200).at("dir")
	gittest.Tree{"dev.db": "hush three\n", "new.txt": "hush\n" + secret + "\n"}.Write(t, f.dir+"-try")
	for _, a := range []answer{
		step,
		f.get(checkpoints).is(200),
		f.get(steps + "/" + step.at("step")).is(200),
		f.get(after).is(200, "grade", "complete", "excluded.0.private", "true", "excluded.1.private", "true"),
		f.get(after+"/changes").is(200, "changes.0.private", "true", "changes.1.path", "dev.db", "changes.1.added", "0"),
		f.get(after+"/diff?path=a.txt").is(200, "private", "true"),
		f.get(after+"/diff?path=dev.db").is(200, "private", "true"),
		f.get(before+"/diff?path=dev.db").is(200, "kind", "added"),
		f.get(after + "/patch").is(200),
		f.get(steps + "/" + step.at("step") + "/patch").is(200),
		f.get("/api/v1/runs/main/present/patch?from=" + step.at("before")).is(200),
		f.get("/api/v1/runs/main/present/diff?path=dev.db&from="+step.at("before")).is(200, "private", "true"),
		f.get("/api/v1/forks/" + fork + "/patch").is(200),
		f.get("/api/v1/runs/main/status").is(200, "vault.key", "", "excluded.1.private", "true"),
		f.post(checkpoints+"/preview", "{'kind':'take-back','target_step_id':'"+step.at("step")+"','paths':['a.txt','dev.db'],'patches':true}").is(200),
		f.get(before + "/diff?path=a.txt&from=" + step.at("after")).is(200),
		f.post(checkpoints+"/preview", "{'kind':'undo'}").is(200, "changes.1.private", "true"),
		f.post(checkpoints+"/undo", "{'confirm':true}").is(200),
	} {
		if strings.Contains(a.text, "hush") || strings.Contains(a.text, secret) {
			t.Errorf("a reply has private content: %s", a.text)
		}
	}
	gittest.Tree{".gitignore": "dev.db\n", "a.txt": "one\n", "b.txt": "two\n", "dev.db": "hush one\n"}.Check(t, f.dir)

	if err := os.Remove(key); err != nil {
		t.Fatal(err)
	}
	if status := f.get("/api/v1/runs/main/status").is(200); status.at("vault.lost") == "null" {
		t.Errorf("the status does not tell of the key: %s", status.text)
	}
	lost := f.post(checkpoints+"/preview", "{'kind':'redo'}").is(200, "left.0.path", "a.txt", "left.0.lost", "true")
	if detail := lost.at("left.0.detail"); !strings.Contains(detail, "key is missing") || strings.Contains(detail, filepath.Dir(key)) {
		t.Errorf("the detail is %q", detail)
	}
}

func TestAStrictRefusalListsFindingsAndNotTheSecret(t *testing.T) {
	f := serve(t, timeline.Options{Strict: true})
	secret := "ghp" + "_" + "u8Jq2Zk4Vb7Xn1Ls9Rt" + "3Wc6Yd0Hf5Mg2Pa7E"
	gittest.Tree{"key.txt": secret + "\n"}.Write(t, f.dir)
	if a := f.post(checkpoints, "").is(403, "error.code", "E_SECRET_EGRESS", "findings.0.path", "key.txt"); strings.Contains(a.text, secret) {
		t.Error("the reply has the secret")
	}
}

func TestAForkIsASiblingThatTheServerThenServes(t *testing.T) {
	f := serve(t, timeline.Options{})
	id := f.step(gittest.Tree{"a.txt": "forked\n"}).at("after")
	fork := func(query, name, more string) answer {
		return f.post(checkpoints+"/fork"+query, "{'confirm':true,'target_checkpoint_id':'"+id+"','name':'"+name+"'"+more+"}")
	}
	for _, name := range []string{"", "..", "../x", "/x", `a\\b`, "C:x", "a b"} {
		fork("", name, "").is(400)
	}
	folder := filepath.Base(f.dir) + "-try"
	f.get("/api/v1/runs?workspace=" + folder).is(404)
	for range 2 {
		fork("", "try", ",'operation_key':'k'").is(200, "dir", folder, "branch", "try", "run", "try")
	}
	fork("", "try", ",'branch':'other'").is(409, "error.message", filepath.Join("..", folder)+" exists")
	gittest.Tree{"a.txt": "forked\n", "b.txt": "two\n"}.Check(t, f.dir+"-try")

	f.get("/api/v1/runs?workspace="+folder).is(200, "runs.0.name", "try", "runs.1", "null", "workspaces.1", folder, "workspaces.2", "null")
	gittest.Tree{"c.txt": "only here\n"}.Write(t, f.dir+"-try")
	id = f.post("/api/v1/runs/try/workspace-checkpoints?workspace="+folder, "").is(200, "files", `["c.txt"]`).at("id")
	fork("?workspace="+folder, "again", "").is(200, "dir", filepath.Base(f.dir)+"-again")
	for _, other := range []string{"", "..", filepath.Base(gittest.Repo(t, nil))} {
		f.get("/api/v1/runs?workspace=" + other).is(404)
	}

	// A fork that has lost its repository is not mistaken for one above it.
	gittest.Git(t, filepath.Dir(f.dir), "init", "-q")
	if err := os.Remove(filepath.Join(f.dir+"-try", ".git")); err != nil {
		t.Fatal(err)
	}
	f.get("/api/v1/runs?workspace=" + folder).is(404)
}

func TestATravelFinishesThoughItsClientHangsUpAndTheServerStops(t *testing.T) {
	reached, proceed := make(chan struct{}), make(chan struct{})
	f := serve(t, timeline.Options{Authorize: func(context.Context, timeline.Action) error {
		close(reached)
		<-proceed
		return nil
	}})
	f.step(gittest.Tree{"a.txt": "step\n"})
	ctx, hangUp := context.WithCancel(t.Context())
	go func() {
		<-reached
		hangUp()
	}()
	if _, err := http.DefaultClient.Do(f.request(ctx, "POST", checkpoints+"/undo", `{"confirm":true}`)); !errors.Is(err, context.Canceled) { //nolint:bodyclose // there is none
		t.Fatal(err)
	}
	go close(proceed)
	if err := f.stop(); err != nil {
		t.Fatal(err)
	}
	gittest.Tree{"a.txt": "one\n", "b.txt": "two\n"}.Check(t, f.dir)
}

func TestAServerOutlivesItsFolder(t *testing.T) {
	gittest.NeedUnix(t, "to delete a folder that is in use")
	t.Setenv("GIT_CONFIG_COUNT", "0") // a store in the home
	files, dir := gittest.Tree{"a.txt": "one\n"}, t.TempDir()
	files.Write(t, dir)
	f := serveIn(t, dir, timeline.Options{})
	f.post(steps+"/begin", "").is(200)
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	f.post(steps+"/end", "").is(200, "files", `["a.txt"]`)
	f.get("/api/v1/runs").is(200, "missing", "true")
	f.post(checkpoints+"/preview", "{'kind':'undo'}").is(200, "changes.0.path", ".", "changes.1.path", "a.txt")
	f.post(checkpoints+"/undo", "{'confirm':true}").is(200)
	f.step(gittest.Tree{"b.txt": "two\n"})
	f.post(checkpoints+"/undo", "{'confirm':true}").is(200)
	files.Check(t, dir)
}
