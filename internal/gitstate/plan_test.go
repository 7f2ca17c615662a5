package gitstate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestStepsAndMovesAreToldInGitsWords(t *testing.T) {
	ids := regexp.MustCompile(`\b[0-9a-f]{7}\b`)
	for _, c := range []struct{ setup, step, did, undo string }{
		{"", "commit --allow-empty -m x", "main: ID -> ID", "main: ID -> ID (1 commit leaves the branch)"},
		{"", "reset --soft feat", "main: ID -> ID", "main: ID -> ID (2 commits leave the branch, 1 commit comes back)"},
		{"branch -u main feat", "branch -D feat", "branch feat deleted", "branch feat comes back"},
		{"", "switch -c try; commit --allow-empty -m x", "HEAD: main -> try; branch try created",
			"HEAD goes back to main; branch try is deleted (1 commit is on no other branch)"},
		{"write a 2; stash; write a 3; stash", "stash clear", "2 stashes dropped", "2 stashes come back"},
		{"", "!merge feat", "merge begun", "the merge is abandoned; the index goes back to what it was"},
		{"", "branch -u feat", "upstream of main changed", "the upstream of main goes back to what it was"},
		{"", "status; pack-refs --all; gc -q; config branch.main.editor-note x; update-ref refs/remotes/o/x HEAD; update-ref refs/sprawling/x HEAD", "", ""},
	} {
		t.Run(c.step, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "files")
			w.do(c.setup)
			change := w.step(c.step)
			same(t, "the step", ids.ReplaceAllString(strings.ReplaceAll(change.String(), "in repo, ", ""), "ID"), c.did)
			same(t, "the undo", ids.ReplaceAllString(w.reverse(change), "ID"), c.undo)
		})
	}
}

func TestWhatHappenedOutsideTheStepStays(t *testing.T) {
	const (
		commit = "commit --allow-empty -m x;"
		remote = "clone -q --bare . ../origin; remote add origin ../origin; fetch -q origin; branch -u origin/main;"
		ahead  = remote + commit + "push -q; reset -q --hard HEAD~1; update-ref refs/remotes/origin/main HEAD;"
		other  = "worktree add -q ../other feat;"
	)
	for name, c := range map[string]struct{ setup, step, since, want string }{
		"a later commit":            {"", commit, commit, "ref_moved"},
		"a commit on another":       {"", "branch -D feat", commit, ""},
		"a later switch":            {"", commit, "switch -c try", "ref_moved"},
		"a commit after a switch":   {"", "switch feat", commit, "ref_moved"},
		"a branch made again":       {"", "branch -D feat", "branch feat", "ref_moved"},
		"a name in the way":         {"", "branch -D feat", "branch feat/x", "name_clash"},
		"checked out here":          {"", "branch try", "switch try", "checked_out"},
		"checked out elsewhere":     {"", "branch -f feat main", other, "checked_out"},
		"HEAD's way back is taken":  {"switch feat", "switch main", other, "checked_out"},
		"rebased elsewhere":         {"", "branch -f feat feat~1", other + "!-C ../other rebase main", "checked_out"},
		"bisected elsewhere":        {"", "branch try feat", "worktree add -q ../other try; -C ../other bisect start try try~2", "checked_out"},
		"another worktree's commit": {other, "tag t; -C ../other " + commit, "-C ../other " + commit, ""},
		"a merge that was finished": {"", "!merge feat", "checkout --ours .; commit -am done", "dirty_index ref_moved"},
		"a merge that began":        {"", commit, "!merge feat", "operation_drift"},
		"a rebase that went on":     {"switch feat", "!rebase -x false main", "!rebase --skip", "dirty_index operation_drift"},
		"another upstream":          {"branch x", "branch -u feat", "branch -u x", "ref_moved"},

		"pushed since":            {remote, commit, "push -q", "published"},
		"pushed in the step":      {remote, commit + "push -q", "reflog expire --expire=now --all", "published"},
		"pushed, and fetched on":  {remote, commit + "push -q; " + commit + "push -q ../origin main; fetch -q; reset -q HEAD~1", "", "published"},
		"pushed by URL":           {remote, commit, "push -q ../origin main; fetch -q", "published"},
		"a new branch pushed":     {remote, "switch -c try;" + commit, "push -qu origin try", "published"},
		"merged, then pushed":     {remote + "switch -c try;" + commit + "push -q origin try; switch main", "merge try", "push -q", "published"},
		"only its parent pushed":  {remote + commit, commit, "push -q origin HEAD~1:main", ""},
		"a pull":                  {ahead, "pull -q", "", ""},
		"a pull with a rebase":    {ahead + "write c 1; add c;" + commit, "pull -q --rebase", "", ""},
		"a merge of a fetch":      {ahead + "fetch -q", "merge origin/main", "", ""},
		"a tracking branch":       {remote + "branch -D feat", "switch feat", "", ""},
		"a fetch and a switch":    {remote + "branch -D feat; branch -Dr origin/feat", "fetch -q; switch feat", "", ""},
		"a branch with no commit": {remote, "switch -c try", "push -qu origin try", ""},
		"a pushed branch renamed": {remote + commit, "branch -m trunk", "push -q origin trunk", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "files")
			w.do(c.setup)
			change := w.step(c.step)
			w.do(c.since)
			same(t, "conflicts", w.reasons(change), c.want)
			if c.want != "" {
				same(t, "the error", errs.CodeOf(apply(t.Context(), w.plan(change))), errs.Conflict)
				return
			}
			remotes := w.git("for-each-ref refs/remotes")
			same(t, "undo moves something", w.reverse(change) != "", true)
			same(t, "redo moves something", w.reverse(change.Inverse()) != "", true)
			same(t, "remote-tracking refs", w.git("for-each-ref refs/remotes"), remotes)
		})
	}
}

