package fsguard_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
)

func TestSweepingRemovesADeadPartAndSparesOneBeingWritten(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, ".dead.part"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	sweeper := fsguard.OpenStore(t.Context(), dir)
	writer := fsguard.OpenStore(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "rename" {
			return sweeper.SweepParts("")
		}
		return nil
	}), dir)
	if err := writer.WriteFile("live", []byte("x"), 0o644); err != nil {
		t.Fatal(err)
	}
	if names, err := sweeper.Names(""); err != nil || !slices.Equal(names, []string{"live"}) {
		t.Fatalf("got %v, %v", names, err)
	}
}
