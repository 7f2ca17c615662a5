package repo_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
)

func TestGoGitReadsCheckpointsAndWritesNothing(t *testing.T) {
	f := start(t, tree{"a": "1", "d/b": "2"})
	f.write(tree{"a": "edited"})
	f.checkpoint()
	f.run("gc -q")
	s, err := f.Storer(f.ctx)
	ok(t, err)
	f.write(tree{"new": "3"})
	id := plumbing.NewHash(f.checkpoint().ID)

	commit, err := object.GetCommit(s, id)
	ok(t, err)
	files, err := commit.Files()
	ok(t, err)
	got := tree{}
	ok(t, files.ForEach(func(file *object.File) (err error) {
		got[file.Name], err = file.Contents()
		return err
	}))
	equal(t, got, tree{"a": "edited", "d/b": "2", "new": "3"})
	parent, err := commit.Parent(0)
	ok(t, err)
	equal(t, parent.Hash.String(), f.git("rev-parse", "HEAD"))
	head, err := storer.ResolveReference(s, plumbing.HEAD)
	branches := 1
	if stores.InHome(t, f.dir) { // which has only the pins
		branches = 0
		equal(t, errors.Is(err, plumbing.ErrReferenceNotFound), true)
	} else {
		ok(t, err)
		equal(t, head.Hash(), parent.Hash)
	}

	refs, err := s.IterReferences()
	ok(t, err)
	var listed []string
	ok(t, refs.ForEach(func(ref *plumbing.Reference) error {
		listed = append(listed, ref.String())
		named, err := s.Reference(ref.Name())
		equal(t, named.String(), ref.String())
		return err
	}))
	equal(t, listed, strings.Split(f.stored().git("show-ref"), "\n"))
	equal(t, len(listed), 2+branches)
	for _, name := range []plumbing.ReferenceName{"refs/heads/none", "refs/heads", "refs/../config", "config", ""} {
		equal(t, errors.Is(failure(s.Reference(name)), plumbing.ErrReferenceNotFound), true)
	}

	before, ref := f.gitFolder(), plumbing.NewHashReference("refs/heads/main", id)
	for _, err := range []error{
		s.SetReference(ref), s.CheckAndSetReference(ref, nil), s.RemoveReference(ref.Name()), s.PackRefs(),
		s.AddAlternate(f.dir), failure(s.SetEncodedObject(s.NewEncodedObject())),
	} {
		refused(t, err, errs.Unsupported, "")
	}
	equal(t, f.gitFolder(), before)
}
