package timeline_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/sprawlctl/sprawl/timeline"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "workspace")
	defer func() { _ = os.RemoveAll(dir) }()
	notes := filepath.Join(dir, "notes.txt")
	_ = os.WriteFile(notes, []byte("keep me\n"), 0o644)

	tl, err := timeline.Open(ctx, dir, timeline.Options{Run: "agent-1"})
	if err != nil {
		log.Panic(err)
	}
	defer tl.Close()
	step, err := tl.Step(ctx, timeline.StepOptions{Title: "tidy up"}, func(context.Context) error {
		return os.Remove(notes)
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(step.Outcome, step.Files)

	if _, err := tl.Undo(ctx, timeline.TravelOptions{}); err != nil {
		log.Panic(err)
	}
	content, _ := os.ReadFile(notes)
	fmt.Print(string(content))
	// Output:
	// completed [notes.txt]
	// keep me
}

// Showing, comparing and reading checkpoints takes no other package of sprawl.
func ExampleTimeline_FS() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "workspace")
	defer func() { _ = os.RemoveAll(dir) }()
	notes := filepath.Join(dir, "notes.txt")
	_ = os.WriteFile(notes, []byte("draft\n"), 0o644)

	tl, err := timeline.Open(ctx, dir, timeline.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer tl.Close()
	step, err := tl.Step(ctx, timeline.StepOptions{}, func(context.Context) error {
		return os.WriteFile(notes, []byte("final\n"), 0o644)
	})
	if err != nil {
		log.Panic(err)
	}

	after, err := tl.Show(ctx, step.After)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(after.Grade, after.Files)

	err = tl.Diff(ctx, timeline.Comparison{From: step.Before, To: step.After}, func(p timeline.Patch) error {
		fmt.Println(p.Path, p.Kind == timeline.Modified)
		return nil
	})
	if err != nil {
		log.Panic(err)
	}

	before, err := tl.FS(ctx, step.Before)
	if err != nil {
		log.Panic(err)
	}
	content, _ := fs.ReadFile(before, "notes.txt")
	fmt.Print(string(content))
	// Output:
	// complete [notes.txt]
	// notes.txt true
	// draft
}
