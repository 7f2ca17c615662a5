package timeline

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/stage"
)

// A Brief counts changed files, and names the first few.
type Brief = history.Brief

// Edits are changes made outside any step, between two checkpoints. They are no run's
// and no prompt's.
type Edits struct {
	Before  string    `json:"before"`
	After   string    `json:"after"`
	Time    time.Time `json:"time"` // when they were found
	Seq     uint64    `json:"seq"`
	Touched Brief     `json:"touched"`
}

// touches lists the files of an effect, saved or not, in byte order.
func (e effect) touches() []Change {
	changes := engine.ChangesOf(e.deltas)
	for _, d := range e.deltas {
		if d.FileChanged() || !counts(d) || d.From.Kind != stage.LeftOut && d.To.Kind != stage.LeftOut {
			continue
		}
		changes = append(changes, Change{Path: d.Path, Kind: unsavedKind(d)})
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	return changes
}

func unsavedKind(d stage.Delta) ChangeKind {
	if d.Kind() == ModeChanged {
		return Modified // neither side's content is known
	}
	return d.Kind()
}

// noteTouched puts an ending step's first files in its record, and returns its keys by path.
func (o *op) noteTouched(d *stepRecord, e effect) []string {
	changes := e.touches()
	// What it shares with other steps is not settled until those have ended.
	if len(d.Overlaps) == 0 {
		d.Touched = o.tx.Brief(changes)
	}
	return history.PathKeys(slices.AppendSeq(engine.PathsOf(changes), maps.Keys(e.split)))
}

// fillBySearch reads the records that the index names, and then all from before it.
// The index knows no text.
func (p *page) fillBySearch(opts LogOptions) (err error) {
	var keys []string
	unindexed := p.tx.Log.Len()
	if p.text == "" {
		unindexed = p.indexed
		keys, err = history.KeysAt(p.tx.Log.View, p.scope, opts.Before)
	}
	if err != nil {
		return err
	}
	for _, key := range keys {
		c, d, err := history.Touch(p.tx.Log.View, key)
		if err == nil {
			err = p.addTouch(c, d, opts.Limit)
		}
		if err != nil || p.Next != 0 {
			return err
		}
	}
	runs, err := p.runNames()
	older := LogOptions{Limit: 500, Before: min(cmp.Or(opts.Before, unindexed), unindexed)}
	for older.Before != 0 && p.Next == 0 && err == nil {
		older.Before, err = p.readThrough(runs, older, opts.Limit)
	}
	return err
}

// readThrough looks at one stretch of history, and returns the Before of the next, or 0.
func (p *page) readThrough(runs []string, stretch LogOptions, limit int) (uint64, error) {
	checkpoints, steps, next, err := p.stretch(runs, stretch)
	for len(checkpoints)+len(steps) > 0 && p.Next == 0 && err == nil {
		if len(steps) == 0 || len(checkpoints) > 0 && checkpoints[0].Seq > steps[0].Seq {
			err, checkpoints = p.addTouch(checkpoints[0], nil, limit), checkpoints[1:]
		} else {
			err, steps = p.addTouch(nil, steps[0], limit), steps[1:]
		}
	}
	return next, err
}

// mentions reports whether any of the words has the page's text in it.
func (p *page) mentions(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(word), p.text) })
}

// titled reports whether such words select an entry, whatever its files are.
func (p *page) titled(words ...string) bool {
	return p.text != "" && len(p.scope) == 0 && p.mentions(words...)
}

// addTouch adds a checkpoint and its edits or else a step, if the search selects them and they
// have not been pruned. One too many ends the page instead.
func (p *page) addTouch(c *history.Checkpoint, d *stepRecord, limit int) error {
	was := *p.Log
	var seq uint64
	var listing string
	if c != nil {
		seq, listing = c.Seq, c.Listing()
	} else {
		seq, listing = d.Seq, ledger.SeriesKey(history.StepsKey(d.Run), d.Seq)
	}
	_, listed, err := p.tx.Log.Get(listing)
	switch {
	case !listed:
	case c != nil:
		if !c.Auto && p.titled(c.Title) || p.titled(p.names[c.ID]...) {
			p.Checkpoints = append(p.Checkpoints, engine.SummaryOf(c))
		}
		err = p.addEdits(c)
	default:
		err = p.addStep(d)
	}
	// A prompt and the edits that it found have one place, so no page ends between them.
	if had := was.size(); had > 0 && p.Log.size() > max(had, limit) {
		was.Next = seq + 1
		*p.Log = was
	}
	return cmp.Or(err, p.ctx.Err())
}

