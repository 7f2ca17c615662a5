package timeline_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

const (
	addSubmodule = `git config protocol.file.allow always; o=$PWD.origin; git clone -q lib $o
		git -c protocol.file.allow=always submodule -q add $o sub; git commit -qm sub -- sub .gitmodules`
	makeShallow = `o=$PWD.origin; mv lib $o; (cd $o; git commit -q --allow-empty -m two; git switch -q side; git commit -q --allow-empty -m s1; git commit -q --allow-empty -m s2; git switch -q -)
		git clone -q --depth 1 file://$o lib`
	fetchShallow = `git fetch -q --depth 1 file://$PWD.origin side:cut; rm .git/FETCH_HEAD`
	trackLFS     = `git lfs install --local; git lfs track '*.bin'; echo one >w.bin; git add .gitattributes w.bin; git commit -qm lfs`
)

// Each is taken back by one plain undo, in a workspace that the setup has prepared.
func TestUndoInRepositoriesOfEveryKind(t *testing.T) {
	for name, c := range map[string]struct {
		setup, step string
		needsCopy   bool
	}{
		"thrown away":       {"", "git commit -qam wip; git reset --hard HEAD~1" + purge, false},
		"submodule deinit":  {addSubmodule, "git submodule deinit -f sub", true},
		"submodule deleted": {addSubmodule, "rm -rf sub", false},
		"submodule removed": {addSubmodule, "git rm -f sub", false},
		"submodule erased":  {addSubmodule, "git rm -f sub; rm -rf .git/modules", true},
		"submodule update":  {addSubmodule + "; cd sub; echo m >l; git commit -qam mine", "git submodule update; cd sub; git branch -f @{-1}" + purge, true},
		"submodule and all": {addSubmodule, `rm -rf "$PWD"`, true},
		"worktree and .git": {"git worktree add -q inner feat", "rm -rf .git", true},
		"shallow":           {makeShallow + "; " + fetchShallow, "git branch -D cut" + purge, false},
		"nested shallow":    {makeShallow + "; cd lib; git fetch -q --depth 1 file://$OLDPWD.origin side:cut; rm .git/FETCH_HEAD", "cd lib; git branch -D cut" + purge, false},
		"lfs":               {trackLFS, "echo two >w.bin; git commit -qam two", false},
		"lfs and .git":      {trackLFS, "rm -rf .git w.bin", true},
		"no index":          {"", "rm .git/index", false},
		"no packs":          {"git gc -q", "rm -rf .git/objects/pack/*", true},
		"no nested packs":   {"cd lib; git gc -q", "rm -rf lib/.git/objects/pack", false},
		"no config":         {"git config a.b c", "rm .git/config", true},
		"no hooks":          {"mkdir -p .git/hooks; echo true >.git/hooks/mine", "rm -rf .git/hooks; git commit -qam wip", true},
		"unreadable refs":   {"cd lib; git pack-refs --all", "echo junk >lib/.git/packed-refs", false},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath("git-lfs"); err != nil && strings.HasPrefix(name, "lfs") {
				t.Skip("needs git-lfs")
			}
			f := busy(t)
			if c.needsCopy && !f.inHome() {
				t.Skip("a .git that holds the store has no copy")
			}
			f.sh(c.setup)
			before, hooks := f.sight(), f.sh("ls .git/hooks")
			step := f.run(c.step)
			trip := f.undo()
			equal(t, trip.Subject.ID, step.ID)
			equal(t, trip.Left, nil)
			if name == "submodule deinit" { // git needs it only to work from within modules/
				f.sh("git -C sub config core.worktree ../../../sub")
			}
			f.shows("after undo", before)
			equal(t, f.sh("ls .git/hooks"), hooks)
		})
	}
}

func TestARewindCrossesCommitsAndThenTheDeletionOfGit(t *testing.T) {
	f := busy(t)
	if !f.inHome() {
		t.Skip("a git store goes with the .git")
	}
	ids, sights := []string{f.checkpoint()}, []sight{f.sight()}
	for _, script := range []string{"git add loose", "git commit -qam one", "git switch -qc try; echo 2 >notes.md; git commit -qam two" + purge, "rm -rf .git", "git init -q; git add README; git commit -qm fresh"} {
		ids, sights = append(ids, f.run(script).After), append(sights, f.sight())
	}
	for _, i := range []int{0, 3, 5, 2, 4, 0} {
		f.rewind(ids[i])
		f.shows("after a rewind to "+ids[i], sights[i])
	}
}

