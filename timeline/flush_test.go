package timeline_test

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

// That the barriers and flushes are in the right places is for the fault sweep's model to say.
func TestADrivesCacheIsFlushedOnlyAFewTimes(t *testing.T) {
	t.Parallel()
	for name, parent := range map[string]string{"one drive": "", "the home on another": "/dev/shm"} {
		t.Run(name, func(t *testing.T) {
			dir, err := os.MkdirTemp(parent, "flush")
			if err != nil {
				t.Skip(err)
			}
			t.Cleanup(func() { ok(t, os.RemoveAll(dir)) })
			ok(t, os.CopyFS(dir, os.DirFS(gittest.Repo(t, tree{".gitignore": ".env\n", "a": "0"}))))
			var mu sync.Mutex
			seen := map[string]int{}
			f := open(fsguard.WithFaults(fsguard.WithDriveCache(t.Context()), func(op fsguard.Op) error {
				mu.Lock()
				defer mu.Unlock()
				seen[op.Name]++
				return nil
			}), t, dir, timeline.Options{})
			atMost := func(flushes int, what string, call func()) {
				t.Helper()
				clear(seen)
				call()
				t.Logf("%s: %d syncs, %d barriers, %d flushes", what, seen["sync"], seen["barrier"], seen["flush"])
				if seen["flush"] == 0 || seen["flush"] > flushes || seen["barrier"] > 100 {
					t.Errorf("%s may take %d flushes, and no barrier for each file", what, flushes)
				}
			}
			var first string
			atMost(2, "the first checkpoint", func() { first = f.checkpoint() })
			f.write(tree{"a": "1"})
			atMost(2, "a checkpoint", func() { f.checkpoint() })
			if parent != "" && !f.inHome() {
				f.write(tree{".env": "0"})
				atMost(4, "the checkpoint that makes the vault", func() { f.checkpoint() })
			}
			f.write(tree{"a": "2", ".env": "1"})
			f.git("commit -qam more")
			atMost(2, "a checkpoint of a private file and a commit", func() { first = f.checkpoint() })

			f.edit(tree{"a": "3"})
			atMost(5, "an undo", func() { f.undo() })
			many := tree{".env": "2"}
			for n := range 150 {
				many[fmt.Sprint("d", n%120, "/", n)] = "new"
			}
			f.step(func() {
				f.write(many)
				f.git("add -A")
				f.git("commit -qm many")
				f.git("init -q nested")
			})
			atMost(5, "an undo of files, a commit and a nested repository", func() { f.undo() })
			atMost(5, "its redo", func() { f.redo() })
			atMost(5, "a rewind", func() { f.rewind(first) })
			fork := f.forked()
			fork.edit(tree{"a": "4", ".env": "3"})
			atMost(5, "an apply", func() { f.travel(applying(fork)) })
			atMost(5, "a take-back", func() { f.takeBack(first, "a", ".env") })
			if f.inHome() {
				f.delete(".git")
				atMost(5, "an undo that rebuilds .git", func() { f.undo() })
				f.remove("")
				atMost(5, "a recovery of the folder", func() { f.travel(timeline.Travel{Kind: timeline.Recover}) })
			}
		})
	}
}
