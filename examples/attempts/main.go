// Attempts is a whole agent harness in miniature. It has three agents try one task, each
// in a fork of its own, shows what they did, and applies the best. Then it gives an
// agent a second prompt, and takes back that turn.
//
//	go run ./examples/attempts DIR
//
// DIR is a git repository with a commit. The "agents" only write greeting.txt.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/sprawlctl/sprawl/timeline"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: attempts DIR")
	}
	if err := harness(context.Background(), os.Args[1], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func harness(ctx context.Context, dir string, out io.Writer) error {
	tl, err := timeline.Open(ctx, dir, timeline.Options{Run: "harness"})
	if err != nil {
		return err
	}
	defer tl.Close()

	// A prompt is a checkpoint of everything, committed or not, and opens a turn.
	prompt, err := tl.Prompt(ctx, "Write a greeting")
	if err != nil {
		return err
	}
	var best string
	var bestScore int
	for i, answer := range []string{"hi\n", "Hello, world!\n", "Hello\n"} {
		// A fork is a git worktree with those files, so the attempts cannot disturb each other.
		name := fmt.Sprintf("attempt-%d", i+1)
		fork, err := tl.Fork(ctx, timeline.ForkOptions{Checkpoint: prompt.ID, Dir: tl.Root() + "-" + name, Branch: name})
		if err != nil {
			return err
		}
		// Its checkpoints outlive it, so even a loser can be applied later.
		defer func() {
			if _, err := tl.RemoveFork(ctx, timeline.RemoveForkOptions{Dir: fork.Dir}); err != nil {
				fmt.Fprintln(out, err)
			}
		}()
		if err := attempt(ctx, fork, answer); err != nil {
			return err
		}

		fmt.Fprintln(out, "==", name)
		var diff strings.Builder
		err = tl.DiffFork(ctx, fork.Dir, false, func(p timeline.Patch) error {
			diff.WriteString(p.Text)
			return nil
		})
		if err != nil {
			return err
		}
		fmt.Fprint(out, diff.String())
		// A real harness would run the tests here, or ask a judge.
		if score := diff.Len(); score > bestScore {
			best, bestScore = fork.Dir, score
		}
	}

	// An apply merges by line with whatever has happened here meanwhile. It is one step.
	applied, err := tl.Apply(ctx, best, timeline.TravelOptions{})
	if conflict, found := errors.AsType[*timeline.ConflictError](err); found {
		return fmt.Errorf("the best attempt no longer fits, and nothing was written: %v", conflict.Preview.Conflicts)
	} else if err != nil {
		return err
	}
	fmt.Fprintf(out, "== applied %s: %d changed\n", filepath.Base(best), applied.ChangeCount)

	// The next turn goes badly. Undoing it takes back all its steps, and nobody else's edits.
	if _, err := tl.Prompt(ctx, "Make it louder"); err != nil {
		return err
	}
	for _, answer := range []string{"HELLO, WORLD!\n", "HELLO!!!\n"} {
		if err := greet(ctx, tl, answer); err != nil {
			return err
		}
	}
	undone, err := tl.UndoTurn(ctx, timeline.TravelOptions{})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "== undid %q: %d steps\n", undone.Prompt.Title, len(undone.Steps))
	return nil
}

// attempt has an agent work in a fork, which opens like any workspace.
func attempt(ctx context.Context, fork *timeline.Fork, answer string) error {
	tl, err := timeline.Open(ctx, fork.Dir, timeline.Options{Run: fork.Run})
	if err != nil {
		return err
	}
	defer tl.Close()
	return greet(ctx, tl, answer)
}

// greet stands for an agent's tool call. A step puts a checkpoint on either side of it.
func greet(ctx context.Context, tl *timeline.Timeline, text string) error {
	_, err := tl.Step(ctx, timeline.StepOptions{Title: "write greeting.txt"}, func(context.Context) error {
		return os.WriteFile(filepath.Join(tl.Root(), "greeting.txt"), []byte(text), 0o644)
	})
	return err
}
