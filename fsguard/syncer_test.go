package fsguard

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
)

func TestSyncerCoversEveryFileAndReportsFailure(t *testing.T) {
	for _, files := range []int{3, 2*syncWindow + 1} {
		for _, failure := range []error{nil, errors.New("disk gone")} {
			var synced sync.Map
			store := OpenStore(WithFaults(t.Context(), func(op Op) error {
				if op.Name != "sync" && op.Name != "syncfs" {
					return nil
				}
				synced.Store(op.Path, true)
				return failure
			}), t.TempDir())
			y, err := store.NewSyncer()
			if err != nil {
				t.Fatal(err)
			}
			for i := range files {
				h, err := store.OpenHandle(fmt.Sprint(i), os.O_WRONLY|os.O_CREATE, 0o600)
				if err != nil {
					t.Fatal(err)
				}
				_ = y.Add(h) // Sync reports it again
			}
			err = y.Sync([]string{""})
			whole := y.window.whole
			y.Close()
			if !errors.Is(err, failure) {
				t.Fatalf("%d files: got %v, want %v", files, err, failure)
			}
			if failure != nil {
				continue
			}
			if _, ok := synced.Load(store.Root()); !ok {
				t.Errorf("%d files: the folder was not synced", files)
			}
			for i := range files {
				if _, ok := synced.Load(store.Path(fmt.Sprint(i))); !ok && !whole {
					t.Errorf("file %d of %d was not synced", i, files)
				}
			}
		}
	}
}
