//go:build !linux && !darwin

package stage

import "math"

func bootTime() int64 { return math.MaxInt64 }
