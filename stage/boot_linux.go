package stage

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// bootTime returns when the machine started, in nanoseconds, or else a later time.
func bootTime() int64 {
	var up unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) != nil {
		return math.MaxInt64
	}
	return time.Now().UnixNano() - up.Nano()
}
