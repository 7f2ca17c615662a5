package owner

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

// A Checkout is a work tree with its git folder.
type Checkout struct {
	*GitDir
	root, stateID  string
	autoCRLF, gone bool
}

func (c *Checkout) Root() string                   { return c.root }
func (c *Checkout) Gone() bool                     { return c.gone }
func (c *Checkout) Dir() *GitDir                   { return c.GitDir }
func (c *Checkout) StateID() string                { return c.stateID }
func (c *Checkout) Repository() (*Checkout, error) { return c, nil }

// Reopen gives a plain folder if the repository has gone, which has the same store.
// A linked worktree would not, so that outlives its folder only while git knows it.
func (c *Checkout) Reopen(ctx context.Context) (Owner, error) {
	if !c.linked {
		return OpenAt(ctx, c.root)
	}
	if Deserted(c.root) {
		return c.reopenDeserted(ctx)
	}
	again, err := Open(ctx, c.root)
	if errors.Is(err, errs.NotFound) {
		return nil, errs.New(errs.NotFound, "the worktree %q has lost its .git file", c.root).
			WithHint("run `git worktree repair` in %s, which brings its history back", filepath.Dir(c.Common.Root()))
	}
	return again, err
}

func (c *Checkout) reopenDeserted(ctx context.Context) (Owner, error) {
	worktrees, err := c.In(ctx).DesertedWorktrees()
	for _, w := range worktrees {
		if w.root == c.root {
			return w, nil
		}
	}
	if err != nil && !absent(err) {
		return nil, err
	}
	return nil, errs.New(errs.NotFound, "the worktree %q is gone, and git has no record of it there", c.root).
		WithHint("`git worktree list` shows where one was moved to; `sprawlctl recover` lists what can be brought back")
}

func (c *Checkout) MainRoot() (string, error) {
	if c.Common.Root() == filepath.Join(c.root, ".git") {
		return c.root, nil
	}
	return c.mainRoot()
}

// Open opens the repository whose .git lies in root itself. It fails with
// [errs.NotFound] only if nothing there has that name, or an empty folder.
func Open(ctx context.Context, root string) (*Checkout, error) {
	root, err := realFolder(root)
	if err != nil {
		return nil, err
	}
	return open(fsguard.OpenStore(ctx, root), root)
}

func open(tree *fsguard.Store, root string) (*Checkout, error) {
	git, err := gitFolder(tree)
	if err != nil {
		return nil, err
	}
	return openWith(git, root)
}

func openWith(git *fsguard.Store, root string) (c *Checkout, err error) {
	c = &Checkout{root: root}
	if c.GitDir, err = layoutOf(git); err != nil {
		return nil, unusable(git.At(root), err)
	}
	c.workTree = root
	placement, err := c.configure()
	if err != nil {
		return nil, err
	}
	if err := c.checkWorkTree(placement); err != nil {
		return nil, err
	}
	if c.autoCRLF, err = c.Config.boolOr("core.autocrlf", "input", false); err != nil {
		return nil, err
	}
	if c.linked {
		c.stateID, err = stateID(c.Git)
	}
	return c, err
}

// dotGit describes a work tree's .git. An empty folder counts as none, as it does for
// git. Sandboxes make one to mount over, in each folder that a command may write.
func dotGit(tree *fsguard.Store) (fsguard.Stat, error) {
	st, err := tree.Info(".git")
	if st.Kind != fsguard.Folder {
		return st, err
	}
	if head, _ := tree.Info(".git/HEAD"); head.Kind == fsguard.Missing && Deserted(tree.Path(".git")) {
		return fsguard.Stat{}, nil
	}
	return st, nil
}

// gitFolder resolves the .git of a work tree: a folder, a file that names one,
// or a link to either.
func gitFolder(tree *fsguard.Store) (*fsguard.Store, error) {
	st, err := dotGit(tree)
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

// ErrNoRepository marks a folder that has no .git.
var ErrNoRepository = errors.New("no git repository")

func notFound(root string) error {
	return errs.New(errs.NotFound, "%w at %q", ErrNoRepository, root).WithHint("create one with `sprawlctl init`")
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
