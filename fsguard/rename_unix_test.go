//go:build linux || darwin

package fsguard

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestTheFallbackRenamesReplaceNothing(t *testing.T) {
	for name, move := range map[string]func(int, string, string) error{"link": renameByLink, "placeholder": renameOverPlaceholder} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			gittest.Tree{"f": "ours", "taken": "theirs"}.Write(t, dir)
			if err := move(unix.AT_FDCWD, filepath.Join(dir, "f"), filepath.Join(dir, "taken")); !errors.Is(err, fs.ErrExist) {
				t.Fatalf("onto a file: %v", err)
			}
			if err := move(unix.AT_FDCWD, filepath.Join(dir, "f"), filepath.Join(dir, "free")); name == "link" && lacking(err) {
				t.Skip("no hard links here")
			} else if err != nil {
				t.Fatal(err)
			}
			gittest.Tree{"free": "ours", "taken": "theirs"}.Check(t, dir)
		})
	}
}
