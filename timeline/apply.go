package timeline

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// Apply merges into this workspace what the fork in dir has changed since it began, as
// one step that an undo takes back. The fork is saved first, in its own history. Its
// commits count as changes to files: no ref moves here, nor the index. Applying it again
// brings only what is new. To apply one of its checkpoints or steps, see [Travel].
func (t *Timeline) Apply(ctx context.Context, dir string, opts TravelOptions) (*Trip, error) {
	return t.Travel(ctx, Travel{Kind: Apply, Fork: dir, TravelOptions: opts})
}

// unsavedTip is the place in a fork's ledger of its files as they are now.
const unsavedTip = math.MaxUint64

// An arrival is the fork that a travel applies, in the state that it applies.
type arrival struct {
	fork   *knownFork
	tip    *stage.Snapshot
	seq    uint64 // of the tip, in the fork's ledger
	goals  []plan.Goal
	origin *plan.Origin
	source *engine.Workspace // the fork's own, if the tip was only looked at
}

func (req Travel) checkFork() error {
	switch {
	case req.Kind == Apply && (req.Fork == "") == (req.Target == ""):
		return errs.New(errs.Invalid, "an apply takes either a fork's folder or one of its ids").WithHint("`sprawlctl forks` lists both")
	case req.Kind != Apply && (req.Fork != "" || req.FromStart):
		return errs.New(errs.Invalid, "a %s takes no fork", req.Kind).WithHint("`sprawlctl apply` does")
	}
	return nil
}

// moveFromFork is the move of an apply.
func (v *travelOp) moveFromFork(live *stage.Snapshot) (move plan.Move, err error) {
	a := &v.arrival
	if err := v.findTip(); err != nil {
		return move, err
	}
	if a.tip.Manifest.Missing {
		return move, errs.New(errs.Precondition, "the folder of the fork %s had been deleted by then", a.fork.Dir).
			WithHint("apply an earlier checkpoint of it, or undo the deletion there")
	}
	var bases map[Address]base
	if !v.FromStart {
		bases, err = v.basesOf(a.fork)
	}
	if err == nil {
		a.goals, err = v.incoming(a.fork, bases, a.tip, a.seq)
	}
	if a.source != nil {
		a.origin.Unsaved(a.goals)
	}
	return plan.FromWorktree(a.tip, live, slices.Clone(a.goals), a.origin), err
}

// findTip finds the fork and the state of it that the request means.
func (v *travelOp) findTip() (err error) {
	a, id := &v.arrival, v.Target
	if v.resumed != nil {
		id = v.resumed.Target
	}
	if id != "" {
		a.fork, id, err = v.forkOf(id)
	} else {
		a.fork, err = v.forkAt(v.Fork)
	}
	if err != nil {
		return err
	}
	v.result.Fork = a.fork.Dir
	if v.Fork != "" && a.fork.present() {
		if err := v.openFork(id == ""); err != nil || id == "" {
			return err
		}
	}
	tip, err := a.fork.history.tx.Load(cmp.Or(id, a.fork.latest.ID))
	if err == nil {
		a.tip, a.seq, v.result.Target = tip.Snapshot, tip.Summary.Seq, tip.Summary.ID
	}
	return err
}

// openFork opens the fork's folder until [arrival.close]. A preview has not saved it, and
// so has to look.
func (v *travelOp) openFork(look bool) (err error) {
	a := &v.arrival
	root, err := fsguard.OpenRoot(v.ctx, a.fork.Dir)
	if err != nil {
		return err
	}
	a.origin = &plan.Origin{Root: root}
	if !look {
		return nil
	}
	a.source, err = v.openWorktree(v.ctx, a.fork.Dir)
	if err != nil {
		return err
	}
	a.seq = unsavedTip
	a.tip, err = engine.In(v.ctx, a.source.View, func(tx *engine.Tx) (*stage.Snapshot, error) { return tx.Look(v.ctx, nil) })
	return err
}

func (a *arrival) close() {
	if a.origin != nil {
		_ = a.origin.Root.Close()
	}
	if a.source != nil {
		_ = a.source.Close()
	}
}

