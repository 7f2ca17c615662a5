package timeline

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
)

// A halfTravel sends a writer back to finish a dead travel that was moving refs, so
// that nobody works on with git and the files apart. That has to be authorised, and
// so cannot be done under the writer's lock.
type halfTravel struct{ *stepRecord }

func (halfTravel) Error() string { return "a travel was left half done" }

// intent is what another process needs to finish the travel.
func (v *travelOp) intent() *history.TravelIntent {
	return &history.TravelIntent{Key: v.id.key, Discard: v.Discard, Keep: v.Keep, Paths: v.Paths, Turn: v.Turn}
}

// finishTravel does what repeating the request would. If that fails, the step is left
// to be closed as interrupted.
func (t *Timeline) finishTravel(ctx context.Context, d *stepRecord) {
	t.mu.Lock()
	t.tried[d.ID] = true
	t.mu.Unlock()
	req := Travel{Kind: d.Kind, Target: d.Target, Paths: d.Intent.Paths, Turn: d.Intent.Turn, TravelOptions: TravelOptions{Discard: d.Intent.Discard, Keep: d.Intent.Keep}}
	if req.Turn {
		req.Target = ""
	}
	_, err := t.As(Provenance{Run: d.Run, Actor: d.Actor}).travel(ctx, req, operation{d.Intent.Key, d.Request}, d.ID)
	if err != nil && !errors.Is(err, errSettled) {
		t.recovered("could not finish %s step %s of run %s: %v", d.Kind, d.ID, d.Run, err)
	}
}

var errSettled = errors.New("another writer has settled the step")

// mayFinish reports whether a dead step is a travel to finish, and not to close.
func (o *op) mayFinish(d *stepRecord) (bool, error) {
	o.mu.Lock()
	tried := o.tried[d.ID]
	o.mu.Unlock()
	if d.Intent == nil || tried {
		return false, nil
	}
	carried, err := o.carried(d)
	return !carried, err
}

// sweepGitLocks frees the locks that a dead travel held in nested repositories, as every
// writer does in the workspace's own, and clears what it left of a .git being swapped.
func (o *op) sweepGitLocks(d *stepRecord) error {
	if d.Intent == nil {
		return nil
	}
	before, err := o.tx.Load(d.Before)
	if err != nil {
		return err
	}
	nested, err := before.Snapshot.Nested()
	if err != nil {
		return err
	}
	folders := slices.Collect(maps.Keys(nested))
	err = gitstate.SweepLocks(o.ctx, o.tx.Path(), folders...)
	return errors.Join(err, o.tx.Copies().Sweep(o.ctx, append(folders, "")...))
}
