package restore_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "workspace")
	defer func() { _ = os.RemoveAll(dir) }()
	notes := filepath.Join(dir, "notes.txt")
	_ = os.WriteFile(notes, []byte("keep me\n"), 0o644)

	r, err := repo.Open(ctx, dir, repo.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer r.Close()
	checkpoint, err := r.WavePre(ctx, repo.Request{})
	if err != nil {
		log.Panic(err)
	}
	_ = os.WriteFile(notes, []byte("oops\n"), 0o644)

	// Putting back never overwrites. Taking back does, having saved what is there.
	_, err = restore.PutBack(ctx, r, checkpoint.ID, "notes.txt")
	fmt.Println(errors.Is(err, errs.Conflict))
	if _, err := restore.TakeBack(ctx, r, checkpoint.ID, "notes.txt"); err != nil {
		log.Panic(err)
	}
	content, _ := os.ReadFile(notes)
	fmt.Print(string(content))
	// Output:
	// true
	// keep me
}
