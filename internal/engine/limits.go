package engine

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/owner"
)

// Limits override the settings in git config. Zero leaves one as it is there.
type Limits struct {
	FileSize         int64 // sprawl.maxFileSize: larger new content is left out
	Paths            int64 // sprawl.maxPaths in one checkpoint
	Depth            int64 // sprawl.maxDepth of folders
	Bytes            int64 // sprawl.maxBytes that checkpoints add to the repository
	Checkpoints      int64 // sprawl.maxCheckpoints, under the strict policy
	OpenSteps        int64 // sprawl.maxOpenSteps, under the strict policy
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

// Keep returns sprawl.keep: the age past which checkpoints are to be dropped, or 0.
func (tx *Tx) Keep() (time.Duration, error) {
	text, set := tx.Owner.Dir().Config.Get("sprawl.keep")
	if !set {
		return 0, nil
	}
	age, err := ParseAge(text)
	if err != nil {
		return 0, errs.New(errs.Invalid, "sprawl.keep: %w", err).WithHint("set it with `git config sprawl.keep 30d`, or unset it to keep everything")
	}
	return age, nil
}

// ParseAge reads a positive duration, which may also be in days or weeks.
func ParseAge(text string) (time.Duration, error) {
	age, err := time.ParseDuration(text)
	for suffix, hours := range map[string]float64{"d": 24, "w": 7 * 24} {
		if number, found := strings.CutSuffix(text, suffix); found {
			n, _ := strconv.ParseFloat(number, 64) // 0 is refused below
			age, err = time.ParseDuration(fmt.Sprintf("%fh", n*hours))
		}
	}
	if err != nil || age <= 0 {
		return 0, fmt.Errorf("%q is not an age such as 12h, 30d or 8w", text)
	}
	return age, nil
}
