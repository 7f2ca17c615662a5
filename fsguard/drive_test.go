package fsguard

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
)

func TestADriveIsFlushedBeforeAnotherChangesAndBeforeTheCallEnds(t *testing.T) {
	here := t.TempDir()
	there, err := os.MkdirTemp("/dev/shm", "drive")
	if err != nil {
		t.Skip("no second filesystem")
	}
	defer os.RemoveAll(there) //nolint:errcheck // temporary
	var seen []string
	var failure error
	ctx := WithFaults(WithDriveCache(t.Context()), func(op Op) error {
		if op.Name == "barrier" || op.Name == "flush" || op.Name == "rename" {
			seen = append(seen, op.Name)
		}
		if op.Name == "flush" {
			return failure
		}
		return nil
	})
	expect := func(err error, want string) {
		t.Helper()
		if got := strings.Join(seen, " "); got != want || !errors.Is(err, failure) {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
		seen = nil
	}
	var kept *Store
	both := func(ctx context.Context) error {
		kept = OpenStore(ctx, here)
		return errors.Join(kept.WriteFile("a", nil, 0o644), kept.At(there).WriteFile("b", nil, 0o644))
	}
	expect(Ordered(ctx, both), "barrier rename barrier flush barrier rename barrier flush")
	expect(kept.WriteFile("a", nil, 0o644), "flush rename flush")
	failure = errors.New("the drive is gone")
	expect(Ordered(ctx, both), "barrier rename barrier flush")
	expect(Ordered(ctx, func(ctx context.Context) error { return OpenStore(ctx, here).SyncDir("") }), "barrier flush")
}
