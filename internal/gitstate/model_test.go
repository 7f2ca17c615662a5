package gitstate

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

var (
	seed  = flag.Uint64("seed", 1, "of the random git commands")
	steps = flag.Int("steps", 10, "how many random steps each kind of repository takes")
)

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
		"!cherry-pick feat~1 feat", "!revert HEAD~1", "!bisect start HEAD HEAD~2", "!bisect reset",
		"!add -A; !merge --continue; !rebase --continue; !cherry-pick --continue", "!merge --abort; !rebase --abort; !cherry-pick --abort; !revert --abort",
	)
}

func TestRandomStepsAreUndoneAndRedoneAsGitSeesThem(t *testing.T) {
	for i, kind := range []string{"files", "files sha256 linked", "files submodule", "reftable linked", "reftable sha256"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w, dice := newWorld(t, kind), rand.New(rand.NewPCG(*seed, uint64(i)))
			start, all := w.look(), Change{}
			before := start
			for range *steps {
				script := randomCommand(dice)
				for dice.IntN(3) > 0 {
					script += "; " + randomCommand(dice)
				}
				change := w.step(script)
				t.Logf("seed %d: %s: %s", *seed, script, change)
				after := w.look()
				w.reverse(change)
				w.arrive("after undo", before)
				same(t, "a second undo", w.reverse(change), "")
				w.reverse(change.Inverse())
				w.arrive("after redo", after)
				before, all = after, all.Then(change)
			}
			w.reverse(all)
			w.arrive("after a rewind", start)
			same(t, "leftovers", w.leftovers(), nil)
		})
	}
}

func TestAfterACrashGitWorksAndTheTravelCanBeFinished(t *testing.T) {
	for name, c := range map[string]struct{ kind, setup, step string }{
		"refs": {"", "branch --track old; tag -am v v1; write a 2; stash; write a 3; stash; pack-refs --all",
			"stash drop; branch -m old old/new; tag -d v1; switch -c try; commit --allow-empty -m x"},
		"rebase":      {"linked", "switch -q feat; !rebase -r main", "rebase --abort; !merge main"},
		"cherry-pick": {"", "write a 2; stash", "stash clear; !cherry-pick feat~1 feat"},
	} {
		for _, format := range []string{"files", "reftable"} {
			t.Run(name+" "+format, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, format+" "+c.kind)
				w.do(c.setup)
				sights, states := []sight{w.look()}, []State{w.state()}
				change := w.step(c.step)
				sights, states = append(sights, w.look()), append(states, w.state())
				changes := []Change{change, change.Inverse()}
				for at, reached := int64(1), true; reached; at++ {
					reached = false
					for i, change := range changes {
						// A crash among the drafts is like one before the next thing that git can see.
						fault := &faulttest.Fault{At: at, Crash: true, Counts: func(op fsguard.Op) bool {
							return faulttest.Changes(op) && op.Name != "sync" && (op.NewPath != "" || !strings.Contains(op.Path, "drafts"))
						}}
						err := apply(fault.In(t.Context()), w.plan(change))
						if !fault.Reached() {
							check(t, err)
							continue
						}
						reached = true
						check(t, SweepLocks(t.Context(), w.req.Root, folder))
						same(t, "leftovers", w.leftovers(), nil)
						w.git("status")
						gittest.Fsck(t, w.dir)
						w.reverse(change)
						same(t, fmt.Sprint("what is left to do after crash ", at), Diff(states[i], w.state()).String(), "")
					}
				}
				for i, change := range changes {
					w.reverse(change)
					w.arrive("at last", sights[i])
				}
			})
		}
	}
}
