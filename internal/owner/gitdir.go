package owner

import (
	"context"
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// A GitDir is a git folder, with or without a work tree. It holds no open file and
// is safe for concurrent use. Its config is as it was when it was opened.
type GitDir struct {
	Git     *fsguard.Store // one worktree's git folder
	Common  *fsguard.Store // the git folder that all worktrees share
	Objects *fsguard.Store
	Config  *Config
	// SHA256 says that its ids are keys; see [pack.Tail].
	SHA256 bool
	// Precious says that no object may be deleted: other repositories borrow them.
	Precious bool

	workTree string // "" if it was opened without one
	linked   bool
	reftable bool // see refs
}

// OpenGitDir opens the git folder at path.
func OpenGitDir(ctx context.Context, path string) (*GitDir, error) {
	git := fsguard.OpenStore(ctx, path)
	d, err := layoutOf(git)
	if err != nil {
		return nil, errs.New(errs.Corrupt, "%q is no git folder: %w", git.Root(), err)
	}
	_, err = d.configure()
	return d, err
}

// layoutOf finds the common folder, and applies git's test of a repository.
func layoutOf(git *fsguard.Store) (*GitDir, error) {
	d := &GitDir{Git: git, Common: git}
	target, err := readLine(git, "commondir")
	if err == nil {
		if target, err = fsguard.RealPath(resolve(git.Root(), target)); err != nil {
			return nil, err
		}
		d.Common, d.linked = git.At(target), target != git.Root()
	} else if !absent(err) {
		return nil, err
	}
	return d, checkLayout(d.Git, d.Common)
}

// configure reads the config, and refuses a repository that we could damage. It
// returns the settings that say where this worktree's files are.
func (d *GitDir) configure() (placement *Config, err error) {
	local, own, err := d.readOwnConfig()
	if err != nil {
		return nil, err
	}
	if err := checkFormat(local.Config); err != nil {
		return nil, err
	}
	format, _ := local.Get("extensions.objectFormat")
	d.reftable, d.SHA256 = hasReftable(local.Config), format == "sha256"
	d.Precious, err = local.Bool("extensions.preciousObjects", false)
	if err != nil {
		return nil, err
	}
	if d.Config, err = loadConfig(d.Git, d, local, own); err != nil {
		return nil, err
	}
	perm, err := sharedPerm(d.Config)
	d.Git, d.Common = d.Git.Shared(perm), d.Common.Shared(perm)
	d.Objects = d.Common.Sub("objects")
	if d.linked { // what the shared config says of the work tree is about the main one
		return own.Config, err
	}
	return &Config{slices.Concat(local.settings, own.settings)}, err
}

// Main returns the repository as its main worktree sees it.
func (d *GitDir) Main() *GitDir { return d.seenFrom(d.Common) }

// seenFrom returns the repository as the worktree with that git folder sees it.
func (d *GitDir) seenFrom(git *fsguard.Store) *GitDir {
	view := *d
	view.Git, view.linked = git, git.Root() != d.Common.Root()
	return &view
}

// In returns d with its folders as [fsguard.Store.In] gives them, and its refs
// in the format that they have now: after `git refs migrate`, git would never see
// a pin written in the old one.
func (d *GitDir) In(ctx context.Context) *GitDir {
	within := *d
	within.Git, within.Common, within.Objects = d.Git.In(ctx), d.Common.In(ctx), d.Objects.In(ctx)
	local, err := readConfig(d.Common, d.Common.Path("config"))
	if err == nil {
		within.reftable = hasReftable(local.Config)
	}
	return &within
}

// LFS returns the folder of the local LFS store that holds content.
func (d *GitDir) LFS() *fsguard.Store {
	storage, set := d.Config.Get("lfs.storage")
	if !set {
		storage = "lfs"
	}
	return d.Common.At(storage).Sub("objects")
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
	line, _ := readLine(folder, "HEAD")
	_, found, _ := readLoose(folder, "HEAD")
	return found || line == stubHead
}
