package timeline_test

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
)

// slowSyncs has a restore's files settle before they land, as in a large one.
func slowSyncs(op fsguard.Op) error {
	if op.Name == "sync" && strings.HasSuffix(op.Path, ".sprawl.part") {
		time.Sleep(2 * fsguard.Tick)
	}
	return nil
}

func TestATravelReadsAgainOnlyWhatOthersHaveWrittenSince(t *testing.T) {
	f := start(t, tree{"calm": "1", "raced": "1", "z": "1"})
	f.edit(tree{"calm": "2", "raced": "2", "z": "2"})
	var mu sync.Mutex
	var landed bool
	var reread []string
	slow := f.hooked(func(op fsguard.Op) error {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case op.Name == "rename" && op.NewPath == f.path("z"):
			landed = true
			f.write(tree{"raced": "3"})
		case op.Name == "open" && landed && filepath.Dir(op.Path) == f.dir:
			reread = append(reread, filepath.Base(op.Path))
		}
		return slowSyncs(op)
	})
	trip, err := slow.tl.Undo(slow.ctx, plainly)
	ok(t, err)
	equal(t, reread, []string{"raced"})
	for name, want := range (tree{"calm": "1", "raced": "3", "z": "1"}) {
		equal(t, f.stored().git("show "+trip.After+":"+name), want)
	}
}
