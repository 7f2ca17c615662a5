package timeline

import (
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// apply writes the plan. If that has closed paths, they are first opened and saved,
// a level at a time, and it is made again with what they hold.
func (v *travelOp) apply(d *stepRecord, p *plan.Plan) error {
	if len(p.Opened()) == 0 {
		listed := p.LeftCount
		err := p.Apply(v.ctx)
		if p.LeftCount > listed {
			v.result.Preview = p.Preview
		}
		return err
	}
	widened := d.Widened
	inner, err := v.lookInside(d, p)
	if err == nil {
		err = v.apply(d, inner)
	}
	if errors.Is(err, errs.Conflict) {
		if err := p.Reclose(); err != nil {
			return err
		}
		d.Widened = widened
	}
	return err
}

func (v *travelOp) lookInside(d *stepRecord, p *plan.Plan) (*plan.Plan, error) {
	if err := p.Open(); err != nil {
		return nil, err
	}
	saved, err := v.tx.Capture(v.ctx, v.request("", p.Opened()), engine.Purpose{Auto: true, Rescue: true})
	if err != nil {
		return nil, err
	}
	d.Widened = append(d.Widened, saved.ID)
	if err := errors.Join(v.save(d, reply{}), v.tx.Log.Sync()); err != nil {
		return nil, err
	}
	opened, err := v.tx.Previous()
	if err != nil {
		return nil, err
	}
	move, err := p.Inside(opened.Snapshot, v.closedAt)
	if err != nil {
		return nil, err
	}
	inner, err := v.planMove(opened.Snapshot, move)
	if err == nil {
		v.result.Preview = inner.After(v.result.Preview)
	}
	return inner, err
}

// recloseOpened plans a redo from the undo itself, if that opened closed paths. The
// step's own checkpoint could not see into them. Likewise if that had no room for a
// file, which the undo then saved.
func (v *travelOp) recloseOpened(move *plan.Move) error {
	if v.Kind != Redo {
		return nil
	}
	undo, err := v.lookup(history.StacksKey(v.who.Run))
	if err == nil {
		undo, err = v.findStep(undo.Stacks.Redo)
	}
	savedLate := slices.ContainsFunc(move.Goals, func(g plan.Goal) bool { return g.Want.Reason == stage.OverBudget })
	if err != nil || len(undo.Widened) == 0 && !savedLate {
		return err
	}
	e, err := v.effectOf(undo, nil)
	move.Goals = plan.Reverse(e.deltas)
	return err
}

// withOpened completes a travel's deltas with those from a checkpoint of the
// closed paths that it opened. Each was as that has it, but for its mode.
func withOpened(deltas, inside []stage.Delta, opened *stage.Snapshot) (all []stage.Delta, err error) {
	scope := opened.Manifest.Scope
	for _, d := range deltas {
		_, named := slices.BinarySearch(scope, d.Path)
		if named {
			perm := d.From.Perm
			if d.From, err = opened.Node(d.Path); err != nil {
				return nil, err
			}
			d.From.Perm = perm
		}
		if named || !scope.Contains(d.Path) {
			all = append(all, d)
		}
	}
	return append(all, slices.DeleteFunc(inside, func(d stage.Delta) bool { return !scope.Contains(d.Path.Dir()) })...), nil
}
