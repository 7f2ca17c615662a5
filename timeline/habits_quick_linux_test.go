//go:build !torture

package timeline_test

import "github.com/sprawlctl/sprawl/internal/gittest/mockfs"

var (
	modelHabits = map[string]mockfs.Habits{"APFS": mockfs.APFS, "FAT": mockfs.FAT}
	modelArgs   = []string{"-test.run", "AgreeWithTheModel", "-seeds", "1"}
)
