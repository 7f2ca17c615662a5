package owner

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// Find opens the nearest repository at or above start. Like git it stops at
// GIT_CEILING_DIRECTORIES and at a mount point, and distrusts another user's
// repository; unlike git it ignores GIT_DIR, and never passes over a broken
// .git, since the files would then be stored in the wrong repository.
func Find(ctx context.Context, start string) (*Checkout, error) {
	start, err := realFolder(start)
	if err != nil {
		return nil, err
	}
	disk := fsguard.OpenStore(ctx, start)
	for path := start; ; path = filepath.Dir(path) {
		tree := disk.At(path)
		st, err := dotGit(tree)
		switch {
		case err != nil:
			return nil, err
		case st.Kind != fsguard.Missing:
			if err := checkOwner(tree); err != nil {
				return nil, err
			}
			return open(tree, path)
		case filepath.Base(path) != ".git" && isBare(tree):
			return nil, bareError(path)
		}
		if up, err := mayClimb(tree); err != nil {
			return nil, err
		} else if !up {
			return nil, notFound(start)
		}
	}
}

// mayClimb reports whether the search goes on in folder's parent.
func mayClimb(folder *fsguard.Store) (bool, error) {
	parent := filepath.Dir(folder.Root())
	if parent == folder.Root() {
		return false, nil
	}
	for _, ceiling := range filepath.SplitList(os.Getenv("GIT_CEILING_DIRECTORIES")) {
		if filepath.IsAbs(ceiling) && fsguard.Same(filepath.Clean(ceiling), parent) {
			return false, nil
		}
	}
	if envBool("GIT_DISCOVERY_ACROSS_FILESYSTEM") {
		return true, nil
	}
	here, err := folder.Info("")
	if err != nil {
		return false, err
	}
	above, err := folder.At(parent).Info("")
	return here.Device == above.Device, err
}

// checkOwner applies git's safe.directory rule. Without it, whoever made
// /tmp/.git would receive the files of everyone who works below /tmp.
func checkOwner(tree *fsguard.Store) error {
	mine, err := tree.Owned("")
	if err == nil && mine {
		mine, err = tree.Owned(".git")
	}
	if err != nil || mine {
		return err
	}
	user, err := loadConfig(tree, nil)
	if err != nil {
		return err
	}
	safe := false
	for _, entry := range user.All("safe.directory") {
		entry = expandHome(entry)
		parent, below := strings.CutSuffix(entry, "/*")
		switch {
		case entry == "":
			safe = false
		case entry == "*", filepath.IsAbs(entry) && fsguard.Same(entry, tree.Root()):
			safe = true
		case below && filepath.IsAbs(parent+"/"):
			way, inside := fsguard.Below(realOrSame(parent+"/"), tree.Root())
			safe = safe || inside && way != "."
		}
	}
	if safe {
		return nil
	}
	return errs.New(errs.Denied, "the repository at %q belongs to another user", tree.Root()).
		WithHint("if you trust it, add its path with `git config --global --add safe.directory`")
}

// realOrSame resolves the links in a path that may not exist.
func realOrSame(path string) string {
	if resolved, err := fsguard.RealPath(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}
