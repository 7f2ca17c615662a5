package sealed_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore/sealed"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "workspace")
	defer func() { _, _ = unseal(dir), os.RemoveAll(dir) }() // sealed folders are read-only
	path := filepath.Join(dir, "app.db")
	_ = os.WriteFile(path, []byte("schema 1"), 0o644)

	r, err := repo.Open(ctx, dir, repo.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer r.Close()
	migrate := func(context.Context) error { return os.WriteFile(path, []byte("schema 2"), 0o644) }
	change, err := sealed.Apply(ctx, r, sealed.Request{Name: "add-users", Target: "app.db"}, migrate)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(change.State, change.BackupBytes)

	if change, err = sealed.Rollback(ctx, r, "add-users"); err != nil {
		log.Panic(err)
	}
	content, _ := os.ReadFile(path)
	fmt.Println(change.State, change.BackupBytes, string(content))
	// Output:
	// applied 8
	// rolled_back 0 schema 1
}
