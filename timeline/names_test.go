package timeline_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

func (f *fixture) excluded(scope ...timeline.Address) map[timeline.Address]stage.Reason {
	f.Helper()
	c, err := f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{Scope: scope})
	ok(f, err)
	reasons := map[timeline.Address]stage.Reason{}
	for _, x := range c.Excluded {
		reasons[x.Path] = x.Reason
	}
	return reasons
}

func TestOnlyOurOwnTemporariesAreSkipped(t *testing.T) {
	f := start(t, tree{".htaccess.staging": "1"})
	edits := tree{".htaccess.staging": "2", ".video.part": "1", ".site.staging/a": "1"}
	equal(t, f.edit(edits).Files, paths{".htaccess.staging", ".site.staging/a", ".video.part"})
	f.undo()
	f.holds(tree{".htaccess.staging": "1"})

	f.write(edits)
	strict := f.with(timeline.Options{Strict: true})
	equal(t, strict.excluded(), map[timeline.Address]stage.Reason{".video.part": stage.Temporary, ".site.staging": stage.Temporary})
	landed, err := strict.tl.Land(f.ctx, timeline.LandOptions{Message: "tracked"})
	ok(t, err)
	equal(t, landed.Files, paths{".htaccess.staging"})

	f.write(tree{".env.staging": secret(1), ".a.sprawl.part": "ours"})
	equal(t, f.excluded(), map[timeline.Address]stage.Reason{".env.staging": stage.Sensitive})
	findings, err := strict.tl.Repo().Scan(f.ctx, nil)
	ok(t, err)
	equal(t, findings[0].Path, ".env.staging")
}

func TestATokenInANameIsNeitherStoredNorShown(t *testing.T) {
	f := start(t, tree{"a": "1", ".gitignore": "*.log\n"})
	token := strings.TrimSpace(secret(1))
	step := f.edit(tree{"a": "2", "d/" + token + ".txt": "1", token + "/in": "1", token + ".log": "1"})
	equal(t, step.Files, paths{"a"})
	want := map[timeline.Address]stage.Reason{"d/[redacted].txt": stage.Sensitive, "[redacted]": stage.Sensitive, "[redacted].log": stage.Ignored}
	for range 2 {
		time.Sleep(30 * time.Millisecond) // until the folders' stamps are trusted
		equal(t, f.excluded(), want)
	}
	equal(t, f.excluded(timeline.Address("d/"+token+".txt")), map[timeline.Address]stage.Reason{"d/[redacted].txt": stage.Sensitive})
	equal(t, f.undo().LeftCount, 2)
	equal(t, f.files()["d/"+token+".txt"], "1")

	_, landErr := f.tl.Land(f.ctx, timeline.LandOptions{Message: "all"})
	_, strictErr := f.with(timeline.Options{Strict: true}).tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})
	for _, err := range []error{landErr, strictErr} {
		refused(t, err, errs.Secret, "[redacted]")
		equal(t, strings.Contains(err.Error(), token), false)
	}
	for _, command := range []string{"add -N d", "mv a " + token + ".moved", "checkout -qb " + token} {
		f.step(func() { f.git(command) })
		f.git("reset -q")
	}
	ok(t, filepath.WalkDir(f.stored().path("sprawling"), func(path string, d fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), token) {
			t.Errorf("%s holds the token", path)
		}
		return err
	}))
	equal(t, f.inObjects(token), false)

	f.git("add d")
	f.git("commit -qm theirs")
	equal(t, f.stored().git("show "+f.checkpoint()+":d/"+token+".txt"), "1")
	equal(t, f.inObjects(token), true)
}
