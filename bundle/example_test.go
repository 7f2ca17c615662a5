package bundle_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/sprawlctl/sprawl/bundle"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	work, parcel, moved := filepath.Join(dir, "work"), filepath.Join(dir, "parcel"), filepath.Join(dir, "moved")
	err = os.CopyFS(work, fstest.MapFS{
		".gitignore": {Data: []byte("*.log\n")},
		"main.go":    {Data: []byte("package main\n")},
		"build.log":  {Data: []byte("ok\n")},
	})
	if err != nil {
		log.Fatal(err)
	}

	manifest, err := bundle.Export(ctx, work, parcel, bundle.ExportOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range manifest.Excluded {
		fmt.Println("stays behind:", e.Path, e.Reason)
	}
	if manifest, err = bundle.Restore(ctx, parcel, moved, bundle.RestoreOptions{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("restored", manifest.Files, "files")
	// Output:
	// stays behind: build.log excluded_ignored
	// restored 2 files
}
