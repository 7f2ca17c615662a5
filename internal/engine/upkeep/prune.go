package upkeep

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
)

// A Selection says which checkpoints to prune: those that meet every condition
// that is set.
type Selection struct {
	Before time.Time
	Now    time.Time // goes with Before
	Keep   int       // the newest that many stay
	Run    string
	// Damaged are those that cannot be restored. They go although a cursor or an
	// open step names them.
	Damaged map[string]bool
	Among   map[string]bool
	// Named selects those that have a name too.
	Named bool
}

// Pruned is a checkpoint that a pruning drops.
type Pruned struct {
	ID    string    `json:"id"`
	Run   string    `json:"run"`
	Title string    `json:"title"`
	Time  time.Time `json:"time"`
}

// A Pruning is a plan to drop checkpoints: the workspace's own, and those of
// worktrees that have been removed, which nobody else could.
type Pruning struct {
	Dropped  []Pruned // newest first in each workspace
	Kept     int
	Spared   int  // of those kept, how many were selected
	Named    int  // how many more were selected, and kept for their names
	RunFound bool // the selection's run has a checkpoint
	// Contested are the workspace's steps that lose a checkpoint while a step
	// that overlapped them can still be undone.
	Contested []string

	all  catalogs
	cuts []*cut
}

// A cut is the part of a pruning that falls in one catalog.
type cut struct {
	*catalog
	doomed   map[*checkpoint]bool
	unlisted []string // the keys of steps that leave the log
}

// PlanPruning writes nothing. present are the worktrees that still exist.
func PlanPruning(ctx context.Context, tx *store.Tx, own *store.Log, present []owner.Worktree, sel Selection) (_ *Pruning, err error) {
	p := &Pruning{}
	if p.all, err = readCatalogs(ctx, tx, own); err != nil {
		return nil, err
	}
	for i, b := range p.all {
		if i > 0 && slices.ContainsFunc(present, func(w owner.Worktree) bool { return w.StateID == b.ID }) {
			continue
		}
		if err := p.plan(b, sel); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Pruning) plan(b *catalog, sel Selection) error {
	inUse, since, err := b.inUse()
	if err != nil {
		return err
	}
	names, err := history.Names(b.View)
	if err != nil {
		return err
	}
	k, newer := &cut{catalog: b, doomed: map[*checkpoint]bool{}}, 0
	// None is older than one that was made before it, whatever a clock that was behind said.
	young := slices.IndexFunc(b.checkpoints, func(c *checkpoint) bool { return !c.Time.Before(sel.Before) && !c.Time.After(sel.Now) })
	for i, c := range slices.Backward(b.checkpoints) {
		if sel.Run != "" && c.Run != sel.Run {
			continue
		}
		p.RunFound = true
		newer++
		switch {
		case newer <= sel.Keep, !sel.Before.IsZero() && (!c.Time.Before(sel.Before) || young >= 0 && i > young):
		case sel.Damaged != nil && !sel.Damaged[c.ID], sel.Among != nil && !sel.Among[c.ID]:
		case inUse[c] && sel.Damaged == nil:
			p.Spared++
		case names[c.ID] != nil && !sel.Named && sel.Damaged == nil:
			p.Named++
		default:
			k.doomed[c], p.Dropped = true, append(p.Dropped, Pruned{c.ID, c.Run, c.Title, c.Time})
		}
	}
	p.Kept += len(b.checkpoints) - len(k.doomed)
	p.cuts = append(p.cuts, k)
	contested, err := k.planSteps(since)
	if b == p.all[0] {
		p.Contested = contested
	}
	return err
}

// inUse returns the checkpoints of cursors, of open steps and of a fork under
// way, and where in the ledger the oldest open step began.
func (b *catalog) inUse() (used map[*checkpoint]bool, since uint64, err error) {
	fork, err := history.Get[history.ForkBegun](b.View, history.ForkKey)
	if err != nil {
		return nil, 0, err
	}
	var ids []string
	if fork != nil {
		ids = append(ids, fork.Source)
	}
	// An apply merges against the checkpoint with which a fork began.
	origin, err := history.ForkOf(b.View)
	if err != nil {
		return nil, 0, err
	}
	if origin != nil {
		ids = append(ids, origin.Checkpoint)
	}
	for cursor, err := range history.Series[history.Checkpoint](b.View, history.CursorKey(""), 0) {
		if err != nil {
			return nil, 0, err
		}
		ids = append(ids, cursor.ID)
	}
	since = math.MaxUint64
	for open, err := range history.Series[history.StepState](b.View, history.OpenKey, 0) {
		// A travel that was cut short needs its target to be resumed.
		var subject *history.StepState
		if err == nil {
			subject, err = history.Get[history.StepState](b.View, history.StepKey(open.Target))
		}
		if err != nil {
			return nil, 0, err
		}
		ids, since = slices.Concat(ids, open.Checkpoints(), cmp.Or(subject, open).Checkpoints(), []string{open.Target}), min(since, open.Begun)
	}
	used = map[*checkpoint]bool{}
	for _, id := range ids {
		used[b.byName[id]] = true
	}
	return used, since, nil
}

// planSteps unlists only the steps before their run's oldest checkpoint. A rewind
// to a scoped checkpoint goes through all later steps, and must not miss one.
func (k *cut) planSteps(openSince uint64) (contested []string, err error) {
	oldest := map[string]uint64{}
	for _, c := range slices.Backward(k.checkpoints) {
		if !k.doomed[c] {
			oldest[c.Run] = c.Seq
		}
	}
	var losing []*history.StepState
	overlapped := map[string]bool{}
	for item, err := range k.Range(strings.TrimSuffix(history.StepsKey(""), "/"), "") {
		if err != nil {
			return nil, err
		}
		s, err := history.Decode[history.StepState](item.Record)
		if err != nil {
			return nil, err
		}
		if first, has := oldest[s.Run]; !has || s.Seq < first {
			k.unlisted = append(k.unlisted, item.Key)
		}
		switch {
		case slices.ContainsFunc(s.Checkpoints(), func(id string) bool { return k.byName[id] == nil }):
		case slices.ContainsFunc(s.Checkpoints(), func(id string) bool { return k.doomed[k.byName[id]] }):
			losing = append(losing, s)
		default:
			for _, id := range s.Overlaps {
				overlapped[id] = true
			}
		}
	}
	for _, s := range losing {
		if overlapped[s.ID] || s.Seq > openSince {
			contested = append(contested, s.ID)
		}
	}
	return contested, nil
}

// Record strikes the checkpoints from their ledgers, oldest first, so that any
// part of it that a crash leaves is a pruning too. The caller's own ledger is
// left for it to sync.
func (p *Pruning) Record(run, who string) error {
	for i, k := range p.cuts {
		err := k.strike(run, who)
		if i > 0 && len(k.doomed) > 0 && err == nil {
			err = k.Sync()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *cut) strike(run, who string) error {
	count := len(k.checkpoints)
	for _, c := range k.checkpoints {
		if !k.doomed[c] {
			continue
		}
		count--
		if _, err := k.Add(c.Run, who, history.Pruned{ID: c.ID, Count: count, Listing: c.Listing()}, c.keys()...); err != nil {
			return err
		}
	}
	for keys := range slices.Chunk(k.unlisted, perRecord) {
		if _, err := k.Add(run, who, history.StepsPruned{Listings: keys}); err != nil {
			return err
		}
	}
	return nil
}

// perRecord bounds the length of a ledger line that holds a list.
const perRecord = 500
