package timeline_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

// annexed has a store in git, and a checkpoint with a .env that is since deleted.
func annexed(t *testing.T) (f *fixture, id string) {
	f = inNewHome(t, tree{".gitignore": ".env\n"})
	f.git("config sprawl.store git")
	f.checkpoint()
	equal(t, len(kept(t)), 0)
	f.write(tree{".env": "mine"})
	id = f.checkpoint()
	f.remove(".env")
	f.checkpoint()
	return f, id
}

func onlyWorkspace(t *testing.T) timeline.Workspace {
	t.Helper()
	all, err := timeline.Workspaces(t.Context())
	ok(t, err)
	equal(t, len(all), 1)
	return all[0]
}

func TestAGitStoresVaultFollowsARenameAndIsListedAndDropped(t *testing.T) {
	f, id := annexed(t)
	was := onlyWorkspace(t)
	equal(t, []any{was.Kind, was.State, was.Bytes > 0}, []any{timeline.InGit, timeline.Present, true})
	renamed := filepath.Join(t.TempDir(), "project")
	ok(t, f.tl.Close())
	ok(t, os.Rename(f.dir, renamed))
	defer func() { ok(t, os.Rename(renamed, f.dir)) }()
	moved := at(t, renamed)
	moved.gives(id, ".env", "mine")
	moved.gc()
	now := onlyWorkspace(t)
	equal(t, []any{now.ID, now.State, filepath.Base(now.Folder)}, []any{was.ID, timeline.Present, "project"})

	ok(t, failure(timeline.DropWorkspace(t.Context(), renamed)))
	equal(t, len(kept(t)), 0)
	refused(t, failure(moved.tl.Verify(f.ctx)), errs.Corrupt, "not in the vault")
	moved.write(tree{".env": "again"})
	moved.gives(moved.checkpoint(), ".env", "again")
	ok(t, moved.tl.Close())
}

func TestACopyOfAGitStoreAndItsOriginalFreeNothingOfEachOthers(t *testing.T) {
	f, id := annexed(t)
	pruned, spared := f.copy(t), f.copy(t)
	pruned.gives(id, ".env", "mine")
	pruned.prune(timeline.PruneOptions{Keep: 1})
	f.gives(id, ".env", "mine")
	spared.checkpoint()
	f.prune(timeline.PruneOptions{Keep: 1})
	spared.gives(id, ".env", "mine")
}

func TestANewRepositoryAtTheSamePathLeavesTheOldVaultAlone(t *testing.T) {
	f, id := annexed(t)
	backup := f.copy(t)
	f.remove(".git")
	f.git("init -q")
	f.git("config sprawl.store git")
	f.write(tree{".env": "another"})
	f.checkpoint()
	f.gc()
	backup.gives(id, ".env", "mine")
}

func TestAGitStoresVaultIsSweptOnceLongGone(t *testing.T) {
	f, _ := annexed(t)
	w, other := onlyWorkspace(t), at(t, gittest.Repo(t, tree{"a": "0"}))
	other.git("config sprawl.store git")
	ok(t, f.tl.Close())
	f.remove("")
	defer gittest.Git(t, "", "init", "-q", f.dir)
	for days, left := range []int{1, 0} {
		editRecord(t, w, "gone", time.Now().AddDate(0, 0, -29-2*days))
		editRecord(t, w, "days_gone", 29+2*days)
		ok(t, os.RemoveAll(filepath.Join(w.Store, "../.swept")))
		other.checkpoint()
		equal(t, len(kept(t)), left)
	}
}

func TestAMoveLeavesOneVault(t *testing.T) {
	f, id := annexed(t)
	f.write(tree{".env": rows(1)})
	f.checkpoint()
	for _, to := range []timeline.StoreKind{timeline.InHome, timeline.InGit} {
		f.moveStore(to)
		w := onlyWorkspace(t)
		equal(t, []any{w.Kind, w.Bytes >> 20, f.status().Storage.Used >> 20}, []any{to, int64(1), int64(1)})
		f.gives(id, ".env", "mine")
	}
}
