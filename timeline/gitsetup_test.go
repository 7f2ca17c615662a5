package timeline_test

import (
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/timeline"
)

const setUp = `mkdir -p .git/hooks .git/info; echo junk >>.git/info/exclude
	printf '#!/bin/sh\n' >.git/hooks/pre-push; chmod 750 .git/hooks/pre-push; ln -s pre-push .git/hooks/post-merge
	printf '# mine\n[user]\n\temail = me@example.com ; at work\n\tsigningKey = k\n' >>.git/config
	git remote add up https://me:Summer42@example.com/up; git config --add remote.up.fetch +refs/tags/*:refs/tags/*`

// setup is what git and the shell say of how the repository in dir is set up.
func (f *fixture) setup(dir string) string {
	return f.sh("cd " + dir + `; git config --local --list | sort -s -t= -k1,1; grep -c -e '# mine' -e 'at work' .git/config
		for f in .git/hooks/* .git/info/*; do case $f in *.sample) continue; esac; ls -l $f | cut -c-10; echo $f; readlink $f || cat $f; done`)
}

func TestUndoTakesBackSettingsAndHooks(t *testing.T) {
	f := busy(t)
	for _, dir := range []string{".", "lib"} {
		if dir == "." && !f.inHome() {
			continue
		}
		f.sh("cd " + dir + ";" + setUp)
		for _, c := range []struct{ step, did, undo string }{
			{"git config user.email agent@example.com", "config", "git's setting user.email goes back to what it was"},
			{"git remote remove up", "config", "git's setting remote.up.fetch comes back"},
			{"git remote set-url up https://me:Winter42@example.com/up", "config", "git's setting remote.up.url goes back to what it was"},
			{"git config url.https://me:Winter42@example.com.insteadOf x", "config", "git's setting url.*.insteadof is removed"},
			{"echo exit 1 >>.git/hooks/pre-push", "hooks", "git's file hooks/pre-push goes back to what it was"},
			{"chmod -x .git/hooks/pre-push", "hooks", "git's file hooks/pre-push goes back to what it was"},
			{"rm .git/hooks/post-merge", "hooks", "git's file hooks/post-merge comes back"},
			{"cp .git/hooks/pre-push .git/hooks/pre-commit", "hooks", "git's file hooks/pre-commit is removed"},
			{"rm -r .git/info", "rules", "git's file info/exclude comes back"},
			{"echo loose >>.git/info/exclude", "rules", "git's file info/exclude goes back to what it was"},
		} {
			before, files := f.setup(dir), f.sight()
			step := f.run("cd " + dir + ";" + c.step)
			equal(t, strings.TrimPrefix(step.Git, "in lib, "), "git's "+c.did+" changed")
			after := f.setup(dir)
			trip := f.undo()
			equal(t, trip.Subject.ID, step.ID)
			equal(t, strings.TrimPrefix(trip.Git[0].Text, "in lib, "), c.undo)
			equal(t, f.setup(dir), before)
			f.shows(c.step, files)
			f.redo()
			equal(t, f.setup(dir), after)
			f.undo()
		}
	}
}

func TestASettingChangedSinceStaysAndHoldsUpNothing(t *testing.T) {
	f := busy(t)
	f.sh("cd lib;" + setUp)
	files, start := f.files(), f.checkpoint()
	f.run("cd lib; git config user.email agent@example.com; git config user.signingKey one; echo more >>l")
	f.run("cd lib; git config user.signingKey two")
	f.sh("cd lib; git config user.email person@example.com; git config user.name Person")
	trip := f.rewind(start)
	equal(t, trip.Left[0].Detail, "user.email has been changed since, and stays")
	equal(t, f.sh("cd lib; git config --local --get-regexp ^user"), "user.email person@example.com\nuser.signingkey k\nuser.name Person\n")
	equal(t, f.files(), files)
}

func TestUndoNamesASettingThatWasNotSaved(t *testing.T) {
	f := busy(t).withoutVault()
	step := f.run("git config user.email agent@example.com")
	trip := f.undo()
	equal(t, trip.Subject.ID, step.ID)
	equal(t, trip.Left[0].Path, timeline.Address(".git"))
	equal(t, strings.HasPrefix(trip.Left[0].Detail, "git's config cannot go back: no copy was kept"), true)
}
