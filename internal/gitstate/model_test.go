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

func TestRandomStepsAreUndoneAndRedoneAsGitSeesThem(t *testing.T) {
	for i, kind := range []string{"files", "files sha256 linked", "files submodule", "reftable linked", "reftable sha256"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w, dice := newWorld(t, kind), rand.New(rand.NewPCG(*seed, uint64(i)))
			start, all := w.look(), Change{}
			before := start
			for range *steps {
				script := gittest.RandomScript(dice)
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
