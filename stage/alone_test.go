package stage_test

import (
	"errors"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

func TestAFolderAloneGivesGitsTree(t *testing.T) {
	dir, bare := t.TempDir(), t.TempDir()
	tree{".gitignore": "*.o\n", "a.o": "1", "d/e/f": "1", "d/.gitignore": "/x\n", "d/x": "1", "empty/": ""}.Write(t, dir)
	gittest.Git(t, bare, "init", "-q", "--bare")
	objects, err := pack.OpenGitDir(t.Context(), bare)
	ok(t, err)
	defer objects.Close()
	root, err := fsguard.OpenRoot(t.Context(), dir)
	ok(t, err)
	defer root.Close()
	batch := objects.NewBatch()
	defer batch.Close()

	result, err := stage.Capture(t.Context(), stage.Request{Root: root, Into: batch})
	ok(t, err)
	defer result.Close()
	ok(t, errors.Join(batch.Flush(), result.Remember()))
	equal(t, gittest.Git(t, bare, "ls-tree", "-r", "--name-only", result.Tree.String()), ".gitignore\nd/.gitignore\nd/e/f")
	gittest.Git(t, bare, "--work-tree", dir, "add", "-A")
	equal(t, result.Tree.String(), gittest.Git(t, bare, "write-tree"))

	tree{"d/new": "1", "unseen": "1"}.Write(t, dir)
	next, err := stage.Capture(t.Context(), stage.Request{Root: root, Objects: objects, Previous: result.Snapshot, Scope: stage.Scope{"d"}})
	ok(t, err)
	defer next.Close()
	deltas, err := stage.Diff(result.Snapshot, next.Snapshot)
	ok(t, err)
	equal(t, len(deltas), 1)
	equal(t, deltas[0].Kind(), stage.Added)
}

func TestAZeroRequestIsAnErrorAndNoPanic(t *testing.T) {
	var zero stage.Request
	_, captureErr := stage.Capture(t.Context(), zero)
	_, _, surveyErr := stage.Survey(t.Context(), zero)
	_, _, auditErr := stage.Audit(t.Context(), zero)
	for _, err := range []error{captureErr, surveyErr, auditErr, stage.Cover(t.Context(), zero)} {
		equal(t, errs.CodeOf(err), errs.Invalid)
	}
	_, err := stage.NewReader(nil, nil).Load(pack.ID{}, "")
	equal(t, errs.CodeOf(err), errs.NotFound)
	_, err = stage.OfCommit(nil, pack.ID{1})
	equal(t, err != nil, true)
}
