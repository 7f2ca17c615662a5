package stage_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// This looks at what a checkpoint would hold, and stores nothing.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "workspace")
	defer func() { _ = os.RemoveAll(dir) }()
	_ = os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\n"), 0o644)
	_ = os.WriteFile(filepath.Join(dir, ".env"), []byte("DEBUG=1\n"), 0o600)

	r, err := repo.Open(ctx, dir, repo.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer r.Close()
	err = r.View(ctx, func(tx *repo.Tx) error {
		previous, err := tx.Previous()
		if err != nil {
			return err
		}
		result, err := stage.Capture(ctx, tx, stage.Request{Previous: previous.Snapshot})
		if err != nil {
			return err
		}
		defer result.Close()
		files, _ := result.Files(nil)
		excluded, _ := result.Excluded()
		fmt.Println("stored:", files, "left out:", excluded[0].Path, excluded[0].Reason)
		return nil
	})
	if err != nil {
		log.Panic(err)
	}
	// Output: stored: [main.go] left out: .env excluded_sensitive
}
