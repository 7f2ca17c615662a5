package workspace

import (
	"os"
	"path/filepath"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
)

// Limits mirrors repo.Limits, which documents the fields.
type Limits struct {
	FileSize         int64
	Paths            int64
	Depth            int64
	Bytes            int64
	Checkpoints      int64
	OpenSteps        int64
	PreviewChanges   int64
	PreviewConflicts int64
}

// resolve fills each limit that the caller left at zero from git config, or
// else with its default.
func (l Limits) resolve(config *gitdir.Config) (Limits, error) {
	for _, setting := range []struct {
		key      string
		value    *int64
		fallback int64
	}{
		{"sprawl.maxFileSize", &l.FileSize, 32 << 20},
		{"sprawl.maxPaths", &l.Paths, 2_000_000},
		{"sprawl.maxDepth", &l.Depth, 256},
		{"sprawl.maxBytes", &l.Bytes, 2 << 30},
		{"sprawl.maxCheckpoints", &l.Checkpoints, 100_000},
		{"sprawl.maxOpenSteps", &l.OpenSteps, 2_000},
		{"sprawl.maxPreviewChanges", &l.PreviewChanges, 2_000},
		{"sprawl.maxPreviewConflicts", &l.PreviewConflicts, 256},
	} {
		if *setting.value == 0 {
			var err error
			if *setting.value, err = config.Int(setting.key, setting.fallback); err != nil {
				return l, err
			}
		}
		if *setting.value <= 0 {
			return l, errs.New(errs.Invalid, "%s is %d, and a limit must be positive", setting.key, *setting.value).
				WithHint("set it with `git config %s VALUE`, or unset it", setting.key)
		}
	}
	return l, nil
}

// Exhausted is the refusal of work past a limit.
func Exhausted(what, setting string, limit int64) error {
	return errs.New(errs.Exhausted, "%s: the limit is %d", what, limit).
		WithHint("raise it with `git config %s VALUE`", setting)
}

// CheckRoot refuses to checkpoint a home folder or a whole filesystem, which
// is nearly always a mistake and a very large one.
func CheckRoot(git *gitdir.Dir) error {
	what := "the root of a filesystem"
	if git.Root != filepath.Dir(git.Root) {
		what = "your home folder"
		// With no home folder to be found, this is not it.
		home, _ := os.UserHomeDir()
		if real, _ := fsguard.RealPath(home); home == "" || real != git.Root {
			return nil
		}
	}
	if allowed, err := git.Config.Bool("sprawl.allowHome", false); allowed || err != nil {
		return err
	}
	return errs.New(errs.Exhausted, "%s is %s", git.Root, what).
		WithHint("work in a project's folder, or allow it with `git config --global sprawl.allowHome true`")
}
