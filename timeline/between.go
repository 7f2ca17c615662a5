package timeline

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// Travelled is what some travels did, taken together.
type Travelled struct {
	// Paths, in byte order, are not as they were before the first.
	Paths []Address
	// Git says in a line what they did to refs, the stash or an operation under way.
	Git string
}

// TravelledBefore returns what the travels of any run did between a prompt and the
// one before it in its run: what an agent would otherwise believe to be still there.
func (t *Timeline) TravelledBefore(ctx context.Context, prompt *Checkpoint) (Travelled, error) {
	return view(ctx, t, func(o *op) (Travelled, error) {
		previous, err := o.promptBefore(prompt.Run, prompt.Seq)
		if previous.ID == "" || err != nil {
			return Travelled{}, err
		}
		var git gitstate.Change
		last, changed := map[Address]stage.Node{}, map[Address]bool{}
		for d, err := range o.steps(history.EndedKey, prompt.Seq) {
			if err != nil {
				return Travelled{}, err
			}
			if d.Seq < previous.Seq {
				break
			}
			if d.Request == "" || d.After == "" {
				continue
			}
			e, err := o.effectOf(d, nil)
			if errors.Is(err, ErrPruned) {
				continue
			} else if err != nil {
				return Travelled{}, err
			}
			git = e.git.Then(git)
			for _, delta := range e.deltas {
				if _, seen := last[delta.Path]; !seen {
					last[delta.Path] = delta.To
				}
				changed[delta.Path] = !e.after.Same(delta.From, last[delta.Path])
			}
		}
		maps.DeleteFunc(changed, func(_ Address, differs bool) bool { return !differs })
		return Travelled{slices.Sorted(maps.Keys(changed)), git.String()}, nil
	})
}
