package fsguard_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

func TestALazyFolderReadsNothingThroughALink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no folder is opened lazily there")
	}
	root, _ := workspace(t, tree{"a/b/f": "ours", "other/b/f": "theirs"})
	top, err := root.OpenDir("")
	ok(t, err)
	defer top.Close()
	openLazily := func() *fsguard.Dir {
		a, err := top.OpenDirLazily("a")
		ok(t, err)
		b, err := a.OpenDirLazily("b")
		ok(t, err)
		t.Cleanup(func() { ok(t, errors.Join(b.Close(), a.Close())) })
		return b
	}
	before, swapped := openLazily(), openLazily()
	st, err := before.Lstat("f")
	ok(t, err)
	equal(t, st.Size, 4)
	f, err := before.Open("f")
	ok(t, err)
	defer f.Close()
	content, _ := io.ReadAll(f)
	equal(t, string(content), "ours")

	ok(t, os.RemoveAll(filepath.Join(root.Path(), "a")))
	tree{"a": "-> other"}.Write(t, root.Path())
	_, err = swapped.Open("f")
	equal(t, errors.Is(err, errs.Alias), true)
	_, err = swapped.Names()
	equal(t, errors.Is(err, errs.Alias), true)
}
