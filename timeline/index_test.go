package timeline_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// index returns the bytes of git's index, or "none".
func (f *fixture) index() string {
	data, err := os.ReadFile(f.path(".git/index"))
	if errors.Is(err, fs.ErrNotExist) {
		return "none"
	}
	ok(f, err)
	return string(data)
}

func (f *fixture) stage(files tree) {
	f.write(files)
	f.git("add -A")
}

func TestTheIndexComesBackByteForByte(t *testing.T) {
	t.Parallel()
	for _, setup := range []string{"--index-version 2", "--index-version 4", "--split-index"} {
		t.Run(setup, func(t *testing.T) {
			f := start(t, tree{"d/a": "old", "b": "old"})
			f.git("update-index " + setup)
			f.stage(tree{"d/a": "only ever staged"})
			f.write(tree{"d/a": "on disk"})
			raw := f.index()
			f.step(func() {
				f.stage(tree{"c": "new"})
				f.git("update-index --no-split-index")
			})
			shared, err := filepath.Glob(f.path(".git/sharedindex.*"))
			ok(t, err)
			for _, path := range shared {
				ok(t, os.Remove(path))
			}
			f.git("gc -q --prune=now")
			equal(t, f.undo().Index, true)
			equal(t, f.index(), raw)
			equal(t, f.git("show :d/a"), "only ever staged")
			equal(t, f.git("status --porcelain"), "MM d/a")
		})
	}
}

func TestNoIndexComesBackAsNone(t *testing.T) {
	f := start(t, nil)
	f.step(func() { f.stage(tree{"a": "new"}) })
	f.undo()
	equal(t, f.index(), "none")
	f.redo()
	equal(t, f.git("status --porcelain"), "A  a")
}

func TestARestoredIndexNamesNoTreeThatGitHasPruned(t *testing.T) {
	f := start(t, tree{"d/a": "old"})
	f.stage(tree{"d/a": "staged"})
	staged := f.git("write-tree")
	f.write(tree{"d/a": "on disk"})
	f.step(func() { f.git("reset -q") })
	f.git("gc -q --prune=now")
	f.undo()
	equal(t, f.git("write-tree"), staged)
	equal(t, f.git("show "+staged+":d/a"), "staged")
}

func TestAnIndexWithTheSameEntriesIsNotWritten(t *testing.T) {
	f := start(t, tree{"a": "old"})
	mark := f.checkpoint()
	f.write(tree{"a": "new"})
	f.git("update-index --index-version 4")
	raw := f.index()
	equal(t, f.rewind(mark).Index, false)
	equal(t, f.index(), raw)
}

func TestOtherStagedWorkIsADirtyIndex(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.step(func() { f.stage(tree{"a": "new"}) })
	f.stage(tree{"b": "person"})
	refused(t, f.conflicts(anUndo, conflicts{"": restore.DirtyIndex}), errs.Conflict, "TravelOptions.FilesOnly")
}

func TestAStagedSecretComesBackFromTheVault(t *testing.T) {
	for name, wreck := range map[string]func(*fixture){
		"pruned":  func(f *fixture) { f.git("reset -q"); f.git("gc -q --prune=now") },
		"no .git": func(f *fixture) { f.remove(".git") },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"a": "old"})
			if f.checkpoint(); name == "no .git" && !f.inHome() {
				t.Skip("a git store goes with its .git")
			}
			adding := f.step(func() {
				f.stage(tree{"key": secret(1), "a": "half", "b": "whole"})
				f.write(tree{"key": "gone", "a": "new"})
			})
			equal(t, adding.Grade, repo.Complete)
			staged := f.git("diff --cached")
			f.step(func() { wreck(f) })
			_, err := f.tl.GC(f.ctx)
			ok(t, err)

			equal(t, len(f.undo().Left), 0)
			equal(t, f.git("diff --cached"), staged)
			f.undo()
			equal(t, f.git("status --short"), "")
			f.redo()
			equal(t, f.git("diff --cached"), staged)
		})
	}
}

func TestForgetPurgesASecretThatWasOnlyStaged(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.stage(tree{"key": secret(1)})
	f.remove("key")
	f.step(func() { f.git("reset -q"); f.git("gc -q --prune=now") })
	_, err := f.tl.Forget(f.ctx, timeline.ForgetOptions{Paths: paths{"key"}})
	ok(t, err)
	equal(t, f.undo().Left, []restore.Left{{Path: ".git/index", Reason: stage.Forgotten, Lost: true}})
}

func TestForgettingAnotherStagedFileGivesUpAPrivateIndex(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.stage(tree{"key": secret(1), "b": "unwanted"})
	f.step(func() { f.git("reset -q --hard"); f.git("gc -q --prune=now") })
	_, _ = f.tl.Forget(f.ctx, timeline.ForgetOptions{Paths: paths{"b"}}) // git may still have it
	equal(t, leftOf(f.undo()), map[timeline.Address]bool{".git/index": true, "b": true})
	equal(t, f.git("status --short"), "?? key")
}

func TestWithNoVaultAStagedSecretIsNeitherOverwrittenNorBroughtBack(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.git("config sprawl.vault false")
	mark := f.checkpoint()
	f.stage(tree{"key": secret(1)})
	f.remove("key")
	_ = f.conflicts(rewindTo(mark, fromPresent), conflicts{"": restore.DirtyIndex})
	f.step(func() { f.git("reset -q") })
	equal(t, f.undo().Left, []restore.Left{{Path: ".git/index", Reason: stage.Sensitive, Lost: true}})
}

func TestTheIndexIsWrittenUnderGitsLock(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.step(func() { f.stage(tree{"a": "new"}) })
	var from string
	f.hooked(func(op fsguard.Op) error {
		if op.Name == "rename" && filepath.Base(op.NewPath) == "index" {
			from = filepath.Base(op.Path)
		}
		return nil
	}).undo()
	equal(t, from, "index.lock")
}
