package server

import (
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestAForkIsListedAppliedAndRemovedByItsName(t *testing.T) {
	f := serve(t, timeline.Options{})
	id := f.step(gittest.Tree{"a.txt": "forked\n"}).at("after")
	name := f.post(checkpoints+"/fork", "{'confirm':true,'target_checkpoint_id':'"+id+"','name':'try'}").is(200).at("dir")
	fork := "'fork':'" + name + "'"
	gittest.Tree{"a.txt": "tried\n"}.Write(t, f.dir+"-try")
	f.get("/api/v1/forks").is(200, "forks.0.dir", name, "forks.0.state", "idle", "forks.0.pending", "1")

	f.get("/api/v1/forks/"+name+"/changes").is(200, "changes.0.path", "a.txt", "changes.0.added", "1")
	f.get("/api/v1/forks/"+name+"/changes?path=b.txt").is(200, "changes", "[]")
	f.get("/api/v1/forks/"+name+"/diff?path=a.txt").is(200, "removed", "1")
	f.get("/api/v1/forks/other/patch").is(404)
	// It is the repository that knows of it, and not this server.
	serveIn(t, f.dir, timeline.Options{}).get("/api/v1/runs?workspace="+name).is(200, "workspaces.1", name, "runs.0.name", "try")

	digest := f.post(checkpoints+"/preview", "{'kind':'apply',"+fork+"}").is(200, "changes.0.path", "a.txt").at("digest")
	f.post(checkpoints+"/apply", "{'confirm':true,'reviewed_digest':'"+digest+"',"+fork+"}").is(200, "fork", name, "change_count", "1")
	f.get("/api/v1/forks").is(200, "forks.0.applied", "true", "forks.0.pending", "0")
	f.post(checkpoints+"/undo", "{'confirm':true}").is(200, "subject.kind", "apply")

	f.post(checkpoints+"/apply", "{'confirm':true,'fork':'../"+name+"'}").is(400)
	f.post(checkpoints+"/undo", "{'confirm':true,"+fork+"}").is(400)
	f.post("/api/v1/forks/remove", "{"+fork+"}").is(200, "state", "idle")
	last := f.post("/api/v1/forks/remove", "{'confirm':true,"+fork+"}").is(200, "state", "removed").at("latest")
	f.get("/api/v1/runs").is(200, "workspaces.1", "null")
	f.get(checkpoints+"/"+last+"/changes?from="+id).is(200, "changes.0.path", "a.txt")
	f.post(checkpoints+"/apply", "{'confirm':true,'target_checkpoint_id':'"+last+"'}").is(200, "change_count", "1")
}
