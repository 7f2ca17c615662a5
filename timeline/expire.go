package timeline

import (
	"context"
	"math"
	"time"
)

// expiredFile holds the time when sprawl.keep was last applied. It is a cache:
// without it that is only done sooner.
const expiredFile = "expired"

const day = 24 * time.Hour

// updateAndExpire is [update] for a call that adds to the history. Once that is
// durable, and about once a day, it drops the checkpoints that sprawl.keep asks it
// to. Neither a failure of that nor a bad setting costs the caller its work.
func updateAndExpire[T any](ctx context.Context, t *Timeline, f func(*op) (T, error)) (T, error) {
	var due bool
	result, err := update(ctx, t, func(o *op) (T, error) {
		due = o.dueExpiry() > 0
		return f(o)
	})
	if err != nil || !due {
		return result, err
	}
	_, err = update(ctx, t, (*op).expire)
	if err != nil {
		t.recovered("sprawl.keep could not be applied, and is tried again tomorrow: %v", err)
	}
	return result, nil
}

// dueExpiry returns the age at which checkpoints go, if it is time to apply sprawl.keep,
// and otherwise 0. A long gap since the last time may be a clock that has jumped, so it
// counts only from the next time on.
func (o *op) dueExpiry() time.Duration {
	keep, err := o.tx.Keep()
	if err != nil {
		o.recovered("no checkpoint is dropped: %v", err)
	}
	if keep == 0 {
		return 0
	}
	data, _ := o.tx.Log.Cache().ReadFile(expiredFile)
	last, err := time.Parse(time.RFC3339, string(data))
	if err != nil {
		return keep
	}
	gap := o.tx.Now().Sub(last)
	if gap.Abs() < day { // the clock may have been set back
		return 0
	}
	return keep + min(max(gap, 2*day)-2*day, math.MaxInt64-keep)
}

func (o *op) expire() (*Pruning, error) {
	keep := o.dueExpiry()
	if keep == 0 {
		return nil, nil // another process came first
	}
	// This goes first, so that what fails is not tried again at every step.
	if err := o.tx.Log.Cache().WriteCache(expiredFile, []byte(o.tx.Now().Format(time.RFC3339))); err != nil {
		return nil, err
	}
	p, err := o.prune(PruneOptions{OlderThan: keep})
	if err != nil || p.Count == 0 {
		return p, err
	}
	return p, o.free(p)
}
