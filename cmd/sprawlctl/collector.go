package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneCollector puts off the first garbage collection until the heap is some
// 24 MiB, which most commands never reach, and keeps a large heap tight.
func tuneCollector() {
	usual := debug.SetGCPercent(600)
	afterCollection(func() {
		debug.SetGCPercent(usual)
		if os.Getenv("GOMEMLIMIT") == "" {
			limitMemory()
		}
	})
}

// limitMemory stops the heap from doubling once it is large. The limit stays ahead of
// what is in use, so that work which needs more is never left collecting without end.
func limitMemory() {
	const least = 224 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(max(least, int64(live[0].Value.Uint64())*6/5))
	afterCollection(limitMemory)
}

func afterCollection(f func()) { runtime.AddCleanup(new([64]byte), func(f func()) { f() }, f) }
