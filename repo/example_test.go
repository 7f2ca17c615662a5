package repo_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sprawlctl/sprawl/repo"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "workspace")
	defer func() { _ = os.RemoveAll(dir) }()
	_ = os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("keep me\n"), 0o644)

	r, err := repo.Open(ctx, dir, repo.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer r.Close()
	before, err := r.WavePre(ctx, repo.Request{Title: "before the tool runs"})
	if err != nil {
		log.Panic(err)
	}
	_ = os.Remove(filepath.Join(dir, "notes.txt"))
	gone, err := r.WavePost(ctx, before.ID)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(before.Grade, before.Files, "lost:", gone[0].Path)
	// Output: complete [notes.txt] lost: notes.txt
}
