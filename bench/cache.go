package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The work folder holds, for each tree:
//
//	origin/files, origin/git   the files, and a packed repository that has them committed
//	<name>/, <name>.index      a copy, and a git index that matches its files' timestamps
//
// Beside them, home/ is everyone's home folder. sprawl's stores are there, and no
// workload inherits one. Copies are kept between invocations and reset before each
// use, which is far quicker than making them.

// cached returns dir, having had fill make it if it is not there. A folder
// whose making was cut short is made again.
func (b *bench) cached(dir string, fill func(dir string)) string {
	if _, err := os.Stat(dir + ".ready"); err == nil && exists(dir) || b.err != nil {
		return dir
	}
	fmt.Fprintln(os.Stderr, "  preparing", dir)
	if b.ok(errors.Join(removeAll(dir+".ready"), removeAll(dir))) && b.ok(os.MkdirAll(dir, 0o777)) {
		fill(dir)
	}
	if b.err == nil {
		b.ok(os.WriteFile(dir+".ready", nil, 0o666))
	}
	return dir
}

func (b *bench) origin(t tree) string {
	return b.cached(filepath.Join(b.work, t.name, "origin"), func(dir string) {
		w := &workspace{bench: b, dir: filepath.Join(dir, "files")}
		b.ok(os.Mkdir(w.dir, 0o777))
		w.do("git", "init", "-q", "--template=", "-b", "main")
		t.lay(w)
		w.do("git", "-c", "core.bigFileThreshold=1", "add", "-A") // straight into a pack
		w.do("git", "-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", "Add the files")
		w.do("git", "gc", "-q")
		b.ok(os.Rename(w.path(".git"), filepath.Join(dir, "git")))
	})
}

// open returns a workspace on the tree's files, which need not be there yet.
func (b *bench) open(t tree, dir string) *workspace {
	w := &workspace{bench: b, dir: dir, tree: t, origin: b.origin(t), gitDir: filepath.Join(dir, ".git")}
	w.base = b.exec(command{argv: []string{"git", "--git-dir", filepath.Join(w.origin, "git"), "rev-parse", "HEAD^{tree}"}})
	return w
}

// committed returns the named copy of a tree, all committed to a repository
// with git's default settings that nothing else has used.
func (b *bench) committed(t tree, name string) *workspace {
	w := b.open(t, filepath.Join(b.work, t.name, name))
	index, saved := w.path(".git/index"), w.dir+".index"
	b.cached(w.dir, func(string) {
		w.copyFrom(filepath.Join(w.origin, "files"))
		w.renewRepository()
		w.do("git", "update-index", "-q", "--refresh")
		w.do("cp", index, saved)
	})
	w.dropStore()
	w.renewRepository()
	w.do("cp", saved, index)
	w.do("git", "reset", "-q", "--hard")
	w.do("git", "clean", "-ffdq")
	w.do("cp", index, saved)
	return w
}

// renewRepository replaces .git with the origin's, sharing its packs by hard links.
func (w *workspace) renewRepository() {
	w.remove(".git", ".jj")
	if w.err != nil {
		return
	}
	source := filepath.Join(w.origin, "git")
	w.ok(fs.WalkDir(os.DirFS(source), ".", func(name string, entry fs.DirEntry, err error) error {
		from, to := filepath.Join(source, name), filepath.Join(w.gitDir, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(to, 0o777)
		case strings.HasPrefix(name, "objects/pack/"):
			return os.Link(from, to)
		}
		content, err := os.ReadFile(from)
		return errors.Join(err, os.WriteFile(to, content, 0o666))
	}))
}

// plain returns a copy of a tree that is in no repository, and in the page cache.
func (b *bench) plain(t tree, name string) *workspace {
	var w *workspace
	if inRepository(b.work) {
		// sprawlctl would find that repository, and checkpoint it.
		b.expect(!inRepository(os.TempDir()), "both %s and %s lie in a git repository; set WORK to a folder that does not", b.work, os.TempDir())
		w = b.open(t, b.scratch(os.TempDir()))
		w.copyFrom(filepath.Join(w.origin, "files"))
		return w
	}
	w = b.committed(t, name)
	w.remove(".git")
	b.ok(filepath.WalkDir(w.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return readInto(io.Discard, path)
	}))
	return w
}

// jjCopy returns a copy that is committed to a jj repository. That is not
// colocated with git, which spares jj an import and an export in each command.
func (b *bench) jjCopy(t tree) *workspace {
	w := b.open(t, filepath.Join(b.work, t.name, "jj"))
	w.gitDir = w.path(jjStore)
	b.cached(w.dir, func(string) {
		w.copyFrom(filepath.Join(w.origin, "files"))
		w.do("jj", "git", "init", "--no-colocate")
		w.do("jj", "commit", "-m", "Add the files")
	})
	w.do("jj", "restore")
	return w
}

const jjStore = ".jj/repo/store/git"

func inRepository(dir string) bool {
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	parent := filepath.Dir(dir)
	return exists(filepath.Join(dir, ".git")) || parent != dir && inRepository(parent)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func readInto(w io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}

// removeAll also removes read-only folders, such as sealed evidence.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	err := filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o700)
	})
	return errors.Join(err, os.RemoveAll(path))
}
