package timeline_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"testing"
	"testing/fstest"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func (f *fixture) checkpointFS() fs.FS {
	f.Helper()
	files, err := f.tl.FS(f.ctx, f.checkpoint())
	ok(f, err)
	return files
}

// described gives each path's mode, and a file's bytes or a link's target.
func described(t *testing.T, files fs.FS) tree {
	t.Helper()
	all := tree{}
	ok(t, fs.WalkDir(files, ".", func(name string, d fs.DirEntry, err error) error {
		ok(t, err)
		if name == ".git" {
			return fs.SkipDir
		}
		info, err := d.Info()
		ok(t, err)
		switch {
		case d.IsDir():
			all[name] = info.Mode().String()
		case d.Type() == fs.ModeSymlink:
			all[name], err = fs.ReadLink(files, name)
		default:
			var content []byte
			content, err = fs.ReadFile(files, name)
			equal(t, info.Size(), int64(len(content)))
			all[name] = info.Mode().String() + string(content)
		}
		return err
	}))
	return all
}

func TestACheckpointReadsAsTheDiskDid(t *testing.T) {
	gittest.NeedUnix(t, "Unix names and permissions")
	f := start(t, tree{"a": "committed", ".gitignore": "*.o\nlocal\n"})
	f.write(tree{
		"d/e/f": "crlf\r\n\x00", "d.txt": "", "empty/inner/": "", "run": "#!/bin/sh\n", "private/key": "mine",
		"a b/ü\n\"*": "odd", "-": "dash", "link": "-> a", "d/up": "-> ../link", "d/folder": "-> e",
	})
	for name, mode := range map[string]fs.FileMode{"run": 0o755, "private/key": 0o600, "private": 0o700, "empty": 0o750} {
		ok(t, os.Chmod(f.path(name), mode))
	}
	f.write(tree{"big": large, "token": secret(1), "local/notes": "ignored"})
	want := described(t, os.DirFS(f.dir))
	f.write(tree{"x.o": "rebuilt", "node_modules/x": "generated"})
	files := f.checkpointFS()
	f.write(tree{"a": "later"})

	equal(t, described(t, files), want)
	ok(t, fstest.TestFS(files, "a", "d/e/f", "empty/inner", "link", "big", "local/notes"))
	for name, want := range (tree{"d/up": "committed", "d/folder/f": "crlf\r\n\x00"}) {
		content, err := fs.ReadFile(files, name)
		ok(t, err)
		equal(t, string(content), want)
	}
	for _, name := range []string{"x.o", "node_modules", "node_modules/x", ".git", "a/below"} {
		equal(t, errors.Is(failure(files.Open(name)), fs.ErrNotExist), true)
	}
	refused(t, failure(f.tl.FS(f.ctx, "0123456789")), errs.NotFound, "0123456789")
}

func TestALinkThatEscapesOrLoopsLeadsNowhere(t *testing.T) {
	f := start(t, tree{"a": "1", "d/b": "2"})
	links := tree{
		"absolute": "-> " + f.path("a"), "out": "-> ..", "d/out": "-> ../../a", "self": "-> self", "ping": "-> pong", "pong": "-> ping",
		"dangling": "-> nothing", "through": "-> a/../d/b", "slash": "-> a/", "git": "-> .git/config",
	}
	f.write(links)
	files := f.checkpointFS()
	for name := range links {
		file, err := files.Open(name)
		if file != nil || !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s opened as %#v, with the error %v", name, file, err)
		}
		info, err := fs.Lstat(files, name)
		ok(t, err)
		equal(t, info.Mode().Type(), fs.ModeSymlink)
	}
}

func TestAnLFSFileReadsAsItsContent(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is not installed")
	}
	f := start(t, tree{".gitattributes": "*.bin filter=lfs -text\n"})
	f.write(tree{"x.bin": large})
	f.git("lfs install --local")
	f.git("add x.bin")
	files := f.checkpointFS()
	equal(t, described(t, files)["x.bin"], described(t, os.DirFS(f.dir))["x.bin"])
	ok(t, fstest.TestFS(files, "x.bin"))

	f.remove(".git/lfs")
	refused(t, failure(fs.ReadFile(files, "x.bin")), errs.NotFound, "git lfs fetch")
}
