package timeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

// touching pages through the log of a path. An edit outside any step is "by hand".
func (f *fixture) touching(path timeline.Address) (who []string) {
	f.Helper()
	opts := timeline.LogOptions{Paths: paths{path}, Limit: 1}
	for first := true; first || opts.Before != 0; first = false {
		page, err := f.tl.Log(f.ctx, opts)
		ok(f, err)
		for _, s := range page.Steps {
			who = append(who, s.ID)
		}
		for range page.Edits {
			who = append(who, "by hand")
		}
		opts.Before = page.Next
	}
	return who
}

func TestTheLogOfAPathHasAllThatTouchedItAndNothingElse(t *testing.T) {
	f, random := start(t, tree{".gitignore": "*.env\n"}), rand.New(rand.NewPCG(1, 2))
	f.checkpoint()
	want := map[timeline.Address][]string{"never": nil, "d0/never": nil}
	for n := range 16 {
		files, touched := tree{}, map[timeline.Address]bool{}
		for range []int{1, 2, 60}[random.IntN(3)] {
			path := timeline.Address(fmt.Sprintf("d%d/e%d/%d%s", random.IntN(3), random.IntN(20), random.IntN(2), []string{"", ".env"}[random.IntN(2)]))
			files[string(path)] = fmt.Sprint(path, n)
			for ; path != ""; path = path.Dir() {
				touched[path] = true
			}
		}
		who := "by hand"
		if n%4 == 0 {
			f.write(files)
			f.checkpoint()
		} else {
			who = f.as([]string{"a", "b"}[n%2]).edit(files).ID
		}
		for path := range touched {
			if !strings.Contains(string(path), "/e1") {
				want[path] = slices.Insert(want[path], 0, who)
			}
		}
	}
	for path, who := range want {
		equal(t, map[timeline.Address][]string{path: f.touching(path)}, map[timeline.Address][]string{path: who})
	}
}

func TestAnEditBesideAScopedStepIsNotThatSteps(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	f.checkpoint()
	step := f.as("agent").begin(timeline.StepOptions{Scope: paths{"a"}}).ID
	f.write(tree{"a": "new", "b": "new", "c": "1", "d": "2", "e": "3"})
	f.checkpoint()
	open, err := f.tl.ChangesOf(f.ctx, timeline.Work{ID: step})
	ok(t, err)
	equal(t, open, []timeline.Change{{Path: "a", Kind: timeline.Modified}})
	f.as("agent").end(timeline.EndOptions{})
	equal(t, [][]string{f.touching("a"), f.touching("e")}, [][]string{{step}, {"by hand"}})
	equal(t, f.log().Edits[0].Touched.Count, 4)
}

func TestAPageNamesPromptsThatLieBeyondIt(t *testing.T) {
	f := start(t, nil).as("agent")
	var want, got []string
	for n := range 3 {
		prompt, err := f.tl.Prompt(f.ctx, fmt.Sprint("prompt ", n))
		ok(t, err)
		f.edit(tree{"a": fmt.Sprint(n)})
		f.as("other").edit(tree{"b": fmt.Sprint(n)})
		want = append([]string{"", prompt.Title}, want...)
	}
	opts := timeline.LogOptions{All: true, Limit: 1}
	for first := true; first || opts.Before != 0; first = false {
		page, err := f.tl.Log(f.ctx, opts)
		ok(t, err)
		opts.Before = page.Next
		if len(page.Prompts) > 0 {
			got = append(got, page.Prompts[0].Title)
		} else if len(page.Steps) > 0 {
			got = append(got, "")
		}
	}
	equal(t, got, want)
	runs, err := f.tl.Runs(f.ctx)
	ok(t, err)
	equal(t, []string{runs[0].Title, runs[1].Title}, []string{"", "prompt 0"})
}

func TestAPrefixOfAStepAndOfACheckpointIsRefused(t *testing.T) {
	f := start(t, nil)
	steps, checkpoints := map[byte]bool{}, map[byte]bool{}
	for n := 0; ; n++ {
		s := f.edit(tree{"a": fmt.Sprint(n)})
		steps[s.ID[0]], checkpoints[s.After[0]] = true, true
		for digit := range steps {
			if checkpoints[digit] {
				refused(t, failure(f.tl.Show(f.ctx, string(digit))), errs.Invalid, "more than one")
				refused(t, failure(f.tl.Revert(f.ctx, string(digit), plainly)), errs.Invalid, "more than one")
				return
			}
		}
	}
}

func TestANameFollowsItsCheckpointThroughForget(t *testing.T) {
	f := start(t, tree{"a": "old"})
	f.write(tree{"notes": "mine"})
	c, err := f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{Name: "früh"})
	ok(t, err)
	f.remove("notes")
	step := f.edit(tree{"a": "new"})
	ok(t, failure(f.tl.Forget(f.ctx, timeline.ForgetOptions{Paths: paths{"notes"}})))
	pruned, err := f.tl.Prune(f.ctx, timeline.PruneOptions{Keep: 1})
	ok(t, err)
	now, err := f.tl.Show(f.ctx, "früh")
	ok(t, err)
	equal(t, []any{now.ID != c.ID, now.Names, pruned.Named}, []any{true, []string{"früh"}, 1})
	equal(t, f.touching("a"), []string{step.ID})
	for _, bad := range []string{"", "beef", "C0DE", "-x", "a/b", "a b"} {
		refused(t, failure(f.tl.Name(f.ctx, "früh", bad)), errs.Invalid, "cannot be the name")
	}
	refused(t, failure(f.tl.Name(f.ctx, "früh", strings.TrimSpace(secret(1)))), errs.Secret, "secret")
	refused(t, failure(f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{Name: "früh"})), errs.Conflict, "already named")
}
