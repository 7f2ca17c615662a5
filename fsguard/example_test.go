package fsguard_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

func Example() {
	dir, err := os.MkdirTemp("", "workspace")
	if err != nil {
		log.Fatal(err)
	}
	root, err := fsguard.OpenRoot(context.Background(), dir)
	if err != nil {
		log.Fatal(err)
	}

	batch := root.NewBatch()
	var absent fsguard.Stat // so nothing can be overwritten
	fmt.Println(batch.Write("docs/notes.txt", strings.NewReader("hello"), 0o644, absent))
	fmt.Println(batch.Write(".GIT/hooks/pre-commit", strings.NewReader("no"), 0o755, absent))
	fmt.Println(batch.Commit())

	if err := errors.Join(root.Close(), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	// Output:
	// <nil>
	// path ".GIT/hooks/pre-commit" is reserved for git
	// <nil>
}