// forkOf returns the fork that has a checkpoint or a step, and the checkpoint meant.
func (o *op) forkOf(id string) (f *knownFork, checkpoint string, err error) {
	holder, err := o.holderOf(id)
	if err != nil {
		return nil, "", err
	}
	d, err := holder.findStep(id)
	switch {
	case errors.Is(err, errs.NotFound):
		_, err = history.FindCheckpoint(holder.tx.Log.View, id)
	case err == nil && d.After == "":
		err = errs.New(errs.Precondition, "step %s has no checkpoint after it", d.ID).WithHint("apply the fork's folder, which saves it first")
	case err == nil:
		id = d.After
	}
	if err != nil {
		return nil, "", err
	}
	forks, err := o.forks()
	i := slices.IndexFunc(forks, func(f *knownFork) bool { return f.id() == holder.tx.Log.ID })
	if i < 0 {
		return nil, "", cmp.Or[error](err, errs.New(errs.Invalid, "%s is not of another fork", history.Short(id)).
			WithHint("`sprawlctl forks` lists them; `sprawlctl rewind` returns to a checkpoint of this workspace"))
	}
	return forks[i], id, nil
}

// incoming returns the goals that bring a fork's tip here: for each path, its change
// since its base, or else since the fork began. What is older than its base brings nothing.
func (o *op) incoming(f *knownFork, bases map[Address]base, tip *stage.Snapshot, seq uint64) (goals []plan.Goal, err error) {
	start, err := o.startOf(f)
	if err != nil {
		return nil, err
	}
	distinct := map[base]bool{{}: true}
	for _, b := range bases {
		distinct[b] = b.seq <= seq
	}
	for b, older := range distinct {
		if !older {
			continue
		}
		from := start
		if b.id != "" {
			from, err = f.history.tx.Load(b.id)
		}
		if errors.Is(err, errs.Precondition) {
			from, err = start, nil // it was pruned, and at worst the fork now conflicts with itself
		}
		if err != nil {
			return nil, err
		}
		since, err := plan.Incoming(from.Snapshot, tip)
		if err != nil {
			return nil, err
		}
		goals = append(goals, slices.DeleteFunc(since, func(g plan.Goal) bool {
			return bases[g.Path] != b || from == start && g.Want.Kind == stage.Absent && f.neverHad(g.Path, start)
		})...)
	}
	slices.SortFunc(goals, func(a, b plan.Goal) int { return cmp.Compare(a.Path, b.Path) })
	return goals, nil
}

// neverHad reports whether a path of the fork's source could not be given to it, and so
// is not one that it deleted.
func (f *knownFork) neverHad(path Address, start *engine.Saved) bool {
	return start.Summary.ID != f.Checkpoint && slices.ContainsFunc(f.Left, func(l history.Left) bool { return l.Path.Contains(path) })
}

// namedInFork returns the files that the checkpoint to apply has only by name.
func (v *travelOp) namedInFork() []Address {
	f, id, err := v.forkOf(v.Target)
	if err != nil {
		return nil
	}
	tip, err := f.history.tx.Load(id)
	if err != nil {
		return nil
	}
	return tip.Snapshot.Manifest.NamedPaths()
}

// noteArrival records the paths that an apply settles. Those that it keeps or leaves
// alone are still to come.
func (v *travelOp) noteArrival(d *stepRecord, p *plan.Plan) error {
	for paths := range slices.Chunk(p.Settled(), pathsPerRecord) {
		err := v.record(history.ForkApplied{Fork: v.arrival.fork.id(), Step: d.ID, Tip: d.Target, TipSeq: v.arrival.seq, Paths: paths})
		if err != nil {
			return err
		}
	}
	return nil
}

// pathsPerRecord bounds the length of a ledger line.
const pathsPerRecord = 500

// incomingTo returns the paths that a dead apply may have been writing.
func (o *op) incomingTo(d *stepRecord) (deltas []stage.Delta, err error) {
	for r, err := range history.Series[history.ForkApplied](o.tx.Log.View, history.AppliedKey(""), 0) {
		if err != nil {
			return nil, err
		}
		if r.Step == d.ID {
			for _, path := range r.Paths {
				deltas = append(deltas, stage.Delta{Path: path})
			}
		}
	}
	slices.SortFunc(deltas, stage.ByPath)
	return deltas, nil
}
