package gittest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Litter does to dir and all below it what a file manager and a copy to FAT would: each
// folder gets a .DS_Store and a desktop.ini, and each entry a ._ file beside it.
func Litter(t testing.TB, dir string) {
	t.Helper()
	var paths []string
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			paths = append(paths, filepath.Join(path, ".DS_Store"), filepath.Join(path, "desktop.ini"))
		}
		if err == nil && path != dir && !strings.HasPrefix(d.Name(), "._") {
			paths = append(paths, filepath.Join(filepath.Dir(path), "._"+d.Name()))
		}
		return err
	})
	for i := 0; err == nil && i < len(paths); i++ {
		err = os.WriteFile(paths[i], []byte("\x00\x05\x16\x07 litter"), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}
