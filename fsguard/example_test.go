package fsguard_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A batch replaces a file only if nobody has changed it since the caller looked,
// and never writes outside the folder or into git's.
func Example() {
	dir, err := os.MkdirTemp("", "workspace")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck
	root, err := fsguard.OpenRoot(context.Background(), dir)
	if err != nil {
		log.Fatal(err)
	}
	defer root.Close()

	write := func(path fsguard.Address, text string, was fsguard.Stat) error {
		batch := root.NewBatch()
		defer batch.Abort()
		if err := batch.Write(path, strings.NewReader(text), 0o644, was); err != nil {
			return err
		}
		return batch.Commit()
	}

	var missing fsguard.Stat
	fmt.Println(write("docs/notes.txt", "hello", missing))
	seen, err := root.Lstat("docs/notes.txt")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(write("docs/notes.txt", "hello again", seen))
	fmt.Println(write("docs/notes.txt", "based on the old text", seen))
	fmt.Println(write("../outside.txt", "no", missing))
	fmt.Println(write(".GIT/hooks/pre-commit", "no", missing))
	// Output:
	// <nil>
	// <nil>
	// "docs/notes.txt" changed while sprawl was working
	// path "../outside.txt" has a "." or ".." component
	// path ".GIT/hooks/pre-commit" is reserved for git
}
