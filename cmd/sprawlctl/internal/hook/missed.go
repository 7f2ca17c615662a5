package hook

import (
	"context"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

// A Trip is a travel, with the failures of hooks since the step or checkpoint that
// it concerns. Beside an error it has every failure, and nothing else.
type Trip struct {
	Missed []Failure `json:"hook_failures"`
	*timeline.Trip
	// Patches are those of the files that it writes, if they were asked for.
	Patches []timeline.Patch `json:"patches,omitzero"`
	// OlderPrompt marks a rewind to the latest prompt on record, which may not be
	// the latest. Any failure since counts, as only a host's last one is kept.
	OlderPrompt bool `json:"-"`
}

// Preview is [timeline.Timeline.Preview] with what the hooks have missed, and with at
// most so many patches.
func Preview(ctx context.Context, t *timeline.Timeline, req timeline.Travel, most int) (Trip, error) {
	var patches []timeline.Patch
	var each func(timeline.Patch) error
	if most > 0 {
		patches = []timeline.Patch{}
		each = func(p timeline.Patch) error {
			if len(patches) < most {
				patches = append(patches, p)
			}
			return nil
		}
	}
	trip, err := t.PreviewDiff(ctx, req, each)
	if err != nil {
		return Trip{Missed: failuresIn(ctx, t)}, err
	}
	previewed := withMissed(ctx, t, trip)
	previewed.Patches = patches
	begun := trip.Step != "" || trip.Resumed
	previewed.OlderPrompt = bareRewind(req) && len(previewed.Missed) > 0 && !begun
	return previewed, nil
}

// Travel is [timeline.Timeline.Travel] with what the hooks have missed. It goes to
// what may be an older prompt only if the caller has reviewed that.
func Travel(ctx context.Context, t *timeline.Timeline, req timeline.Travel) (Trip, error) {
	if bareRewind(req) && req.Reviewed == "" && len(failuresIn(ctx, t)) > 0 {
		previewed, err := Preview(ctx, t, req, 0)
		if previewed.OlderPrompt {
			id := repo.Short(previewed.Target)
			err = errs.New(errs.Precondition, "nothing was changed: hooks have failed since checkpoint %s, so it may not be the latest prompt", id).
				WithHint("look at `sprawlctl log`, and name the checkpoint: `sprawlctl rewind %s`", id)
		}
		if err != nil {
			return Trip{Missed: previewed.Missed}, err
		}
	}
	trip, err := t.Travel(ctx, req)
	if err != nil {
		return Trip{Missed: failuresIn(ctx, t)}, err
	}
	return withMissed(ctx, t, trip), nil
}

// MissedIn returns the failures since the oldest entry of a page of the log. The
// last page has them all, since what is missing may precede it.
func MissedIn(ctx context.Context, t *timeline.Timeline, log *timeline.Log) []Failure {
	var oldest time.Time
	if n := len(log.Checkpoints); n > 0 && log.Next != 0 {
		oldest = log.Checkpoints[n-1].Time
	}
	return since(failuresIn(ctx, t), oldest)
}

func bareRewind(req timeline.Travel) bool { return req.Kind == timeline.Rewind && req.Target == "" }

func withMissed(ctx context.Context, t *timeline.Timeline, trip *timeline.Trip) Trip {
	missed := failuresIn(ctx, t)
	if trip.Subject != nil {
		missed = since(missed, trip.Subject.Started)
	} else if len(missed) > 0 {
		// A target whose time cannot be told rules out no failure.
		if target, err := t.Show(ctx, trip.Target); err == nil {
			missed = since(missed, target.Time)
		}
	}
	return Trip{Missed: missed, Trip: trip}
}

// failuresIn is [Failures] for a command that must go on without them.
func failuresIn(ctx context.Context, t *timeline.Timeline) []Failure {
	all, err := Failures(ctx, t.Root())
	if err != nil {
		return unreadable(errs.CodeOf(err), err)
	}
	return all
}

// since drops the failures that surely came before then. They are timed to the
// second, and some not at all.
func since(all []Failure, then time.Time) []Failure {
	return slices.DeleteFunc(all, func(f Failure) bool { return !f.Last.IsZero() && f.Last.Before(then.Truncate(time.Second)) })
}
