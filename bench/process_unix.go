//go:build unix

package main

import (
	"io/fs"
	"os"
	"runtime"
	"syscall"
)

func peakOf(state *os.ProcessState) int64 {
	peak := int64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}

// forgetPeak lowers this process's peak memory to its present size, because
// Linux starts a child's peak at that of its parent. Elsewhere it does nothing.
func forgetPeak() {
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

// allocated is the disk space that a file takes.
func allocated(info fs.FileInfo) int64 {
	return info.Sys().(*syscall.Stat_t).Blocks * 512
}
