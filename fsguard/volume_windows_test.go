package fsguard

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestARealPathIsSpelledAsOnDiskAndPassesJunctions(t *testing.T) {
	top, err := RealPath(t.TempDir())
	want := filepath.Join(top, "Projects", "App")
	if err != nil || os.MkdirAll(want, 0o755) != nil {
		t.Fatal(err)
	}
	if got, err := RealPath(strings.ToLower(want)); got != want {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	if mine, err := OpenStore(t.Context(), want).Owned(""); !mine {
		t.Errorf("a new folder is not ours: %v", err)
	}
	junction := filepath.Join(top, "junction")
	_ = exec.Command("cmd", "/c", "mklink", "/J", junction, filepath.Dir(want)).Run() // judged by what it leaves
	if _, err := os.Stat(filepath.Join(junction, "App")); err != nil {
		t.Skip("no junction can be made here:", err)
	}
	if !Same(junction, filepath.Dir(want)) {
		t.Error("a junction is not the same as its target")
	}
	if got, err := RealPath(filepath.Join(junction, "app")); got != want {
		t.Errorf("below a junction: got %q and %v, want %q", got, err, want)
	}
}
