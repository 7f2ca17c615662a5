// Package gitdir is the owner's git folder: where it is, its config, refs,
// index and worktrees, and the ignore and attribute rules that govern the work
// tree. Objects are package pack's concern.
//
// Opening and reading write nothing and take no lock, and stay right while git
// runs. Writing follows git's .lock protocol, and is for the holder of sprawl's
// repository lock only, which is why [Dir.SweepLocks] may take every leftover
// of ours for dead.
package gitdir

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// A Dir is a work tree's view of its repository. It holds no open file and is
// safe for concurrent use. Its config is as it was when it was opened.
type Dir struct {
	Root    string         // the work tree, with links resolved
	Git     *fsguard.Store // this worktree's git folder
	Common  *fsguard.Store // the git folder that all worktrees share
	Objects *fsguard.Store
	Shared  *fsguard.Store // sprawl's folder in Common
	State   *fsguard.Store // this workspace's state: Shared, or a folder below it
	Config  *Config

	linked     bool
	stateID    string // of a linked worktree
	ignoreCase bool
	autoCRLF   bool
}

// Open opens the repository whose .git lies in root itself. It fails with
// [errs.NotFound] only if nothing there has that name.
func Open(ctx context.Context, root string) (*Dir, error) {
	root, err := realFolder(root)
	if err != nil {
		return nil, err
	}
	return open(fsguard.OpenStore(ctx, root), root)
}

// Plain returns a view of a folder that has no repository, for reading only:
// the user's config and rules apply, and there is no HEAD, index or state.
func Plain(ctx context.Context, root string) (*Dir, error) {
	root, err := realFolder(root)
	if err != nil {
		return nil, err
	}
	git := fsguard.OpenStore(ctx, root).Sub(".git")
	d := &Dir{Root: root, Git: git, Common: git}
	if d.Config, err = loadConfig(git, nil); err != nil {
		return nil, err
	}
	return d.complete()
}

func open(tree *fsguard.Store, root string) (*Dir, error) {
	git, err := gitFolder(tree)
	if err != nil {
		return nil, err
	}
	d := &Dir{Root: root, Git: git, Common: git}
	if err := d.findCommon(); err != nil {
		return nil, unusable(tree, err)
	}
	if err := checkLayout(d.Git, d.Common); err != nil {
		return nil, unusable(tree, err)
	}
	if d.Config, err = d.checkedConfig(); err != nil {
		return nil, err
	}
	return d.complete()
}

// complete applies the settings that every operation depends on, and is the
// one place that says where objects and state live.
func (d *Dir) complete() (_ *Dir, err error) {
	if d.ignoreCase, err = d.Config.Bool("core.ignoreCase", false); err != nil {
		return nil, err
	}
	if d.autoCRLF, err = d.Config.boolOr("core.autocrlf", "input", false); err != nil {
		return nil, err
	}
	perm, err := sharedPerm(d.Config)
	if err != nil {
		return nil, err
	}
	d.Git, d.Common = d.Git.Shared(perm), d.Common.Shared(perm)
	d.Objects, d.Shared = d.Common.Sub("objects"), d.Common.Sub("sprawling")
	if d.linked {
		if d.stateID, err = stateID(d.Git); err != nil {
			return nil, err
		}
	}
	d.State = d.state(d.stateID)
	return d, nil
}

// gitFolder resolves the .git of a work tree: a folder, a file that names one,
// or a link to either.
func gitFolder(tree *fsguard.Store) (*fsguard.Store, error) {
	st, err := tree.Info(".git")
	switch {
	case err != nil:
		return nil, err
	case st.Kind == fsguard.Folder:
		return tree.Sub(".git"), nil
	case st.Kind == fsguard.Missing && isBare(tree):
		return nil, bareError(tree.Root())
	case st.Kind == fsguard.Missing:
		return nil, notFound(tree.Root())
	}
	info, err := tree.Stat(".git")
	target := ".git"
	if err == nil && !info.IsDir() {
		target, err = readGitFile(tree)
	}
	if err == nil {
		target, err = fsguard.RealPath(resolve(tree.Root(), target))
	}
	if err != nil {
		return nil, unusable(tree, err)
	}
	return tree.At(target), nil
}

// readGitFile returns the path in a "gitdir: " file.
func readGitFile(tree *fsguard.Store) (string, error) {
	const longest = 1 << 20
	info, err := tree.Stat(".git")
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > longest {
		return "", errors.New("it is neither a folder nor a gitdir file")
	}
	line, err := readLine(tree, ".git")
	if err != nil {
		return "", err
	}
	target, ok := strings.CutPrefix(line, "gitdir: ")
	if !ok || target == "" {
		return "", errors.New(`it does not start with "gitdir: " and a path`)
	}
	return target, nil
}

func (d *Dir) findCommon() error {
	target, err := readLine(d.Git, "commondir")
	if absent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if target, err = fsguard.RealPath(resolve(d.Git.Root(), target)); err != nil {
		return err
	}
	d.Common, d.linked = d.Git.At(target), target != d.Git.Root()
	return nil
}

// checkLayout applies git's test of whether a folder is a repository.
func checkLayout(git, common *fsguard.Store) error {
	for _, part := range []struct {
		store *fsguard.Store
		name  string
	}{{git, "HEAD"}, {common, "objects"}, {common, "refs"}} {
		if st, err := part.store.Info(part.name); err != nil {
			return err
		} else if st.Kind == fsguard.Missing {
			return errors.New(part.store.Path(part.name) + " is missing")
		}
	}
	return nil
}

// isBare reports whether folder is itself a git folder.
func isBare(folder *fsguard.Store) bool {
	if checkLayout(folder, folder) != nil {
		return false
	}
	_, found, err := readLoose(folder, "HEAD")
	return found && err == nil
}

func notFound(root string) error {
	return errs.New(errs.NotFound, "no git repository at %q", root).WithHint("create one with `sprawlctl init`")
}

func bareError(path string) error {
	return errs.New(errs.Unsupported, "%q is a git folder with no work tree", path).
		WithHint("work in a clone, or in a folder made by `git worktree add`")
}

func unusable(tree *fsguard.Store, cause error) error {
	return errs.New(errs.Corrupt, "%q is there but will not open: %w", tree.Path(".git"), cause).
		WithHint("if a repository or worktree was moved, run `git worktree repair` in the repository; otherwise restore .git or move it aside")
}

func realFolder(path string) (string, error) {
	resolved, err := fsguard.RealPath(path)
	if absent(err) {
		return "", errs.New(errs.NotFound, "there is no folder %q", path).WithHint("check the path, or create the folder")
	}
	return resolved, err
}

// resolve returns path, which git wrote relative to dir unless it is absolute.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func readLine(s *fsguard.Store, name string) (string, error) {
	data, err := s.ReadFile(name)
	return strings.TrimRight(string(data), "\r\n"), err
}

// readPath reads a file anywhere on disk through s's fault seam.
func readPath(s *fsguard.Store, path string) ([]byte, error) {
	return s.At(filepath.Dir(path)).ReadFile(filepath.Base(path))
}

// absent reports whether err says that a path names nothing.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
