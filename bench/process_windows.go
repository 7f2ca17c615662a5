package main

import "os"

// Windows does not tell the peak memory of a process that has ended.

func peakOf(*os.ProcessState) int64 { return 0 }

func resetPeak() int64 { return 0 }
