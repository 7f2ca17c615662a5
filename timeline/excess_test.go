package timeline_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

// runaway has 200 files, each with its number in place of the # in pattern.
func runaway(pattern string) tree {
	files := tree{}
	for i := range 200 {
		files[strings.Replace(pattern, "#", fmt.Sprint(i), 1)] = fmt.Sprint(i)
	}
	return files
}

// pastTheLimits returns a workspace whose last step wrote excess and did other harm, the
// files that it had before, and the refusal of the checkpoint after that step.
func pastTheLimits(t *testing.T, excess tree) (f *fixture, before tree, refusal error) {
	f = start(t, tree{"src/main.go": "v1", "docs/guide.md": "words"})
	f.git("config sprawl.maxPaths 100")
	f.git("config sprawl.maxDepth 5")
	f.edit(tree{"src/main.go": "v2"})
	before = f.files()
	_, refusal = f.tl.Step(f.ctx, timeline.StepOptions{}, func(context.Context) error {
		f.write(excess)
		f.write(tree{"src/main.go": "v3", "new.txt": "new"})
		f.remove("docs")
		return nil
	})
	return f, before, refusal
}

func TestUndoGoesAroundTheFolderThatIsPastTheLimits(t *testing.T) {
	for name, excess := range map[string]tree{
		"files":   runaway("src/gen/#"),
		"folders": runaway("src/gen/#/file"),
		"depth":   {"src/gen/a/b/c/d/e/file": "deep"},
	} {
		t.Run(name, func(t *testing.T) {
			changes := maps.Clone(excess)
			changes["small/file"] = "new"
			f, want, refusal := pastTheLimits(t, changes)
			refused(t, refusal, errs.Exhausted, `"src/gen"`)

			maps.Copy(want, excess)
			stays := map[timeline.Address]bool{"src/gen": false}
			equal(t, leftOf(f.preview(anUndo)), stays)
			equal(t, leftOf(f.undo()), stays)
			f.holds(want)
			f.undo()
			want["src/main.go"] = "v1"
			f.holds(want)

			refused(t, failure(f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})), errs.Exhausted, `"src/gen"`)
			f.git("config sprawl.maxPaths 1000")
			f.git("config sprawl.maxDepth 10")
			f.checkpoint()
			f.step(func() { f.remove("src/gen") })
			f.undo()
			f.holds(want)
		})
	}
}

func TestUndoGoesAroundAnExcessInSeveralFolders(t *testing.T) {
	excess := runaway("one/#")
	maps.Copy(excess, runaway("src/two/#"))
	f, want, _ := pastTheLimits(t, excess)
	equal(t, leftOf(f.undo()), map[timeline.Address]bool{"one": false, "src/two": false})
	maps.Copy(want, excess)
	f.holds(want)
}

func TestAnExcessAmongSavedFilesIsNamedWithTheWayOut(t *testing.T) {
	for pattern, where := range map[string]string{"src/#": `"src"`, "#": "its top folder"} {
		t.Run(where, func(t *testing.T) {
			f, _, _ := pastTheLimits(t, runaway(pattern))
			want := f.files()
			_, err := f.tl.Undo(f.ctx, timeline.TravelOptions{})
			refused(t, err, errs.Exhausted, where)
			if hint := errs.HintOf(err); !strings.Contains(hint, "move the excess") || !strings.Contains(hint, "sprawl.maxPaths") {
				t.Errorf("the hint is %q", hint)
			}
			f.holds(want)
		})
	}
}
