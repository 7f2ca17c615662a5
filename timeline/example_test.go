package timeline_test

import (
	"context"
	"fmt"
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
