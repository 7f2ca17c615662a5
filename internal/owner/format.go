package owner

import (
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// readOwnConfig reads the repository's config and this worktree's.
func (d *GitDir) readOwnConfig() (local, own configFile, err error) {
	if local, err = readConfig(d.Common, d.Common.Path("config")); err != nil {
		return local, own, err
	}
	split, err := local.Bool("extensions.worktreeConfig", false)
	if err != nil || !split {
		return local, configFile{Config: &Config{}}, err
	}
	own, err = readConfig(d.Git, d.Git.Path("config.worktree"))
	return local, own, err
}

func checkFormat(local *Config) error {
	version, err := local.Int("core.repositoryFormatVersion", 0)
	if err != nil {
		return err
	}
	if version > 1 {
		return errs.New(errs.Unsupported, "repository format version %d is not supported", version).
			WithHint("look for a newer sprawl")
	}
	for _, s := range local.settings {
		name, ok := strings.CutPrefix(s.key, "extensions.")
		if !ok {
			continue
		}
		switch name {
		case "noop", "noop-v1", "partialclone", "preciousobjects", "relativeworktrees", "submodulepathconfig", "worktreeconfig":
		case "objectformat", "compatobjectformat":
			if name != "objectformat" || s.value != "sha1" && s.value != "sha256" {
				return errs.New(errs.Unsupported, "repositories in which %s is %q are not supported", s.key, s.value).
					WithHint("use a repository with one hash, SHA-1 or SHA-256")
			}
		case "refstorage":
			if s.value != "files" && s.value != "reftable" {
				return errs.New(errs.Unsupported, "refs stored as %q are not supported", s.value).
					WithHint("sprawl reads the formats files and reftable, inside the git folder; see `git refs migrate`")
			}
		default:
			if version == 1 { // git itself passes over unknown extensions in version 0
				return errs.New(errs.Unsupported, "the repository extension %q is not supported", name).
					WithHint("look for a newer sprawl")
			}
		}
	}
	return nil
}

func hasReftable(local *Config) bool {
	storage, _ := local.Get("extensions.refStorage")
	return storage == "reftable"
}

// NeedSHA1 refuses, in a SHA-256 repository, what only a SHA-1 one allows.
func (d *GitDir) NeedSHA1(what, hint string) error {
	if !d.SHA256 {
		return nil
	}
	return errs.New(errs.Unsupported, "sprawl cannot %s a SHA-256 repository", what).WithHint("%s", hint)
}

// checkWorkTree refuses a repository whose work tree is elsewhere. A
// core.worktree that names nothing is what a renamed submodule has, and its
// checkpoints must stay in reach.
func (d *Checkout) checkWorkTree(c *Config) error {
	if bare, err := c.Bool("core.bare", false); err != nil {
		return err
	} else if bare {
		return bareError(d.Git.Root())
	}
	path, ok := c.Get("core.worktree")
	if !ok {
		return nil
	}
	path, err := fsguard.RealPath(resolve(d.Git.Root(), path))
	if absent(err) || path == d.root {
		return nil
	}
	if err != nil {
		return err
	}
	return errs.New(errs.Unsupported, "core.worktree puts the work tree of %q at %q", d.root, path).
		WithHint("work in that folder, or run `git config --unset core.worktree`")
}

// sharedPerm reads core.sharedRepository; 0 leaves permissions to the umask.
func sharedPerm(c *Config) (uint32, error) {
	const key, group, everybody = "core.sharedRepository", 0o660, 0o664
	value, _ := c.Get(key)
	switch value {
	case "umask":
		return 0, nil
	case "group":
		return group, nil
	case "all", "world", "everybody":
		return everybody, nil
	}
	mode, err := strconv.ParseUint(value, 8, 32)
	switch {
	case err != nil:
		if shared, err := c.Bool(key, false); !shared {
			return 0, err
		}
		return group, nil
	case mode <= 2:
		return [...]uint32{0, group, everybody}[mode], nil
	case mode&0o600 != 0o600:
		return 0, badValue(key, value, "a mode that lets the owner read and write")
	}
	return uint32(mode) & 0o666, nil
}
