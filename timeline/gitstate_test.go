package timeline_test

import (
	"os/exec"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

// sh runs a script in the workspace. It may fail, as a merge that conflicts does.
func (f *fixture) sh(script string) string {
	f.Helper()
	gittest.NeedUnix(f, "a shell")
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = f.dir
	cmd.Env = append(cmd.Environ(), "GIT_AUTHOR_NAME=Test", "GIT_COMMITTER_NAME=Test", "EMAIL=test@example.com", "GIT_EDITOR=true")
	out, _ := cmd.CombinedOutput()
	return string(out)
}

func (f *fixture) run(script string) *timeline.StepResult {
	f.Helper()
	return f.step(func() { f.sh(script) })
}

// asGitSees is all that git says of every repository in the workspace.
func (f *fixture) asGitSees() string {
	return f.sh(`for r in $(find . -name .git -prune | sort); do (cd "${r%.git}"; echo "$r"
		git symbolic-ref -q HEAD; git rev-parse -q --verify HEAD; git for-each-ref | grep -v refs/sprawling
		git stash list --format='%H %gs'; git status; git ls-files -s; git config --local -l | sort); done`)
}

// busy is a project with history and with staged, unstaged, untracked and ignored
// work, after one good step.
func busy(t *testing.T) *fixture {
	f := start(t, tree{".gitignore": ".env\n", "src/main.go": "1\n", "notes.md": "n\n", "README": "r\n"})
	f.sh(`git switch -qc feat; echo feat >README; git commit -qam feat; git tag -a -m old v0; git switch -q -
		echo main >README; git commit -qam second; git tag v1
		echo aside >>notes.md; git stash -q; echo more >>notes.md; git stash -q
		git init -q lib; (cd lib; echo l >l; git add l; git commit -qm lib; git branch side)
		echo staged >src/staged.go; git add src/staged.go; echo unstaged >>notes.md; echo loose >loose; echo A=1 >.env`)
	f.edit(tree{"src/main.go": "good\n"})
	return f
}

const purge = "; git reflog expire --expire=now --all; git gc -q --prune=now"

func TestOnePlainUndoTakesBackWhatAStepDidToGit(t *testing.T) {
	for _, script := range []string{
		"git reset; git checkout -- .",
		"git stash -u; git stash drop",
		"git commit -m wip",
		"git commit -am wip; git commit --amend -m other",
		"git reset --hard HEAD~1",
		"git branch -D feat",
		"git branch -m feat other",
		"git stash clear",
		"git switch -c try",
		"git checkout --detach",
		"git checkout --orphan t; git rm -rf .",
		"git commit -qam wip; git merge feat",
		"git commit -qam wip; git rebase feat",
		"git commit -qam wip; git cherry-pick feat",
		"git branch -D feat; git tag -d v0; git stash clear; git reset --hard HEAD~1; git tag -d v1" + purge,
		"cd lib; echo m >l; git commit -am more; git branch -D side",
		"cd lib; git commit --amend -m other; git branch -D side" + purge,
		"rm -rf lib",
		"mv lib vendored",
		"rm -rf lib/.git",
		"git clone -q lib copy",
	} {
		t.Run(script, func(t *testing.T) {
			f := busy(t)
			files, git := f.files(), f.asGitSees()
			step := f.run(script)
			filesAfter, gitAfter := f.files(), f.asGitSees()
			if git == gitAfter {
				t.Fatal("the script did nothing")
			}
			for range 2 {
				equal(t, f.undo().Subject.ID, step.ID)
				f.holds(files)
				equal(t, f.asGitSees(), git)
				gittest.Fsck(t, f.dir)
				f.redo()
				f.holds(filesAfter)
				equal(t, f.asGitSees(), gitAfter)
			}
		})
	}
}

func TestATravelsCheckpointStandsWhereItLeftHead(t *testing.T) {
	for _, script := range []string{"git reset --hard HEAD~1", "git switch -c try; git commit -qam wip"} {
		t.Run(script, func(t *testing.T) {
			f := busy(t)
			files, git := f.files(), f.asGitSees()
			f.run(script)
			after, err := f.tl.Repo().Show(f.ctx, f.undo().After)
			ok(t, err)
			equal(t, after.Head+" "+after.Branch, f.git("rev-parse HEAD")+" "+f.git("symbolic-ref HEAD"))
			f.run("git commit -qam later")
			f.rewind(after.ID)
			f.holds(files)
			equal(t, f.asGitSees(), git)
		})
	}
}

func TestThePreviewSpeaksInGitsWords(t *testing.T) {
	f := busy(t)
	was := f.git("rev-parse --short=7 HEAD")
	step := f.run("git commit -qm wip; git branch -D feat")
	is, branch := f.git("rev-parse --short=7 HEAD"), f.git("branch --show-current")
	equal(t, step.Git, "branch feat deleted; "+branch+": "+was+" -> "+is)
	var said []string
	for _, m := range f.preview(anUndo).Git {
		said = append(said, m.Text)
	}
	equal(t, said, []string{"branch feat comes back", branch + ": " + is + " -> " + was + " (1 commit leaves the branch)"})
}

func TestACommitMadeOutsideTheReversedStepsStays(t *testing.T) {
	f := busy(t)
	id := f.checkpoint()
	f.run("git commit -qm agent")
	f.sh("git commit -qam person")
	head := f.git("rev-parse HEAD")
	_ = f.conflicts(anUndo, conflicts{"": restore.CommitDrift})
	f.run("git commit -q --allow-empty -m agent")
	_ = f.conflicts(rewindTo(id, fromPresent), conflicts{"": restore.CommitDrift})
	f.undo()
	equal(t, f.git("rev-parse HEAD"), head)
}

func TestAPushedCommitStays(t *testing.T) {
	f := busy(t)
	f.sh("git remote add origin " + t.TempDir() + "; git init -q --bare $(git remote get-url origin); git push -qu origin HEAD")
	f.run("git commit -qm agent; git push -q")
	_ = f.conflicts(anUndo, conflicts{"": restore.Published})
}

func TestARewindTakesBackTheRefsOfEveryStepSince(t *testing.T) {
	f := busy(t)
	id := f.checkpoint()
	files, git := f.files(), f.asGitSees()
	for _, script := range []string{"git commit -qam one", "git switch -c try; git tag -d v0", "git stash pop; git commit -qam two" + purge} {
		f.run(script)
	}
	later := f.asGitSees()
	f.rewind(id)
	f.holds(files)
	equal(t, f.asGitSees(), git)
	f.undo()
	equal(t, f.asGitSees(), later)
}

func TestTheStrictPolicyAndFilesOnlyMoveNoRef(t *testing.T) {
	f := busy(t)
	f.run("git branch -D feat; echo bad >src/main.go")
	_ = f.with(timeline.Options{Strict: true}).conflicts(anUndo, conflicts{"": restore.CommitDrift})
	f.travel(timeline.Travel{Kind: timeline.Undo, TravelOptions: timeline.TravelOptions{FilesOnly: true}})
	equal(t, []string{f.files()["src/main.go"], f.git("branch --list feat")}, []string{"good\n", ""})
}

func TestOnePlainUndoBringsBackADeletedRepository(t *testing.T) {
	for _, script := range []string{
		"rm -rf .git",
		`rm -rf "$PWD"`,
		"rm -rf .git; git init -q; git add README; git commit -qm fresh",
		"rm -rf .git/objects/* .git/refs/*",
	} {
		t.Run(script, func(t *testing.T) {
			f := busy(t)
			if !f.inHome() {
				t.Skip("a git store goes with the .git")
			}
			files, git := f.files(), f.asGitSees()
			f.run(script)
			gitAfter := f.asGitSees()
			for range 2 {
				equal(t, f.undo().Left, nil)
				f.holds(files)
				equal(t, f.asGitSees(), git)
				gittest.Fsck(t, f.dir)
				f.redo()
				equal(t, f.asGitSees(), gitAfter)
			}
			f.undo()
			f.undo()
			equal(t, f.files()["src/main.go"], "1\n")
		})
	}
}

func TestRecoverRebuildsWhatWasDeletedOutsideAnyStep(t *testing.T) {
	for script, folder := range map[string]paths{
		"rm -rf .git":     nil,
		`rm -rf "$PWD"`:   nil,
		"rm -rf lib":      {"lib"},
		"rm -rf lib/.git": {"lib"},
		`cd ..; git clone -q "$OLDPWD" fresh; rm -rf "$OLDPWD"; mv fresh "$OLDPWD"`: nil,
	} {
		t.Run(script, func(t *testing.T) {
			f := busy(t)
			if !f.inHome() && folder == nil {
				t.Skip("a git store goes with the .git")
			}
			recovery := timeline.Travel{Kind: timeline.Recover, Paths: folder}
			refused(t, failure(f.tl.Travel(f.ctx, recovery)), errs.NotFound, "nothing to recover")
			files, git := f.files(), f.asGitSees()
			f.sh(script)
			f.checkpoint()
			_, err := f.tl.Prune(f.ctx, timeline.PruneOptions{Keep: 2})
			ok(t, err)
			f.travel(recovery)
			f.holds(files)
			equal(t, f.asGitSees(), git)
		})
	}
}
