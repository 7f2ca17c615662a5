package repo_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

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

func ExampleRepo_Storer() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "workspace")
	defer func() { _ = os.RemoveAll(dir) }()
	_ = os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("keep me\n"), 0o644)

	r, err := repo.Open(ctx, dir, repo.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer r.Close()
	saved, err := r.WavePre(ctx, repo.Request{})
	if err != nil {
		log.Panic(err)
	}
	objects, err := r.Storer(ctx)
	if err != nil {
		log.Panic(err)
	}
	commit, err := object.GetCommit(objects, plumbing.NewHash(saved.ID))
	if err != nil {
		log.Panic(err)
	}
	file, err := commit.File("notes.txt")
	if err != nil {
		log.Panic(err)
	}
	content, _ := file.Contents()
	fmt.Print(content)
	// Output: keep me
}