func TestARewindNoticesACommitBetweenTwoSteps(t *testing.T) {
	w := newWorld(t, "files")
	first := w.step("commit --allow-empty -m one")
	w.do("commit --allow-empty -m mine")
	second := w.step("commit --allow-empty -m two")
	same(t, "the last step", w.reasons(second), "")
	same(t, "both", w.reasons(first.Then(second)), "ref_moved")
}

func TestOnlyTheStepsStashesComeAndGo(t *testing.T) {
	push := func(names string) (script string) {
		for name := range strings.FieldsSeq(names) {
			script += fmt.Sprintf("write a %s; stash push -m %[1]s;", name)
		}
		return script
	}
	inEachFormat(t, func(w *world) {
		w.do(push("one two three") + "worktree add -q ../other feat")
		change := w.step("stash drop stash@{1};" + push("four") + "write ../other/a x; -C ../other stash push -m theirs")
		w.do("stash drop stash@{3};" + push("five"))
		w.reverse(change)
		same(w, "the stack", w.git("stash list --format=%gs"), "On main: five\nOn feat: theirs\nOn main: three\nOn main: two")
		w.do("stash drop stash@{2}; stash drop; stash drop; stash pop")
		same(w, "the oldest", gittest.Read(w, w.dir)["a"], "two\n")
	})
}

func TestAnOperationThatCameBackCanBeFinished(t *testing.T) {
	inEachFormat(t, func(w *world) {
		w.do("switch feat; write b mine; !rebase -r --autostash main")
		stopped := w.look()
		w.reverse(w.step("rebase --abort"))
		w.arrive("after undo", stopped)
		w.do("write a both; add a; rebase --continue")
		same(w, "the branch", w.git("log --format=%s feat"), "feat2\nfeat1\nmain1\nfirst")
		same(w, "the autostash", strings.Contains(gittest.Read(w, w.dir)["b"], "mine"), true)
	})
}

func TestOtherOperationsGoOnWhereTheyStood(t *testing.T) {
	for name, c := range map[string]struct{ begin, end, goOn, ask, want string }{
		"am":     {"format-patch -1 feat~1 --output=../patch; !am -3 ../patch", "am --abort", "write a both; add a; am --continue", "log -1 --format=%s", "feat1"},
		"bisect": {"bisect start feat feat~2", "bisect reset", "bisect good", "log -1 --format=%s refs/bisect/bad", "feat2"},
		"notes":  {"notes add -m a; notes --ref=o add -m b; !notes merge o", "notes merge --abort", "notes merge --commit", "rev-list --count refs/notes/commits", "3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inEachFormat(t, func(w *world) {
				w.do(c.begin)
				stopped := w.look()
				same(w, "it comes back", strings.Contains(w.reverse(w.step(c.end)), "is under way again"), true)
				w.arrive("after undo", stopped)
				w.do(c.goOn)
				same(w, c.ask, w.git(c.ask), c.want)
			})
		})
	}
}

func TestEachMoveIsInTheReflog(t *testing.T) {
	inEachFormat(t, func(w *world) {
		w.do("commit --allow-empty -m x")
		thrown := w.git("rev-parse HEAD")
		w.reverse(w.step("commit --allow-empty -m y"))
		for _, ref := range []string{"HEAD", "main"} {
			same(w, ref, w.git("reflog -1 --format=%H,%gs "+ref), thrown+",sprawl: undo")
		}
		w.reverse(w.step("switch feat"))
		same(w, "the branch before", w.git("rev-parse --abbrev-ref @{-1}"), "feat")
	})
}