func TestUndoDoesNotPassOverDamageThatItCannotMend(t *testing.T) {
	f := busy(t).withoutVault()
	f.sh("mkdir -p .git/hooks")
	step := f.run("rm -rf .git/hooks")
	equal(t, step.Git, "git's hooks deleted")
	trip := f.undo()
	equal(t, trip.Subject.ID, step.ID)
	equal(t, strings.HasPrefix(trip.Left[0].Detail, "git's hooks deleted, and no copy of .git was kept"), true)
}

func TestUndoDoesNotPassOverAStepThatOnlyAddedAWorktree(t *testing.T) {
	f := busy(t)
	for record, script := range map[timeline.Address]string{
		".git/worktrees/inner":    "git worktree add -q --detach inner",
		".git/worktrees/outer":    "git worktree add -q -b new " + filepath.Join(t.TempDir(), "outer"),
		"lib/.git/worktrees/side": "git -C lib worktree add -q " + filepath.Join(t.TempDir(), "side"),
	} {
		step := f.run(script)
		after := f.sight()
		trip := f.undo()
		equal(t, trip.Subject.ID, step.ID)
		equal(t, trip.Left[0].Path, record)
		f.shows("after undo", after)
		equal(t, f.redo().Subject.ID, step.ID)
		f.shows("after redo", after)
	}
}

func TestAForkMadeBesideAStepIsNotItsDoing(t *testing.T) {
	f := busy(t)
	good, from := f.log().Undo, f.checkpoint()
	f.step(func() {
		other := open(f.ctx, t, f.dir, timeline.Options{Run: "other"})
		_, err := other.tl.Fork(f.ctx, timeline.ForkOptions{Checkpoint: from, Dir: filepath.Join(t.TempDir(), "fork"), Branch: "try"})
		ok(t, err)
	})
	equal(t, f.log().Undo, good)
}

func TestMendingAGitKeepsACommitMadeSince(t *testing.T) {
	f := busy(t)
	f.sh("mkdir -p lib/.git/hooks; echo mine >lib/.git/hooks/notes")
	for _, script := range []string{"rm -rf lib/.git/hooks", "rm lib/.git/refs/heads/side; echo junk >lib/.git/refs/heads/side"} {
		step := f.run(script)
		head := f.sh("cd lib; git commit -q --allow-empty -m person 2>/dev/null; git rev-parse HEAD")
		equal(t, f.undo().Subject.ID, step.ID)
		equal(t, f.sh("cd lib; git rev-parse HEAD; cat .git/hooks/notes"), head+"mine\n")
	}
}

func TestAnOperationComesBackThoughGitHadPrunedWhatItNames(t *testing.T) {
	f := busy(t)
	f.run(`cd lib; echo 1 >l; git commit -qam 1; git switch -q side; echo 2 >l; git commit -qam 2; git merge -
		echo loose | git hash-object -w --stdin >>.git/MERGE_MSG`)
	f.run("cd lib" + purge)
	before := f.sight()
	f.run("cd lib; git commit -qam merged")
	f.undo()
	f.shows("after undo", before)
}

func TestUndoInALinkedWorktreeMovesOnlyItsOwnRefs(t *testing.T) {
	f := busy(t)
	dir := filepath.Join(t.TempDir(), "linked")
	f.git("worktree add -q -b mine " + dir)
	g := open(f.ctx, t, dir, timeline.Options{})
	g.checkpoint()
	files, head := g.files(), g.git("rev-parse HEAD")
	g.step(func() {
		g.sh("echo x >README; git commit -qam mine; git switch -qc other; git branch -D mine feat; git merge v0" + purge)
		f.git("commit -qm theirs")
	})
	theirs := f.git("rev-parse HEAD")
	g.undo()
	g.holds(files)
	equal(t, g.git("status --porcelain --branch"), "## mine")
	equal(t, []string{g.git("rev-parse HEAD"), f.git("rev-parse HEAD"), f.git("branch --list feat other")}, []string{head, theirs, "  feat"})
}

