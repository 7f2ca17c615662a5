package stage_test

import (
	"errors"
	"testing"

	"github.com/sprawlctl/sprawl/repo"
)

func TestAFailedReadOfTheIgnoreRulesStoresNothingThatTheyKeepOut(t *testing.T) {
	f := start(t, tree{".gitignore": "private\n"})
	f.write(tree{"private": "1"})
	badSector := errors.New("bad sector")
	f.onOpen = func(path string) error {
		if path == ".gitignore" {
			return badSector
		}
		return nil
	}
	if _, err := f.try(repo.Request{}, true); !errors.Is(err, badSector) {
		t.Fatalf("got %v", err)
	}
	f.onOpen = func(string) error { return nil }
	equal(t, f.stored(f.capture()), ".gitignore")
}
