package stage_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

func spread(n, folders int, top string) tree {
	files := tree{}
	for i := range n {
		files[fmt.Sprintf("%s/%d/file%d", top, i%folders, i)] = fmt.Sprint(i)
	}
	return files
}

func TestTooManyPathsAreRefusedBeforeMostAreRead(t *testing.T) {
	f := start(t, tree{"a": "1"})
	f.git("config", "sprawl.maxPaths", "1000")
	f.write(spread(1100, 100, "many"))
	opened := f.opens(func() {
		_, err := f.try(repo.Request{}, true)
		equal(t, errs.CodeOf(err), errs.Exhausted)
	})
	read := 0
	for path := range spread(1100, 100, "many") {
		if opened[path] {
			read++
		}
	}
	if read > 50 {
		t.Errorf("%d files were read", read)
	}
}

func TestABulkyFolderDoesNotCountTowardsTheLimitOnPaths(t *testing.T) {
	f := start(t, tree{".gitignore": "/data"})
	f.git("config", "sprawl.maxPaths", "1000")
	f.write(spread(5001, 1, "data"))
	equal(t, f.excluded(f.capture()), map[string]stage.Reason{"data/": stage.Bulky})
}

func TestTheReadingOfAHugeFileCanBeInterrupted(t *testing.T) {
	f := start(t, tree{"a": "1"})
	f.git("config", "sprawl.maxFileSize", "2000g")
	if err := os.Truncate(f.path("a"), 1<<40); err != nil {
		t.Skip("no sparse file of that size here:", err)
	}
	ctx, cancel := context.WithTimeout(f.ctx, 200*time.Millisecond)
	defer cancel()
	_, err := f.WavePre(ctx, repo.Request{})
	equal(t, errs.CodeOf(err), errs.Interrupted)
}
