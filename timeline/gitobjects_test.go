package timeline_test

import (
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

const (
	// objectTools has shell functions for the file of a loose object, and for putting a
	// file's first bytes in its place.
	objectTools = `loose() { git rev-parse --git-path objects/$(git rev-parse "$1" | sed 's|..|&/|'); }
		shorten() { head -c $2 $1 >$1.new; mv -f $1.new $1; }; `
	twoPacks = `git repack -qd; ls .git/objects/pack/*.pack | sed 's/.pack$//' >.git/first
		git commit -q --allow-empty -m more; git repack -qd; `
	objectsLost = "git's objects deleted or damaged"
)

func TestUndoGivesGitTheObjectsThatAStepLost(t *testing.T) {
	for name, c := range map[string]struct{ setup, step string }{
		"an old blob":         {"", "rm -f $(loose HEAD~:README)"},
		"HEAD's commit":       {"", "rm -f $(loose HEAD)"},
		"a tag":               {"", "rm -f $(loose v0)"},
		"an older stash":      {"", "rm -f $(loose stash@{1})"},
		"only in a reflog":    {"git commit -qm one; git commit -q --amend -m two", "rm -f $(loose HEAD@{1})"},
		"a folder":            {"", "rm -rf $(dirname $(loose HEAD^{tree}))"},
		"emptied":             {"", "shorten $(loose feat:README) 0"},
		"cut short":           {"", "shorten $(loose feat:README) 12"},
		"a tree cut short":    {"", "shorten $(loose feat^{tree}) 30"},
		"staged":              {"echo new >new; git add new; echo newer >new", "rm -f $(loose :new)"},
		"staged, cut short":   {"echo new >new; git add new; echo newer >new", "shorten $(loose :new) 12"},
		"a staged secret":     {"printf %s '" + secret(1) + "' >new; git add new; rm new", "rm -f $(loose :new)"},
		"a pack":              {twoPacks, "rm -f $(cat .git/first).*"},
		"a pack's index":      {twoPacks, "rm -f $(cat .git/first).idx"},
		"a pack cut short":    {twoPacks, "shorten $(cat .git/first).pack 100"},
		"an index cut short":  {twoPacks, "shorten $(cat .git/first).idx 100"},
		"beside a commit":     {"", "git commit -qam wip; rm -f $(loose HEAD~2:README)"},
		"beside a new nested": {"", "git init -q other; rm -f $(loose HEAD~:README)"},
		"nested":              {"", "cd lib; rm -f $(loose HEAD:l)"},
		"in a submodule":      {addSubmodule, "cd sub; rm -f $(loose HEAD:l)"},
	} {
		t.Run(name, func(t *testing.T) {
			f := busy(t)
			if !f.inHome() && name != "nested" {
				t.Skip("a .git that holds the store has no copy")
			}
			f.sh(c.setup)
			fsck := func() string {
				return f.sh("for r in . lib sub; do git -C $r fsck --strict --no-dangling; done")
			}
			before, sound := f.sight(), fsck()
			step := f.run(objectTools + c.step)
			if fsck() == sound || !strings.Contains(step.Git, objectsLost) {
				t.Fatalf("the step did %q, and git fsck says %q", step.Git, fsck())
			}
			for range 2 {
				trip := f.undo()
				equal(t, trip.Subject.ID, step.ID)
				equal(t, trip.Left, nil)
				equal(t, fsck(), sound)
				f.shows("after undo", before)
				f.redo()
			}
		})
	}
}

func TestUndoGivesASHA256RepositoryTheObjectsThatAStepLost(t *testing.T) {
	f := diverged(t, "--object-format=sha256")
	if f.checkpoint(); !f.inHome() {
		t.Skip("a .git that holds the store has no copy")
	}
	equal(t, f.run(objectTools+"rm -f $(loose HEAD~)").Git, objectsLost)
	equal(t, f.undo().Left, nil)
	gittest.Fsck(t, f.dir)
}

func TestGitsOwnUpkeepLosesNothing(t *testing.T) {
	f := busy(t)
	good := f.log().Undo
	f.sh("git commit -qm one; git commit -q --amend -m two; git update-ref ORIG_HEAD HEAD@{1}; echo stray | git hash-object -w --stdin")
	f.git("stash clear")
	for _, script := range []string{"git prune", "git repack -qd", "git gc -q", "git repack -qadf", "git repack -qAd", "true" + purge, "cd lib" + purge} {
		equal(t, f.run(script).Git, "")
	}
	equal(t, f.log().Undo, good)
}

func TestAnObjectLostOutsideAStepIsNotItsDoing(t *testing.T) {
	f := busy(t)
	whole := f.checkpoint()
	blob := f.git("rev-parse feat:README")
	f.sh(objectTools + "cp $(loose " + blob + ") .git/aside; rm -f $(loose " + blob + ")")
	equal(t, f.run("echo stray | git hash-object -w --stdin >.git/stray").Git, "")
	equal(t, f.run(objectTools+"rm -f $(loose $(cat .git/stray))").Git, "")
	if f.inHome() {
		f.travel(timeline.Travel{Kind: timeline.Recover, Target: whole})
	} else {
		f.sh(objectTools + "mv .git/aside $(loose " + blob + ")")
	}
	gittest.Fsck(t, f.dir)
}

func TestUndoNamesTheObjectsThatCannotComeBack(t *testing.T) {
	for name, script := range map[string]string{
		"a pack cut short in place": "p=$(cat .git/first).pack; chmod u+w $p; truncate -s 100 $p",
		"no copy":                   "rm -f $(cat .git/first).*",
	} {
		t.Run(name, func(t *testing.T) {
			f := busy(t)
			if name == "no copy" {
				f.withoutVault()
			}
			f.sh("cd lib; " + twoPacks)
			step := f.run("cd lib; " + script)
			equal(t, step.Git, "in lib, "+objectsLost)
			trip := f.undo()
			equal(t, trip.Subject.ID, step.ID)
			equal(t, len(trip.Left), 1)
			equal(t, trip.Left[0].Lost && strings.HasPrefix(trip.Left[0].Detail, "git has lost objects"), true)
		})
	}
}