func TestARefusalWritesNothing(t *testing.T) {
	inEachFormat(t, func(w *world) {
		w.do("write a 2; stash; branch --track deep/er/one")
		change := w.step("stash drop; branch -D deep/er/one; tag t; branch try; !merge feat")
		for _, race := range []struct{ do, undo string }{
			{"tag -f t feat", "tag -f t main"}, {"branch deep/er", "branch -D deep/er"}, {"update-ref --create-reflog refs/stash HEAD", "stash clear"},
			{"config branch.deep/er/one.remote x", "config --unset branch.deep/er/one.remote"},
			{"worktree add -q ../other try", "worktree remove ../other"}, {"update-index --assume-unchanged b", "update-index --no-assume-unchanged b"},
			{"merge --quit", ""},
		} {
			plan := w.plan(change)
			same(w, "conflicts", plan.Conflicts, nil)
			w.do(race.do)
			want := w.look()
			err := apply(w.Context(), plan)
			same(w, "refused after "+race.do, errors.Is(err, errs.Busy) || errors.Is(err, errs.Conflict), true)
			same(w, "after "+race.do, w.look(), want)
			same(w, "leftovers", w.leftovers(), nil)
			w.do(race.undo)
		}
	})
}

func TestARefIsNeverSetToAnObjectThatIsGone(t *testing.T) {
	w := newWorld(t, "files")
	tip := w.git("rev-parse feat")
	change := w.step("branch -D feat; reflog expire --expire=now --all; gc -q --prune=now")
	same(t, "needs", w.plan(change).Needs[folder], []string{tip})
	same(t, "the error", errs.CodeOf(apply(t.Context(), w.plan(change))), errs.Precondition)
}

func TestWithNoVaultAnOperationCanEndButNotComeBack(t *testing.T) {
	w := newWorld(t, "files")
	w.req.Root, w.req.Nested, w.req.Vault = w.dir, nil, nil
	change := w.step("!merge feat")
	same(t, "the undo", w.reverse(change), "the merge is abandoned")
	same(t, "the redo", w.reasons(change.Inverse()), "not_saved")
}

func TestTheConfigKeepsItsOtherLinesAndItsMode(t *testing.T) {
	gittest.NeedUnix(t, "modes")
	w := newWorld(t, "files")
	path := filepath.Join(w.dir, ".git", "config")
	check(t, os.Chmod(path, 0o600))
	gittest.Git(t, w.dir, "config", "branch.feat.description", " two \"odd\"\n\tlines # \\ ")
	w.do("branch -u main feat; config alias.last log")
	want := strings.Split(w.git("config --local -lz"), "\x00")
	w.reverse(w.step("branch -m feat other"))
	got := strings.Split(w.git("config --local -lz"), "\x00")
	same(t, "the config", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	same(t, "its mode", must(os.Stat(path)).Mode().Perm(), 0o600)
}

func TestNothingIsLostBesideARunningGit(t *testing.T) {
	inEachFormat(t, func(w *world) {
		w.do("worktree add -q -b busy ../other; tag -am v v1")
		feat := w.git("rev-parse feat")
		change := w.step("branch -m feat moved; tag -d v1")
		var running sync.WaitGroup
		done, commits := make(chan struct{}), 0
		running.Go(func() {
			defer close(done)
			for range 12 {
				_, err := gittest.Try(w, w.dir, "-C", "../other", "commit", "--allow-empty", "-m", "x")
				if err == nil {
					commits++
				}
				_, _ = gittest.Try(w, w.dir, "pack-refs", "--all")
			}
		})
		defer running.Wait()
		want, next := "moved", "feat\nv1"
		for more := true; more; {
			select {
			case <-done:
				more = false
			default:
			}
			err := apply(w.Context(), w.plan(change))
			if !errors.Is(err, errs.Busy) {
				check(w, err)
				change, want, next = change.Inverse(), next, want
			}
		}
		same(w, "the refs", w.git("for-each-ref --format=%(refname:short) refs/heads/feat refs/heads/moved refs/tags"), want)
		same(w, "the branch", w.git("rev-parse "+strings.Fields(want)[0]), feat)
		same(w, "git's commits", w.git("rev-list --count main..busy"), fmt.Sprint(commits))
	})
}
