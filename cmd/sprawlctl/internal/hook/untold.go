package hook

import (
	"context"
	"slices"

	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// Untold is what is not saved, less what an earlier command or hook has named. The
// work is done by the time it is asked for, so a failure to look is not an error.
type Untold struct {
	// Changed are the unsaved paths that a step changed. If the step before changed
	// the same, they are in Again instead.
	Changed, Again []stage.Exclusion
	// LeftOut are the other paths that have just begun to lower the grade.
	LeftOut []stage.Exclusion
}

// UntoldOfCheckpoint returns what is new in c.
func UntoldOfCheckpoint(ctx context.Context, t *timeline.Timeline, c *timeline.Checkpoint) (u Untold) {
	if len(c.Reasons) > 0 {
		u.LeftOut, _ = t.NewlyLeftOut(ctx, c)
	}
	return u
}

// UntoldOfStep returns what is new in a step. begun says that the caller began it,
// so that nobody has told of the checkpoint before it.
func UntoldOfStep(ctx context.Context, t *timeline.Timeline, s *timeline.StepResult, begun bool) (u Untold) {
	u.Changed = s.Unsaved
	if repeated, _ := t.RepeatsUnsaved(ctx, s); repeated {
		u.Changed, u.Again = nil, s.Unsaved
	}
	// The usual step is spared a second look at the store.
	if !slices.ContainsFunc(s.Reasons, func(why stage.Reason) bool { return why != timeline.OutsideEffects }) {
		return u
	}
	before, after, _ := t.NewlyLeftOutInStep(ctx, s)
	if begun {
		after = append(before, after...)
	}
	changed := map[timeline.Address]bool{}
	for _, x := range s.Unsaved {
		changed[x.Path] = true
	}
	u.LeftOut = slices.DeleteFunc(after, func(x stage.Exclusion) bool { return changed[x.Path] })
	return u
}
