package gittest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// Do runs in dir git commands, and "write FILE TEXT", that ";" separates. One that
// starts with "!" may fail.
func Do(t testing.TB, dir, script string) {
	t.Helper()
	for command := range strings.SplitSeq(script, ";") {
		command, mayFail := strings.CutPrefix(strings.TrimSpace(command), "!")
		switch args := strings.Fields(command); {
		case len(args) == 0:
		case args[0] == "write":
			Tree{args[1]: args[2] + "\n"}.Write(t, dir)
		case mayFail:
			_, _ = Try(t, dir, args...)
		default:
			Git(t, dir, args...)
		}
	}
}

// Diverge is the script that gives a new repository the branches main and feat, which
// conflict in the file a.
const Diverge = "config core.editor true; write a 1; write b 1; add .; commit -qm first; switch -qc feat; write a feat; commit -qam feat1; " +
	"write b feat; commit -qam feat2; switch -q main; write a main; commit -qam main1"

// RandomScript returns a few commands for [Do], to follow [Diverge].
func RandomScript(dice *rand.Rand) string {
	script := randomCommand(dice)
	for dice.IntN(3) > 0 {
		script += "; " + randomCommand(dice)
	}
	return script
}

func randomCommand(dice *rand.Rand) string {
	pick := func(from ...string) string { return from[dice.IntN(len(from))] }
	branch := func() string { return pick("main", "feat", "feat", "try", "try/deep") }
	edit := fmt.Sprint("write ", pick("a", "a", "b", "c"), " ", dice.IntN(1000))
	return pick(
		edit+"; !add -A", edit+"; !add -A; !commit -m work", edit+"; !commit -am more", edit+"; !add -N .", "!commit --amend -m amended",
		"!reset --hard HEAD~1", "!reset --soft HEAD~1", "!reset --hard", "!rm -rf .",
		"!switch -f "+branch(), "!switch -c "+branch(), "!switch --detach "+branch(), "!checkout --orphan "+branch(),
		"!branch --track "+branch(), "!branch -D "+branch(), "!branch -m "+branch()+" "+branch(), "!branch -f "+branch(), "!branch -u "+branch(),
		"!tag -f light", "!tag -fam note v1", "!tag -d v1 light", "!notes add -fm note", "!tag base; !symbolic-ref refs/alias refs/tags/base", "!update-ref refs/worktree/x HEAD",
		edit+"; !stash -u", edit+"; !stash -u", "!stash pop", "!stash drop stash@{1}", "!stash clear", "!reflog expire --expire=now --all", "!pack-refs --all",
		"!merge --autostash "+branch(), "!merge --squash "+branch(), "!rebase "+branch(), "!rebase --apply "+branch(), "!rebase -r --root -x false",
		"!format-patch -qn -2 feat; !am -3 0001-feat1.patch 0002-feat2.patch", "!clean -fdx",
		"!cherry-pick feat~1 feat", "!revert HEAD~1", "!bisect start HEAD HEAD~2", "!bisect reset",
		"!add -A; !merge --continue; !rebase --continue; !cherry-pick --continue; !am --continue", "!merge --abort; !rebase --abort; !cherry-pick --abort; !revert --abort; !am --abort",
	)
}
