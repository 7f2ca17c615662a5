package stage_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// This turns a plain folder into a git tree, and stores nothing.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "folder")
	defer func() { _ = os.RemoveAll(dir) }()
	_ = os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\n"), 0o644)
	_ = os.WriteFile(filepath.Join(dir, ".env"), []byte("DEBUG=1\n"), 0o600)

	root, err := fsguard.OpenRoot(ctx, dir)
	if err != nil {
		log.Panic(err)
	}
	defer root.Close()
	result, err := stage.Capture(ctx, stage.Request{Root: root}) // Into would take the objects
	if err != nil {
		log.Panic(err)
	}
	defer result.Close()
	files, _ := result.Files(nil)
	excluded, _ := result.Excluded()
	fmt.Println(result.Tree)
	fmt.Println("stored:", files, "left out:", excluded[0].Path, excluded[0].Reason)
	// Output:
	// b9270df7070cc6a5e7dbdec610a7ce4f54c47b20
	// stored: [main.go] left out: .env excluded_sensitive
}