func TestASHA256RepositoryGetsBackThePrunedBlobsOfItsIndex(t *testing.T) {
	f := diverged(t, "--object-format=sha256")
	if f.checkpoint(); !f.inHome() {
		t.Skip("a .git that holds the store has no copy")
	}
	before := f.sight()
	f.run("git reset --hard HEAD~1" + purge)
	f.undo()
	f.shows("after undo", before)
}

func TestASharedCloneComesBackWholeWithoutItsSource(t *testing.T) {
	source := start(t, tree{"a": "1"})
	source.sh("git switch -qc side; echo 2 >a; git commit -qam two; git switch -q -")
	dir := filepath.Join(t.TempDir(), "clone")
	source.git("clone -q --bare --no-hardlinks . " + dir + ".lender")
	source.git("clone -q --shared " + dir + ".lender " + dir)
	f := open(source.ctx, t, dir, timeline.Options{})
	f.checkpoint()
	if !f.inHome() {
		t.Skip("a git store goes with its .git")
	}
	f.run("rm -rf .git ../clone.lender")
	f.undo()
	equal(t, f.sh("git fsck --strict --no-dangling; git show origin/side:a"), "2\n")
}

func TestACutIsWrittenUnderGitsLock(t *testing.T) {
	f := start(t, tree{"a": "1"})
	f.sh("git init -q -b main lib; cd lib; git commit -q --allow-empty -m one; git branch side")
	f.sh(makeShallow + "; " + fetchShallow)
	f.run("git branch -D cut" + purge)
	if !f.inHome() {
		t.Skip("a git store's pin keeps the commit, and so its cut")
	}
	f.write(tree{".git/shallow.lock": ""})
	refused(t, failure(f.tl.Undo(f.ctx, timeline.TravelOptions{})), errs.Busy, "shallow.lock")
}

func TestADeletedBranchComesBackWithItsReflog(t *testing.T) {
	for name, c := range map[string]struct{ harm, want string }{
		"kept":   {"", "commit (amend): second try\ncommit: first try\nbranch: Created from HEAD\n"},
		"pruned": {purge, "branch: Created from HEAD\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"a": "1"})
			f.sh("git switch -qc my/feat; echo 2 >a; git commit -qam 'first try'; echo 3 >a; git commit -q --amend -am 'second try'; git switch -q -")
			if f.checkpoint(); !f.inHome() {
				t.Skip("a git store keeps no copy of its .git")
			}
			f.run("git branch -D my/feat" + c.harm)
			f.undo()
			equal(t, f.sh("git log -g --format=%gs my/feat"), "sprawl: undo\n"+c.want)
		})
	}
}

func TestARewindGivesABranchItsOwnReflogAndNotANamesakes(t *testing.T) {
	f := busy(t)
	if !f.inHome() {
		t.Skip("a git store keeps no copy of its .git")
	}
	const show = "git log -g --format=%gs feat"
	start, log := f.checkpoint(), f.sh(show)
	for _, script := range []string{"git branch -D feat", "git branch feat", "git branch -D feat"} {
		f.run(script)
	}
	f.rewind(start)
	equal(t, f.sh(show), "sprawl: rewind\n"+log)
}

func TestASubmodulesBranchComesBackWithItsReflog(t *testing.T) {
	f := busy(t)
	if !f.inHome() {
		t.Skip("a git store keeps no copy of its .git")
	}
	f.sh(addSubmodule + "; git -C sub branch mine HEAD")
	f.run("git -C sub branch -D mine")
	f.undo()
	equal(t, f.sh("git -C sub log -g --format=%gs mine"), "sprawl: undo\nbranch: Created from HEAD\n")
}

func TestRecoverFromACheckpointGivesGitTheObjectsThatItLacks(t *testing.T) {
	f := start(t, tree{"a": "1"})
	f.sh("echo 2 >a; git commit -qam two; echo 3 >a; git commit -qam three")
	whole := f.checkpoint()
	if !f.inHome() {
		t.Skip("a git store keeps no copy of its .git")
	}
	blob := f.git("rev-parse HEAD~:a")
	f.remove(".git/objects/" + blob[:2] + "/" + blob[2:])
	equal(t, f.travel(timeline.Travel{Kind: timeline.Recover, Target: whole}).NothingToUndo, true)
	equal(t, f.git("show HEAD~:a"), "2")
}
