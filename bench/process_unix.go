//go:build unix

package main

import (
	"fmt"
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

// resetPeak lowers this process's peak memory to its present size, and returns
// that, because Linux starts a child's peak at its parent's. Elsewhere it is 0.
func resetPeak() int64 {
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
	var mapped, resident int64
	pages, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(pages), &mapped, &resident)
	return resident * int64(os.Getpagesize())
}
