package upkeep

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/internal/workspace"
)

// A Selection says which checkpoints to prune: those that meet every condition
// that is set.
type Selection struct {
	Before time.Time
	Keep   int // the newest that many stay
	Run    string
	// Damaged are those that cannot be restored. They go although a cursor or an
	// open step names them.
	Damaged map[string]bool
	Among   map[string]bool
}

// Dropped mirrors timeline.Pruned.
type Dropped struct {
	ID, Run, Title string
	Time           time.Time
}

// A Pruning is a plan to drop checkpoints: the workspace's own, and those of
// worktrees that have been removed, which nobody else could. It must be closed.
type Pruning struct {
	Dropped  []Dropped // newest first in each workspace
	Kept     int
	Spared   int  // of those kept, how many were selected
	RunFound bool // the selection's run has a checkpoint
	// Contested are the workspace's steps that lose a checkpoint while a step
	// that overlapped them can still be undone.
	Contested []string

	books shelf
	cuts  []*cut
}

// A cut is the part of a pruning that falls in one book.
type cut struct {
	*book
	doomed   map[*checkpoint]bool
	unlisted []string // the keys of steps that leave the log
}

// A step is what upkeep needs of a step's record.
type step struct {
	ID                    string `json:"step"`
	Run                   string
	Before, After, Target string
	Widened, Overlaps     []string
	Begun, Seq            uint64
}

func readStep(r ledger.Record) (s step, err error) {
	err = r.Decode(&s)
	return s, err
}

func (s step) checkpoints() []string {
	return slices.DeleteFunc(append([]string{s.Before, s.After}, s.Widened...), func(id string) bool { return id == "" })
}

// PlanPruning writes nothing.
func PlanPruning(ctx context.Context, s *workspace.Session, sel Selection) (_ *Pruning, err error) {
	trees, err := s.Git.Worktrees()
	if err != nil {
		return nil, err
	}
	p := &Pruning{}
	if p.books, err = openShelf(ctx, s); err != nil {
		return nil, err
	}
	for i, b := range p.books {
		if i > 0 && slices.ContainsFunc(trees, func(w gitdir.Worktree) bool { return w.State.Root() == b.Git.State.Root() }) {
			continue
		}
		if err := p.plan(b, sel); err != nil {
			p.Close()
			return nil, err
		}
	}
	return p, nil
}

// Close releases the ledgers of other worktrees.
func (p *Pruning) Close() { p.books.close() }

func (p *Pruning) plan(b *book, sel Selection) error {
	inUse, since, err := b.inUse()
	if err != nil {
		return err
	}
	k, newer := &cut{book: b, doomed: map[*checkpoint]bool{}}, 0
	for _, c := range slices.Backward(b.checkpoints) {
		if sel.Run != "" && c.record.Run != sel.Run {
			continue
		}
		p.RunFound = true
		switch newer++; {
		case newer <= sel.Keep, !sel.Before.IsZero() && !c.time.Before(sel.Before):
		case sel.Damaged != nil && !sel.Damaged[c.ID], sel.Among != nil && !sel.Among[c.ID]:
		case inUse[c] && sel.Damaged == nil:
			p.Spared++
		default:
			k.doomed[c], p.Dropped = true, append(p.Dropped, Dropped{c.ID, c.record.Run, c.Title, c.time})
		}
	}
	p.Kept += len(b.checkpoints) - len(k.doomed)
	p.cuts = append(p.cuts, k)
	contested, err := k.planSteps(since)
	if b == p.books[0] {
		p.Contested = contested
	}
	return err
}

// inUse returns the checkpoints of cursors, of open steps and of a fork under
// way, and where in the ledger the oldest open step began.
func (b *book) inUse() (used map[*checkpoint]bool, since uint64, err error) {
	var fork struct{ Source string }
	if _, err := b.Lookup(record.Fork, &fork); err != nil {
		return nil, 0, err
	}
	ids, since := []string{fork.Source}, uint64(math.MaxUint64)
	for item, err := range b.Ledger.Range(record.Cursor(""), "") {
		var cursor struct{ ID string }
		if err == nil {
			err = item.Record.Decode(&cursor)
		}
		if err != nil {
			return nil, 0, err
		}
		ids = append(ids, cursor.ID)
	}
	for open, err := range record.Series(b.Ledger, record.Open(""), 0, readStep) {
		// A travel that was cut short needs its target to be resumed.
		var subject step
		if err == nil && open.Target != "" {
			_, err = b.Lookup(record.Step(open.Target), &subject)
		}
		if err != nil {
			return nil, 0, err
		}
		ids, since = slices.Concat(ids, open.checkpoints(), subject.checkpoints(), []string{open.Target}), min(since, open.Begun)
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
			oldest[c.record.Run] = c.seq
		}
	}
	var losing []step
	overlapped := map[string]bool{}
	for item, err := range k.Ledger.Range(strings.TrimSuffix(record.Steps(""), "/"), "") {
		if err != nil {
			return nil, err
		}
		s, err := readStep(item.Record)
		if err != nil {
			return nil, err
		}
		if first, has := oldest[s.Run]; !has || s.Seq < first {
			k.unlisted = append(k.unlisted, item.Key)
		}
		switch {
		case slices.ContainsFunc(s.checkpoints(), func(id string) bool { return k.byName[id] == nil }):
		case slices.ContainsFunc(s.checkpoints(), func(id string) bool { return k.doomed[k.byName[id]] }):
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
		if _, err := k.Add(ledger.Entry{
			Run: c.record.Run, Who: who, Kind: record.KindPruned, Data: map[string]any{"id": c.ID, "count": count},
			Keys: append(c.keys(), record.Count), Drops: []string{c.listing()},
		}); err != nil {
			return err
		}
	}
	for keys := range slices.Chunk(k.unlisted, perRecord) {
		if _, err := k.Add(ledger.Entry{Run: run, Who: who, Kind: record.KindStepsPruned, Drops: keys}); err != nil {
			return err
		}
	}
	return nil
}

// perRecord bounds the length of a ledger line that holds a list.
const perRecord = 500
