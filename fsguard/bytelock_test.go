package fsguard_test

import (
	"os"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
)

func TestByteLockExcludesOtherHandlesUntilClosed(t *testing.T) {
	store := fsguard.OpenStore(t.Context(), t.TempDir())
	open := func() *fsguard.Handle {
		h, err := store.OpenHandle("db", os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = h.Close() })
		return h
	}
	try := func(h *fsguard.Handle, want bool) {
		t.Helper()
		if got, err := h.TryLockBytes(); got != want || err != nil {
			t.Fatalf("TryLockBytes = %v, %v; want %v", got, err, want)
		}
	}
	first, second := open(), open()
	try(first, true)
	_ = open().Close() // this would drop a POSIX lock
	try(second, false)
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	try(second, true)
}
