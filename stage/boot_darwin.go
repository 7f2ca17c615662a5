package stage

import (
	"math"

	"golang.org/x/sys/unix"
)

func bootTime() int64 {
	booted, err := unix.SysctlTimeval("kern.boottime")
	if err != nil {
		return math.MaxInt64
	}
	return booted.Nano()
}