func (l *Log) size() int { return len(l.Steps) + len(l.Edits) + len(l.Checkpoints) }

// narrowed returns those of a record's changes that the page selects. Where the
// record does not tell, all lists them, by comparing the checkpoints from and to.
func (p *page) narrowed(kept Brief, from, to string, all func() ([]Change, error)) (Brief, error) {
	changes := slices.Clone(kept.First)
	if kept.Count > 0 && len(p.scope) == 0 && p.text == "" {
		return kept, nil
	}
	if kept.Count == 0 || kept.Count > len(kept.First) {
		if p.surelySame(from, to) {
			return Brief{}, nil
		}
		found, err := all()
		// What is pruned or damaged must not hide the rest of the log.
		if err == nil {
			changes = found
		} else if !errors.Is(err, errs.Precondition) && !errors.Is(err, errs.NotFound) && !errors.Is(err, errs.Corrupt) {
			return Brief{}, err
		}
	}
	return p.tx.Brief(slices.DeleteFunc(changes, func(c Change) bool {
		return !c.In(p.scope) || !p.mentions(string(c.Path), string(c.From))
	})), nil
}

// surelySame spares the whole comparison where the scope is files that did not change.
func (p *page) surelySame(from, to string) bool {
	if len(p.scope) == 0 || from == "" {
		return false
	}
	before, beforeErr := p.tx.Load(from)
	after, afterErr := p.tx.Load(to)
	return beforeErr == nil && afterErr == nil && !slices.ContainsFunc(p.scope, func(path Address) bool {
		a, aErr := before.Snapshot.Node(path)
		b, bErr := after.Snapshot.Node(path)
		return aErr != nil || bErr != nil || a != b || a.Kind == stage.Folder || a.IsFolder
	})
}

func (p *page) touchedBy(d *stepRecord) (Brief, error) {
	from := d.Before
	if len(d.Widened) > 0 {
		from = "" // it has more than one
	}
	if d.Changed == 0 && len(d.Overlaps) == 0 || d.After == "" || from != "" && !p.mayMeet(d.Scope) {
		return Brief{}, nil
	}
	return p.narrowed(d.Touched, from, d.After, func() ([]Change, error) {
		e, err := p.effectOf(d, nil)
		return e.touches(), err
	})
}

// mayMeet reports whether a scope has any path in common with the page's.
func (p *page) mayMeet(scope stage.Scope) bool {
	return len(p.scope) == 0 || slices.ContainsFunc(p.scope, scope.Touches)
}

// addEdits adds what a checkpoint found changed outside any step, if anything.
func (p *page) addEdits(c *history.Checkpoint) error {
	if c.Outside == nil && c.Seq >= p.indexed || c.Previous == "" || c.Changed == 0 || !p.mayMeet(c.Scope) {
		return nil
	}
	open, err := p.openAt(c)
	if err != nil || slices.ContainsFunc(open, func(d *stepRecord) bool { return len(d.Scope) == 0 }) {
		return err
	}
	touched, err := p.narrowed(cmp.Or(c.Outside, &history.Outside{}).Brief, c.Previous, c.ID, func() ([]Change, error) {
		before, beforeErr := p.tx.Load(c.Previous)
		after, afterErr := p.tx.Load(c.ID)
		if err := cmp.Or(beforeErr, afterErr); err != nil {
			return nil, err
		}
		deltas, err := stage.Diff(before.Snapshot, after.Snapshot)
		return engine.EditsOutside(open, deltas), err
	})
	if touched.Count > 0 {
		p.Edits = append(p.Edits, Edits{Before: p.current(c.Previous), After: p.current(c.ID), Time: c.Time, Seq: c.Seq, Touched: touched})
	}
	return err
}

// openAt returns the steps that were open when a checkpoint was made. For one from
// before the index, that takes all steps since, so they are asked for newest first.
func (p *page) openAt(c *history.Checkpoint) (open []*stepRecord, err error) {
	if c.Outside != nil {
		for _, id := range c.Outside.Beside {
			d, err := p.findStep(id)
			if err != nil {
				return nil, err
			}
			open = append(open, d)
		}
		return open, nil
	}
	if p.readTo == 0 {
		p.spanning, err = p.openSteps()
		if err != nil {
			return nil, err
		}
	}
	for d, err := range p.steps(history.EndedKey, p.readTo) {
		if err != nil {
			return nil, err
		}
		if d.Seq < c.Seq {
			break
		}
		p.spanning = append(p.spanning, d)
	}
	p.readTo, p.spanning = c.Seq, slices.DeleteFunc(p.spanning, func(d *stepRecord) bool { return d.Begun > c.Seq })
	return p.spanning, nil
}
