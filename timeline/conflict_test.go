package timeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestAnyConflictMeansNothingIsWritten(t *testing.T) {
	t.Parallel()
	replace := func(name string, files tree) func(*fixture) {
		return func(f *fixture) {
			f.remove(name)
			f.write(files)
		}
	}
	for name, c := range map[string]struct {
		since func(*fixture)
		want  conflicts
	}{
		"deleted":         {replace("d/a", nil), conflicts{"d/a": restore.ExternalChange}},
		"made a folder":   {replace("new", tree{"new/": ""}), conflicts{"new": restore.ExternalChange}},
		"parent a file":   {replace("d", tree{"d": "file"}), conflicts{"d/a": restore.ExternalChange}},
		"grown large":     {replace("d/a", tree{"d/a": large}), conflicts{"d/a": restore.ExternalChange}},
		"holds a secret":  {replace("d/a", tree{"d/a": secret(1)}), conflicts{"d/a": restore.ExternalChange}},
		"large in folder": {replace("b", tree{"b/w": large}), conflicts{"b": restore.ExternalChange}},
		"made a link":     {replace("b", tree{"b": "-> d/a"}), conflicts{"b": restore.RedirectedPath}},
		"parent a link":   {replace("d", tree{"e/a": "new", "d": "-> e"}), conflicts{"d/a": restore.RedirectedPath}},

		"large, no vault":  {func(f *fixture) { f.withoutVault().write(tree{"d/a": large}) }, conflicts{"d/a": restore.Unrecoverable}},
		"secret, no vault": {func(f *fixture) { f.withoutVault().write(tree{"d/a": secret(1)}) }, conflicts{"d/a": restore.Unrecoverable}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"d/a": "old", "b": "old"})
			f.edit(tree{"d/a": "new", "b": "new", "new": "new"})
			c.since(f)
			history := f.log()
			_ = f.conflicts(anUndo, c.want)
			equal(t, f.log(), history)
		})
	}
}

func TestAFolderWithUnsavedContentIsNotReplacedByAFile(t *testing.T) {
	f := start(t, tree{"a": "file", "b": "file", "c": "file"})
	f.git("config sprawl.skip a/deep")
	f.step(func() {
		f.remove("a")
		f.remove("b")
		f.remove("c")
		f.write(tree{"a/deep/w": large, "c/saved/w": large, "b/x": "x"})
		f.git("-C b init -q")
	})
	_ = f.conflicts(anUndo, conflicts{"a": restore.Unrecoverable})
	f.git("config sprawl.vault false") // so that the repository cannot be saved either
	_ = f.conflicts(anUndo, conflicts{"a": restore.Unrecoverable, "b": restore.Unrecoverable, "c": restore.Unrecoverable})
}

func TestNamesThatDifferInCaseCollideOnlyWhereCaseIsFolded(t *testing.T) {
	f := start(t, tree{"readme": "lower"})
	f.step(func() { f.remove("readme") })
	f.write(tree{"README": "upper"})
	if _, err := os.Stat(f.path("readme")); err == nil {
		_ = f.conflicts(anUndo, conflicts{"readme": restore.CaseCollision})
		return
	}
	f.undo()
	f.holds(tree{"readme": "lower", "README": "upper"})
}

func TestAnotherWorktreesCheckpointIsRootDrift(t *testing.T) {
	f := start(t, tree{"a": "a"})
	dir := filepath.Join(t.TempDir(), "other")
	gittest.Git(t, f.dir, "worktree", "add", "-q", dir)
	theirs := open(f.ctx, t, dir, timeline.Options{}).checkpoint()
	_ = f.conflicts(rewindTo(theirs, fromPresent), conflicts{"": restore.RootDrift})
}

func TestARootSwappedForOneWithAnotherStoreIsRootDrift(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.edit(tree{"a": "new"})
	equal(t, f.preview(anUndo).ConflictCount, 0)
	moved := filepath.Join(t.TempDir(), "moved")
	ok(t, os.Rename(f.dir, moved))
	open(f.ctx, t, moved, timeline.Options{}).checkpoint() // which takes the history along
	ok(t, os.CopyFS(f.dir, os.DirFS(moved)))
	f.with(timeline.Options{}).edit(tree{"a": "newer"})
	_ = f.conflicts(anUndo, conflicts{"": restore.RootDrift})
}

