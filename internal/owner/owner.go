// Package owner is whoever owns a workspace's files: a git [Checkout], or a
// [Plain] folder. It knows where a git folder is, and its config, refs, index and
// worktrees. Objects are package pack's concern.
//
// Opening and reading write nothing and take no lock, and stay right while git
// runs. Writing follows git's .lock protocol, and is for the holder of the
// store's lock only, which is why [GitDir.SweepLocks] may take every leftover of
// ours for dead.
//
// A lock is known for ours by its inode, or where there are no hard links by its
// content and a time in the past. A write of a ref waits a second for reftable's lock.
//
// # Config
//
// The files are read in git's order, then GIT_CONFIG_COUNT and "git -c", with include
// and every kind of includeIf. As in git, a gitdir: pattern through a link matches when
// $PWD goes through it and is the top of the work tree. Unless GIT_CONFIG_SYSTEM names
// it, the system's config is:
//
//   - on Linux, /etc/gitconfig;
//   - on macOS, etc/gitconfig of the git on PATH, as for Homebrew; else that of Apple's
//     developer tools, and /etc/gitconfig;
//   - on Windows, etc\gitconfig of the git on PATH; else of a per-user Git for Windows;
//     else of the one in %ProgramFiles%.
//
// On Windows the user's is in %HOME%, else %HOMEDRIVE%%HOMEPATH% if that exists, else
// %USERPROFILE%.
package owner

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// An Owner is a work tree as it was when it was opened. It holds no open file.
type Owner interface {
	// Root is the work tree, with links resolved.
	Root() string
	// Gone reports whether that folder has been deleted.
	Gone() bool
	// MainRoot is the folder that stands for all work trees of its repository.
	MainRoot() (string, error)
	// Dir is its git folder, with the settings that apply.
	Dir() *GitDir
	// StateID tells it from the other work trees of its repository. The main
	// one's is "".
	StateID() string
	Head() (Head, error)
	// Describe returns what a capture needs to know, with HEAD at head.
	Describe(ctx context.Context, head Head) (stage.Repository, error)
	// Reopen returns the same owner as it is now.
	Reopen(ctx context.Context) (Owner, error)
	// Repository returns the checkout, for work that needs one.
	Repository() (*Checkout, error)
}

// A Plain is a folder with no repository. The user's config and rules apply. Its
// git folder is the one that it would have, in which there is nothing to read.
type Plain struct {
	root string
	dir  *GitDir
	gone bool
}

// OpenPlain opens a folder, whatever .git is in or above it.
func OpenPlain(ctx context.Context, root string) (*Plain, error) {
	root, err := realFolder(root)
	if err != nil {
		return nil, err
	}
	return plainAt(ctx, root)
}

func plainAt(ctx context.Context, root string) (*Plain, error) {
	git := fsguard.OpenStore(ctx, root).Sub(".git")
	config, err := loadConfig(git, nil)
	return &Plain{root: root, dir: &GitDir{Git: git, Common: git, Objects: git.Sub("objects"), Config: config}}, err
}

// OpenAt is [Open], or else [OpenPlain], or else [OpenGone].
func OpenAt(ctx context.Context, root string) (Owner, error) {
	if Gone(root) {
		return OpenGone(ctx, root)
	}
	checkout, err := Open(ctx, root)
	if errors.Is(err, errs.NotFound) {
		return OpenPlain(ctx, root)
	}
	return checkout, err
}

// Locate is [Find]. Where there is no repository it gives the nearest folder at or
// above start that is known as a workspace, or else start.
func Locate(ctx context.Context, start string, known func(folder string) (bool, error)) (Owner, error) {
	checkout, err := Find(ctx, start)
	if !errors.Is(err, errs.NotFound) {
		return checkout, err
	}
	if start, err = realFolder(start); err != nil {
		return nil, err
	}
	for path, up := start, true; up; path = filepath.Dir(path) {
		if found, err := known(path); err != nil {
			return nil, err
		} else if found {
			return OpenPlain(ctx, path)
		}
		if up, err = mayClimb(fsguard.OpenStore(ctx, path)); err != nil {
			return nil, err
		}
	}
	return OpenPlain(ctx, start)
}

func (p *Plain) Root() string        { return p.root }
func (p *Plain) Gone() bool          { return p.gone }
func (p *Plain) Dir() *GitDir        { return p.dir }
func (p *Plain) StateID() string     { return "" }
func (p *Plain) Head() (Head, error) { return Head{}, nil }

func (p *Plain) Describe(ctx context.Context, _ Head) (stage.Repository, error) {
	return describe(ctx, p)
}

func (p *Plain) MainRoot() (string, error) { return p.root, nil }

func (p *Plain) Reopen(ctx context.Context) (Owner, error) { return OpenAt(ctx, p.root) }

func (p *Plain) Repository() (*Checkout, error) { return nil, notFound(p.root) }

// CheckRoot refuses a home folder or a whole filesystem as a workspace, which is
// nearly always a mistake and a very large one.
func CheckRoot(o Owner) error {
	root, what := o.Root(), "the root of a filesystem"
	if root != filepath.Dir(root) {
		what = "your home folder"
		// With no home folder to be found, this is not it.
		home, _ := os.UserHomeDir()
		if home == "" || !fsguard.Same(home, root) {
			return nil
		}
	}
	if allowed, err := o.Dir().Config.Bool("sprawl.allowHome", false); allowed || err != nil {
		return err
	}
	return errs.New(errs.Exhausted, "%s is %s", root, what).
		WithHint("work in a project's folder, or allow it with `git config --global sprawl.allowHome true`")
}
