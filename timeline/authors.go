package timeline

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
)

// lastActive returns the run that [LastActive] stands for.
func (o *op) lastActive() (string, error) {
	last, err := o.lookup(history.ChangedKey)
	if err != nil {
		return "", err
	}
	open, err := o.openSteps()
	for _, d := range open {
		// It may have changed something, and gives way to a travel that would know.
		if (yields(d) || d.Request != "") && (last == nil || d.Seq > last.Seq) {
			last = d
		}
	}
	if last != nil || err != nil {
		return cmp.Or(last, &stepRecord{}).Run, err
	}
	latest, err := o.tx.Latest(history.LatestKey)
	return latest.Run, err
}

// lastAsked returns the checkpoint that a rewind with no target goes to.
func (v *travelOp) lastAsked() (repo.Summary, error) {
	asked, err := v.tx.Latest(history.AskedKey(v.who.Run))
	if err != nil || !v.anyRun {
		return asked, err
	}
	// A person's own checkpoint is in no agent's run.
	persons, err := v.tx.Latest(history.AskedKey(repo.DefaultRun))
	if persons.Seq > asked.Seq {
		asked = persons
	}
	return asked, err
}

// A trail is who has changed a path since some point, as the steps tell.
type trail struct {
	at     stage.Node    // what stood there before the steps seen so far
	steps  []*stepRecord // newest first
	byHand bool          // it also changed outside any step
}

// follow traces paths back from live through the steps of every run that ended after
// a place in the ledger.
func (v *travelOp) follow(paths []Address, live *stage.Snapshot, since uint64) (map[Address]*trail, error) {
	trails := map[Address]*trail{}
	for _, path := range paths {
		now, err := live.Node(path)
		if err != nil {
			return nil, err
		}
		trails[path] = &trail{at: now}
	}
	visit := func(d *stepRecord) error {
		e, err := v.effectOf(d, live)
		for _, delta := range e.pieces() {
			if t := trails[delta.Path]; t != nil {
				t.byHand = t.byHand || !live.Same(t.at, delta.To) && len(d.Overlaps) == 0
				t.at, t.steps = delta.From, append(t.steps, d)
			}
		}
		if errors.Is(err, ErrPruned) {
			return nil
		}
		return err
	}
	open, err := v.openSteps()
	for i := 0; i < len(open) && err == nil; i++ {
		if open[i].Request == "" {
			err = cmp.Or(v.noteOverlaps(open[i]), visit(open[i]))
		}
	}
	if err != nil {
		return nil, err
	}
	for d, err := range v.steps(history.EndedKey, 0) {
		if err == nil && d.Seq <= since {
			break
		}
		if err == nil && d.Changed > 0 && d.After != "" {
			err = visit(d)
		}
		if err != nil {
			return nil, err
		}
	}
	return trails, nil
}

// markAuthors says of each change of a rewind whose work, beside the run's own, it
// takes back.
func (v *travelOp) markAuthors(changes []restore.Change, target *engine.Saved, live *stage.Snapshot) error {
	var paths []Address
	for _, c := range changes {
		paths = append(paths, c.Path, cmp.Or(c.From, c.Path))
	}
	if len(paths) == 0 {
		return nil
	}
	// The step that made the target ended after it.
	since := target.Summary.Seq
	if d, err := v.stepEndingAt(target); err != nil {
		return err
	} else if d != nil {
		since = d.Seq
	}
	trails, err := v.follow(paths, live, since)
	if err != nil {
		return err
	}
	for i := range changes {
		c := &changes[i]
		for _, path := range [...]Address{c.Path, cmp.Or(c.From, c.Path)} {
			t := trails[path]
			then, err := target.Snapshot.Node(path)
			if err != nil {
				return err
			}
			vouched := target.Summary.Scope.Contains(path) && then.Kind != stage.LeftOut
			c.ByHand = c.ByHand || t.byHand || len(t.steps) == 0 || vouched && !live.Same(t.at, then)
			for _, d := range t.steps {
				if d.Run != v.who.Run && c.ByRun == "" {
					c.ByRun = d.Run
				}
			}
		}
	}
	return nil
}

// cutOwnFirst returns n of the changes, in byte order. It drops the run's own first, so
// that no long list hides whose work a rewind takes back.
func cutOwnFirst(changes []restore.Change, n int) []restore.Change {
	byOthers := map[bool][]restore.Change{}
	for _, c := range changes {
		others := c.ByHand || c.ByRun != ""
		byOthers[others] = append(byOthers[others], c)
	}
	listed := append([]restore.Change{}, slices.Concat(byOthers[true], byOthers[false])[:n]...)
	slices.SortStableFunc(listed, func(a, b restore.Change) int { return cmp.Compare(a.Path, b.Path) })
	return listed
}

// stepEndingAt returns the step whose second checkpoint is target, or nil.
func (o *op) stepEndingAt(target *engine.Saved) (*stepRecord, error) {
	for d, err := range o.steps(history.EndedKey, target.Summary.Seq+2) {
		if err != nil || d.After != target.Summary.ID {
			return nil, err
		}
		return d, nil
	}
	return nil, nil
}

// blame names, in each conflict over a changed path, the step or the edit in the way.
func (v *travelOp) blame(conflicts []restore.Conflict, live *stage.Snapshot) error {
	var paths []Address
	for _, c := range conflicts {
		if c.Kind == restore.ExternalChange && c.Path != "" {
			paths = append(paths, c.Path)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	since, own := v.cursor.Seq, map[string]bool{}
	if v.since != nil {
		since, own[v.since.ID] = v.since.Seq, true
	}
	for _, id := range v.result.Steps {
		own[id] = true
	}
	trails, err := v.follow(paths, live, since)
	for i, c := range conflicts {
		t := trails[c.Path]
		if t == nil || c.Kind != restore.ExternalChange || c.Step != "" {
			continue
		}
		conflicts[i].Detail = c.Detail + ", by an edit outside any step"
		for _, d := range t.steps {
			// An undo and its subject cancel out.
			if d.Kind == Undo && d.Outcome == Completed && d.Selection == nil {
				own[d.ID], own[d.Target] = true, true
			}
			if !own[d.ID] {
				conflicts[i].Step, conflicts[i].Detail = d.ID, c.Detail+", by step "+d.ID+" of run "+d.Run
				break
			}
		}
	}
	return err
}
