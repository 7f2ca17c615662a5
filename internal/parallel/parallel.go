// Package parallel spreads a loop over every core.
package parallel

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
)

// Each calls do for 0 to n-1 on every core, until one call fails or ctx ends.
func Each(ctx context.Context, n int, do func(i int) error) error {
	return EachWith(ctx, n, func(*struct{}) {}, func(_ *struct{}, i int) error { return do(i) })
}

// EachWith is Each with a state for each core, which starts as the zero S and
// is passed to release at the end. A core takes a run of neighbours at a time,
// so that two seldom wait for the same folder.
func EachWith[S any](ctx context.Context, n int, release func(*S), do func(state *S, i int) error) error {
	cores := min(n, runtime.GOMAXPROCS(0))
	var taken atomic.Int64
	work := func(ctx context.Context) error {
		state := new(S)
		defer release(state)
		run := min(n/(8*cores)+1, 128)
		for end := 0; end < n; {
			end = int(taken.Add(int64(run)))
			for i := end - run; i < min(end, n); i++ {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := do(state, i); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if cores == 1 {
		// A walk down a line of commits comes here for each, and waking
		// another core costs more than reading one.
		return Guarded(func() error { return work(ctx) })()
	}
	group, ctx := errgroup.WithContext(ctx)
	for range cores {
		group.Go(Guarded(func() error { return work(ctx) }))
	}
	return group.Wait()
}

// Guarded returns work that fails, where it would kill the process, if it reads a page
// that a mapped file no longer has. [Each] guards its own.
func Guarded(work func() error) func() error {
	return func() (err error) {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer func() {
			switch cause := recover().(type) {
			case nil:
			case interface{ Addr() uintptr }:
				err = errs.New(errs.IO, "a file was cut short, or its disk failed, while it was being read").WithHint("try again once nothing else writes to it")
			default:
				panic(cause)
			}
		}()
		return work()
	}
}