func TestAnUnavailableCheckpointIsRefused(t *testing.T) {
	f := start(t, tree{"a": "old"})
	mark, err := f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})
	ok(t, err)
	f.write(tree{"a": "new"})
	f.stored().remove("sprawling/cas/b3/" + mark.Manifest[:2] + "/" + mark.Manifest)
	refused(t, failure(f.tl.Rewind(f.ctx, mark.ID, fromPresent)), errs.Precondition, "unavailable")
	f.holds(tree{"a": "new"})
}

func TestOnlyDiscardOverwritesWhatCannotBeSaved(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"}).withoutVault()
	f.edit(tree{"a": secret(1), "b": large, "c": large, "d": large})
	req := anUndo
	req.Discard = paths{"a"}
	refused(t, f.conflicts(req, conflicts{"b": restore.Unrecoverable}), errs.Conflict, "TravelOptions.Discard")
	req.Discard = paths{"a", "b", "c"}
	equal(t, f.travel(req).LeftCount, 1)
	f.holds(tree{"a": "old", "b": "old", "d": large})
}

func TestARewindFromAReviewedCursorConflictsOnAnyDriftThatItWouldWrite(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	mark := f.checkpoint()
	cursor := f.edit(tree{"a": "new"}).After
	f.write(tree{"b": "person", "d/c": "person", "empty/": "", "w": large})
	for _, opts := range []timeline.TravelOptions{plainly, {Expect: cursor[:8], FromPresent: true}} {
		_ = f.conflicts(rewindTo(mark, opts), conflicts{"b": restore.ExternalChange, "d/c": restore.ExternalChange, "empty": restore.ExternalChange, "w": restore.ExternalChange})
	}
	cursor = f.checkpoint()
	refused(t, failure(f.tl.Rewind(f.ctx, mark, timeline.TravelOptions{Expect: mark})), errs.Conflict, "stands at")
	f.travel(rewindTo(mark, timeline.TravelOptions{Expect: cursor}))
	f.holds(tree{"a": "old", "b": "old"})
}

func TestOfTwoTravelsFromOneCursorOnlyOneGoes(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.edit(tree{"a": "1"})
	opts := timeline.TravelOptions{Expect: f.edit(tree{"a": "2"}).After}
	var wg sync.WaitGroup
	var results [2]error
	for i, g := range []*fixture{f, f.with(timeline.Options{})} {
		wg.Go(func() { _, results[i] = g.tl.Undo(f.ctx, opts) })
	}
	wg.Wait()
	equal(t, results[0] == nil, results[1] != nil)
	f.holds(tree{"a": "1"})
}

func TestATravelThatIsNotAsReviewedConflicts(t *testing.T) {
	f := start(t, tree{"a": "old"})
	req := rewindTo(f.checkpoint(), fromPresent)
	f.write(tree{"a": "new"})
	req.Reviewed = f.preview(req).Digest
	f.write(tree{"a": "newer"})
	_ = f.conflicts(req, conflicts{"": restore.ExternalChange})
	f.write(tree{"a": "new"})
	f.travel(req)
	f.holds(tree{"a": "old"})
}

func TestAnEditDuringATravelIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	for _, moment := range []string{"ledger-", ".a.sprawl.part"} {
		t.Run(moment, func(t *testing.T) {
			f := start(t, tree{"a": "old"})
			f.edit(tree{"a": "new"})
			edit := sync.OnceValue(func() error { return os.WriteFile(f.path("a"), []byte("a person's"), 0o644) })
			g := f.hooked(func(op fsguard.Op) error {
				if op.Name == "sync" && strings.Contains(op.Path, moment) {
					return edit()
				}
				return nil
			})
			refused(t, failure(g.tl.Undo(g.ctx, plainly)), errs.Conflict, "changed")
			f.holds(tree{"a": "a person's"})
			equal(t, f.log().Steps[0].Outcome, timeline.Failed)
		})
	}
}

func TestAPreviewsListsStopAtTheirLimitsAndItsCountsDoNot(t *testing.T) {
	f := start(t, nil).with(timeline.Options{Limits: timeline.Limits{PreviewChanges: 3, PreviewConflicts: 2}})
	numbered := func(content string) tree {
		files := tree{}
		for i := range 5 {
			files[fmt.Sprint(i)] = content
		}
		return files
	}
	f.edit(numbered("agent"))
	f.write(numbered("person"))
	p := f.preview(anUndo)
	equal(t, []int{len(p.Changes), p.ChangeCount, len(p.Conflicts), p.ConflictCount}, []int{3, 5, 2, 5})
}
