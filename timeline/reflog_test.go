package timeline_test

import (
	"path/filepath"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

const featLog = "git log -g --format=%gs feat"

// withFeat has a branch with a log, and a copy of that.
func withFeat(t *testing.T, dir string) *fixture {
	f := open(t.Context(), t, dir, timeline.Options{})
	f.sh("git switch -qc feat; echo 2 >a; git commit -qam work; git switch -q -")
	f.checkpoint()
	if !f.inHome() {
		t.Skip("a git store keeps no copy of its .git")
	}
	return f
}

func TestABranchThatAStepMadeAgainGetsItsReflogBack(t *testing.T) {
	for name, repo := range map[string]func(*testing.T) string{
		"files":    func(t *testing.T) string { return gittest.Repo(t, tree{"a": "1"}) },
		"reftable": func(t *testing.T) string { return gittest.Reftable(t, tree{"a": "1"}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := withFeat(t, repo(t))
			want := "sprawl: undo\nbranch: Created from HEAD~0\n" + f.sh(featLog)
			f.run("git branch -D feat; git branch feat HEAD~0")
			f.undo()
			equal(t, f.sh(featLog), want)
			f.redo()
			f.undo()
			equal(t, f.sh(featLog), "sprawl: undo\nsprawl: redo\n"+want)
			gittest.Fsck(t, f.dir)
		})
	}
}

func TestAReflogThatWasExpiredOutsideTheStepStaysExpired(t *testing.T) {
	t.Parallel()
	f := withFeat(t, gittest.Repo(t, tree{"a": "1"}))
	f.run("git branch -f feat HEAD")
	f.git("reflog expire --expire=now --all")
	f.undo()
	equal(t, f.sh(featLog), "sprawl: undo\n")
}

func TestALinkedWorktreeTakesABranchsReflogFromTheMainOnesCopy(t *testing.T) {
	for name, c := range map[string]struct{ since, want string }{
		"up to date":  {"", "commit: work\nbranch: Created from HEAD\n"},
		"out of date": {"git branch -f feat HEAD", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			main, dir := withFeat(t, gittest.Repo(t, tree{"a": "1"})), filepath.Join(t.TempDir(), "linked")
			main.git("worktree add -q -b mine " + dir)
			main.sh(c.since)
			f := at(t, dir)
			f.run("git branch -D feat")
			main.checkpoint()
			f.undo()
			equal(t, f.sh(featLog), "sprawl: undo\n"+c.want)
		})
	}
}
