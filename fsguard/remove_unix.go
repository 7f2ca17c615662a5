//go:build linux || darwin

package fsguard

import (
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

func removeTree(path string) error {
	if top, err := openPath(path, unix.O_DIRECTORY|unix.O_NOFOLLOW, 0); err == nil {
		empty(top, make(chan struct{}, removers))
	}
	return os.RemoveAll(path) // which also names whatever would not go
}

// removers is how many removals overlap. Freeing a file's blocks may wait for the disk.
const removers = 16

// empty removes what it can of all that is in dir, and closes that.
func empty(dir *os.File, busy chan struct{}) {
	defer dir.Close()
	remove := func(names []string) {
		for _, name := range names {
			if removeAt(dir, name, false) == nil {
				continue
			}
			if folder, err := openDirAt(dir, name, name); err == nil {
				empty(folder, busy)
				_ = removeAt(dir, name, true)
			}
		}
	}
	var others sync.WaitGroup
	defer others.Wait()
	names, _ := dir.Readdirnames(0)
	for some := range slices.Chunk(names, 8) {
		select {
		case busy <- struct{}{}:
			others.Go(func() {
				remove(some)
				<-busy
			})
		default:
			remove(some)
		}
	}
}
