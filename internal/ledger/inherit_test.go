package ledger

import (
	"errors"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
)

func TestWhatADeadWriterLeftIsSyncedBeforeItIsVouchedFor(t *testing.T) {
	dir, unsyncable := t.TempDir(), errors.New("no sync")
	check(write(at(dir), note()))
	must(OpenCAS(at(dir).state).Put([]byte("content")))
	state := fsguard.OpenStore(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "sync" {
			return unsyncable
		}
		return nil
	}), dir)
	if err := write(Open(state)); !errors.Is(err, unsyncable) {
		t.Errorf("the ledger: %v", err)
	}
	if _, err := OpenCAS(state).Put([]byte("content")); !errors.Is(err, unsyncable) {
		t.Errorf("the content store: %v", err)
	}
}
