package parallel

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
)

func TestEveryIndexIsVisitedOnceAndEveryStateReleased(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	for _, n := range []int{0, 1, 3, 4, 33, 1000, 10007} {
		visits := make([]atomic.Int32, n)
		var released atomic.Int64
		err := EachWith(t.Context(), n, func(count *int64) { released.Add(*count) }, func(count *int64, i int) error {
			*count++
			visits[i].Add(1)
			return nil
		})
		if err != nil || released.Load() != int64(n) {
			t.Fatalf("of %d, the released states counted %d: %v", n, released.Load(), err)
		}
		for i := range visits {
			if got := visits[i].Load(); got != 1 {
				t.Fatalf("index %d of %d was visited %d times", i, n, got)
			}
		}
	}
}

func TestAFailureOrAnEndedContextStopsTheLoop(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, n := range []int{1, 1000} {
		failure := errors.New("failure")
		var calls atomic.Int32
		fail := func(int) error {
			calls.Add(1)
			return failure
		}
		if err := Each(ended, n, fail); !errors.Is(err, context.Canceled) || calls.Load() != 0 {
			t.Errorf("an ended context gave %d calls and %v", calls.Load(), err)
		}
		if err := Each(t.Context(), n, fail); !errors.Is(err, failure) || int(calls.Load()) > runtime.GOMAXPROCS(0) {
			t.Errorf("a failure gave %d calls and %v", calls.Load(), err)
		}
	}
}
