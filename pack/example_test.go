package pack_test

import (
	"context"
	"fmt"
	"os"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

func Example() {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "example")
	check(err)
	git := fsguard.OpenStore(context.Background(), dir)
	store := pack.Open(git.Sub("objects"), git.Sub("sprawling"))

	content := []byte("hello\n")
	id := pack.Hash(plumbing.BlobObject, content)
	batch := store.NewBatch()
	check(batch.Add(plumbing.BlobObject, id, content))
	check(batch.Flush())
	// A ref that reaches the objects would be written here.
	check(batch.Close())

	kind, content, err := store.Read(id)
	check(err)
	fmt.Printf("%s %s %s", id, kind, content)

	check(store.Close())
	check(os.RemoveAll(dir))
	// Output: ce013625030ba8dba906f756967f9e9ca394464a blob hello
}
