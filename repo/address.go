package repo

import (
	"path/filepath"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
)

// Address returns the address of a path on this machine, which may be relative
// to the current folder and need not exist. The root's is "". Links are
// resolved on the way to the workspace, and never inside it.
func (r *Repo) Address(path string) (fsguard.Address, error) {
	if path == "" {
		return "", errs.New(errs.Invalid, "a path is empty").WithHint(`write "." for the current folder`)
	}
	full := path
	if !filepath.IsAbs(path) {
		// ".." means the real parent, whatever name the shell has for this folder.
		here, err := fsguard.RealPath(".")
		if err != nil {
			return "", err
		}
		full = filepath.Join(here, path)
	}
	full = filepath.Clean(full)
	for end := len(filepath.VolumeName(full)) + 1; end <= len(full); end++ {
		if end < len(full) && full[end] != filepath.Separator && full[:end] != r.Root() {
			continue
		}
		resolved, err := owner.Resolve(full[:end])
		if err != nil {
			break
		}
		if inside, below := fsguard.Below(r.Root(), resolved); below {
			address := filepath.ToSlash(filepath.Join(inside, strings.TrimPrefix(full[end:], string(filepath.Separator))))
			if address == "." {
				return "", nil
			}
			return fsguard.ParseAddress(address)
		}
	}
	return "", errs.New(errs.Invalid, "%q is outside the workspace %s", path, r.Root()).WithHint("open another to work there")
}
