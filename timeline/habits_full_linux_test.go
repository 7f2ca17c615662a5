//go:build torture

package timeline_test

import "github.com/sprawlctl/sprawl/internal/gittest/mockfs"

var (
	modelHabits = map[string]mockfs.Habits{
		"APFS": mockfs.APFS, "FAT": mockfs.FAT, "case": mockfs.FoldsCase, "Unicode": mockfs.FoldsUnicode,
		"folders": mockfs.FrozenFolders, "links": mockfs.NoHardLinks, "clock": mockfs.CoarseClock,
	}
	modelArgs = []string{"-test.run", "TestRandom|AnyStepOverIgnored|NoTravelLosesAnothersLine", "-seeds", "4", "-twins", "10", "-without", "mmap"}
)
