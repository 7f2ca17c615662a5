package engine

import (
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/owner"
)

// Limits override the settings in git config. Zero leaves one as it is there.
type Limits struct {
	FileSize         int64 // sprawl.maxFileSize: larger new content is left out
	Paths            int64 // sprawl.maxPaths in one checkpoint
	Depth            int64 // sprawl.maxDepth of folders
	Bytes            int64 // sprawl.maxBytes that checkpoints add to the repository
	Checkpoints      int64 // sprawl.maxCheckpoints
	OpenSteps        int64 // sprawl.maxOpenSteps
	PreviewChanges   int64 // sprawl.maxPreviewChanges listed
	PreviewConflicts int64 // sprawl.maxPreviewConflicts listed
}

// resolve fills each limit that the caller left at zero from git config, or
// else with its default.
func (l Limits) resolve(config *owner.Config) (Limits, error) {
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
