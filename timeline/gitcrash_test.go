package timeline_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/timeline"
)

var gitCrashes = flag.Int64("git.crashes", 4, "at how many points each travel of git is cut short")

func TestWhereverATravelOfGitCrashesTheNextWriterLeavesItWholeOrUndone(t *testing.T) {
	const commits = "git branch -D feat; git stash -u; git switch -c try; echo x >a; echo y >new; echo B >.env; git add -A; git commit -m x"
	for name, c := range map[string]struct {
		script, options string
		kind            timeline.Kind
	}{
		"refs":     {"(cd lib; " + commits + "); " + strings.ReplaceAll(commits, "-A", "a new") + purge, "", timeline.Undo},
		"reftable": {"git merge feat; cd lib; git rebase feat", "--ref-format=reftable", timeline.Undo},
		"rebuild":  {"rm -rf .git lib a; git init", "", timeline.Undo},
		"mend":     {"rm -rf lib/.git/objects/pack/* lib/.git/config a", "", timeline.Undo},
		"recover":  {`rm -rf "$PWD"`, "", timeline.Recover},
	} {
		t.Run(name, func(t *testing.T) {
			f, dice := diverged(t, c.options), rand.New(rand.NewPCG(*gitSeed, 0))
			f.sh("cd lib; git gc -q")
			if f.checkpoint(); name != "mend" && strings.HasPrefix(c.script, "rm") && !f.inHome() {
				t.Skip("a git store goes with the .git")
			}
			req, before := timeline.Travel{Kind: c.kind}, f.sight()
			wreck := func() {
				if c.kind == timeline.Undo {
					f.run(c.script)
				} else {
					f.checkpoint()
					f.sh(c.script)
				}
			}
			// A crash among objects and drafts is like one before the next thing that anyone can see.
			counts := func(op fsguard.Op) bool {
				return faulttest.Changes(op) && op.Name != "sync" && op.Name != "touch" && (op.NewPath != "" || !strings.Contains(op.Path, "drafts"))
			}
			var all atomic.Int64
			wreck()
			ok(t, travelling(req)(f.hooked(func(op fsguard.Op) error {
				if counts(op) {
					all.Add(1)
				}
				return nil
			})))
			stride := max(1, all.Load() / *gitCrashes)
			for from := int64(1); from+stride <= all.Load()+1; from += stride {
				wreck()
				after := f.sight()
				fault := faulttest.Fault{At: from + dice.Int64N(stride), Crash: true, Counts: counts}
				doomed := f.hooked(fault.Hook)
				t.Logf("crash at %d of %d: %v", fault.At, all.Load(), travelling(req)(doomed))
				ok(t, doomed.tl.Close())
				if name != "mend" {
					f.fsckAll()
				}
				f.with(timeline.Options{}).as("other").checkpoint()
				if cmp.Equal(f.sight(), after) {
					f.travel(req)
				}
				f.shows("after the next writer", before)
				equal(t, f.sh(`find . -name '*.lock' -not -path '*/sprawling/*' -o -name '*.staging' -o -name '*.part'`), "")
			}
		})
	}
}

func TestATravelBesideARunningGitLosesNothingOfEither(t *testing.T) {
	f := diverged(t, "")
	f.sh("git worktree add -q -b theirs $PWD.theirs")
	f.run("git branch -D feat; git tag -am v v1; echo x >a; git commit -qam x")
	at := func() string {
		return f.sh("git for-each-ref refs/heads/main refs/heads/feat refs/tags; cat a; git diff --stat")
	}
	after := at()
	f.undo()
	before := at()

	var stop atomic.Bool
	var git sync.WaitGroup
	var made []string
	defer git.Wait()
	defer stop.Store(true)
	git.Go(func() {
		for i := 0; !stop.Load(); i++ {
			said := f.sh(fmt.Sprintf("cd $PWD.theirs; echo %d >b; git commit -qam %[1]d 2>/dev/null && git rev-parse HEAD", i))
			made = append(made, strings.Fields(said)...)
		}
	})
	git.Go(func() {
		for !stop.Load() {
			f.sh("git pack-refs --all; git gc -q")
		}
	})
	for i := range *gitSteps {
		req := timeline.Travel{Kind: []timeline.Kind{timeline.Redo, timeline.Undo}[i%2]}
		err := travelling(req)(f)
		for errs.CodeOf(err) == errs.Busy {
			t.Log(err)
			err = travelling(req)(f)
		}
		ok(t, err)
		equal(t, at(), []string{after, before}[i%2])
	}
	stop.Store(true)
	git.Wait()
	equal(t, strings.Fields(f.git("rev-list --reverse theirs"))[2:], made)
	f.fsckAll()
}
