package pack_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/sprawlctl/sprawl/pack"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// emptyRepository stands in for the path of a real .git.
func emptyRepository() (gitDir string, remove func()) {
	gitDir, err := os.MkdirTemp("", "example")
	check(err)
	check(os.Mkdir(filepath.Join(gitDir, "objects"), 0o777))
	return gitDir, func() { check(os.RemoveAll(gitDir)) }
}

func Example() {
	gitDir, remove := emptyRepository()
	defer remove()
	store, err := pack.OpenGitDir(context.Background(), gitDir)
	check(err)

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
	// Output: ce013625030ba8dba906f756967f9e9ca394464a blob hello
}

// go-git writes to a batch, and reads from a store.
func ExampleStore_Storer() {
	gitDir, remove := emptyRepository()
	defer remove()
	store, err := pack.OpenGitDir(context.Background(), gitDir)
	check(err)

	batch := store.NewBatch()
	content := []byte("hello\n")
	blob := pack.Hash(plumbing.BlobObject, content)
	check(batch.Add(plumbing.BlobObject, blob, content))
	tree := object.Tree{Entries: []object.TreeEntry{{Name: "greeting", Mode: filemode.Regular, Hash: blob}}}
	encoded := batch.NewEncodedObject()
	check(tree.Encode(encoded))
	id, err := batch.SetEncodedObject(encoded)
	check(err)
	check(batch.Flush())
	check(batch.Close())

	stored, err := object.GetTree(store.Storer(), id)
	check(err)
	file, err := stored.File("greeting")
	check(err)
	text, err := file.Contents()
	check(err)
	fmt.Print(file.Name, ": ", text)
	check(store.Close())
	// Output: greeting: hello
}
