package timeline

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// LogOptions choose a page of history.
type LogOptions struct {
	// Limit is the most checkpoints, and the most steps. The default is 50.
	Limit int
	// Before is the Next of the page before, or 0 for the newest.
	Before uint64
	// All interleaves every run.
	All bool
	// Paths, if given, lists only the ended steps of any run, and the edits outside
	// any, that touched those files and folders. Limit is then the most of both together.
	Paths []Address
	// Text, if given, does likewise for those with it in a title, a command, a subagent or a path, and
	// adds the prompts with it in a title or name. Case is ignored. It reads history through.
	Text string
}

// A Log is a page of history, newest first. Seq orders its checkpoints, steps and
// edits among each other.
type Log struct {
	Run         string         `json:"run"`
	Cursor      string         `json:"cursor"`
	Checkpoints []repo.Summary `json:"checkpoints"`
	// Steps starts with those that are open.
	Steps []Step `json:"steps"`
	// Prompts are those that the steps followed, on this page or not.
	Prompts []repo.Summary `json:"prompts"`
	Edits   []Edits        `json:"edits"`
	// Undo and Redo are the steps that those would act on, if any.
	Undo string `json:"undo,omitempty"`
	Redo string `json:"redo,omitempty"`
	// Next is the Before of the next page, or 0 if this is the last.
	Next uint64 `json:"next,omitempty"`
}

// Log returns a page of the run's history. Its cost does not grow with the rest.
func (t *Timeline) Log(ctx context.Context, opts LogOptions) (*Log, error) {
	opts.Limit = min(cmp.Or(max(opts.Limit, 0), 50), math.MaxInt-1)
	return view(ctx, t, func(o *op) (*Log, error) {
		cursor, err := o.tx.Latest(history.CursorKey(o.who.Run))
		if err != nil {
			return nil, err
		}
		log := &Log{Run: o.who.Run, Cursor: cursor.ID, Checkpoints: []repo.Summary{}, Steps: []Step{}, Prompts: []repo.Summary{}, Edits: []Edits{}}
		log.Undo, log.Redo, err = o.subjects()
		if err != nil {
			return nil, err
		}
		scope, err := stage.Scope(opts.Paths).Spelled(o.tx.Root)
		if err != nil {
			return nil, err
		}
		p := &page{op: o, Log: log, scope: scope, text: strings.ToLower(opts.Text)}
		p.indexed, err = history.IndexedFrom(o.tx.Log.View)
		if err == nil {
			p.names, err = history.Names(o.tx.Log.View)
		}
		if err != nil {
			return nil, err
		}
		p.search = len(opts.Paths) > 0 || p.text != ""
		if p.search {
			err = p.fillBySearch(opts)
		} else {
			err = p.fill(opts)
		}
		if err != nil {
			return nil, err
		}
		p.addNames()
		return log, o.renumber(log.Steps)
	})
}

// A page is a log that is being filled.
type page struct {
	*op
	*Log
	search  bool // it has only what the scope and the text select
	scope   stage.Scope
	text    string // in lower case
	names   map[string][]string
	indexed uint64 // see [history.IndexedKey]
	// spanning are the steps that were open at readTo; see [page.openAt].
	spanning []*stepRecord
	readTo   uint64
	// lastPrompt is the one before the place lastInTurn.
	lastPrompt repo.Summary
	lastInTurn uint64
}

func (p *page) fill(opts LogOptions) (err error) {
	runs := []string{p.Run}
	if opts.All {
		runs, err = p.runNames()
		if err != nil {
			return err
		}
	}
	checkpoints, steps, next, err := p.stretch(runs, opts)
	if err != nil {
		return err
	}
	p.Next = next
	if opts.Before == 0 {
		open, err := p.openSteps()
		if err != nil {
			return err
		}
		open = slices.DeleteFunc(open, func(d *stepRecord) bool { return !slices.Contains(runs, d.Run) })
		slices.SortFunc(open, func(a, b *stepRecord) int { return cmp.Compare(b.Begun, a.Begun) })
		steps = append(open, steps...)
	}
	for _, d := range steps {
		if err := p.addStep(d); err != nil {
			return err
		}
	}
	for _, c := range checkpoints {
		summary, err := p.tx.Graded(c)
		if err := cmp.Or(err, p.addEdits(c)); err != nil {
			return err
		}
		p.Checkpoints = append(p.Checkpoints, summary)
	}
	return nil
}

// stretch returns the runs' checkpoints and ended steps for a page, and its Next.
func (o *op) stretch(runs []string, opts LogOptions) (checkpoints []*history.Checkpoint, steps []*stepRecord, next uint64, err error) {
	checkpoints, checkpointsErr := newest(o, runs, history.CheckpointsKey, func(c *history.Checkpoint) uint64 { return c.Seq }, opts)
	steps, stepsErr := newest(o, runs, history.StepsKey, func(d *stepRecord) uint64 { return d.Seq }, opts)
	// It ends where the fuller list does, so that none is passed over.
	if len(checkpoints) > opts.Limit {
		next = checkpoints[opts.Limit-1].Seq
	}
	if len(steps) > opts.Limit {
		next = max(next, steps[opts.Limit-1].Seq)
	}
	checkpoints = slices.DeleteFunc(checkpoints, func(c *history.Checkpoint) bool { return c.Seq < next })
	steps = slices.DeleteFunc(steps, func(d *stepRecord) bool { return d.Seq < next })
	return checkpoints, steps, next, cmp.Or(checkpointsErr, stepsErr)
}

func (o *op) runNames() ([]string, error) {
	names, err := o.tx.Log.Keys(history.CursorKey(""))
	for i, key := range names {
		names[i] = strings.TrimPrefix(key, history.CursorKey(""))
	}
	return names, err
}

// newest merges a series of each run, up to one record more than the page can hold.
func newest[T any](o *op, runs []string, series func(run string) string, seq func(*T) uint64, opts LogOptions) (list []*T, err error) {
	for _, run := range runs {
		for record, err := range history.Series[T](o.tx.Log.View, series(run), opts.Before) {
			if err != nil {
				return nil, err
			}
			at, _ := slices.BinarySearchFunc(list, record, func(a, b *T) int { return cmp.Compare(seq(b), seq(a)) })
			if at > opts.Limit {
				break
			}
			list = slices.Insert(list, at, record)
			list = list[:min(len(list), opts.Limit+1)]
		}
	}
	return list, nil
}

// addStep adds a step with its files and its prompt, unless a search passes it over.
func (p *page) addStep(d *stepRecord) (err error) {
	step := d.Step
	step.Touched, err = p.touchedBy(d)
	if p.titled(d.Title, strings.Join(d.Command, " "), d.Subagent) {
		step.Touched = d.Touched
	} else if p.search && step.Touched.Count == 0 {
		return err
	}
	if err != nil {
		return err
	}
	// A travel is a person's doing.
	if d.Request == "" {
		step.Prompt, err = p.promptOf(d)
		if err != nil {
			return err
		}
	}
	p.Steps = append(p.Steps, step)
	return nil
}

func (p *page) promptOf(d *stepRecord) (string, error) {
	// These come newest first, so most share the prompt of the step before.
	if last := p.lastPrompt; last.Run == d.Run && last.Seq < d.InTurn() && d.InTurn() <= p.lastInTurn {
		return last.ID, nil
	}
	prompt, err := p.promptBefore(d.Run, d.InTurn())
	p.lastPrompt, p.lastInTurn = prompt, d.InTurn()
	if prompt.ID != "" && !slices.ContainsFunc(p.Prompts, func(known repo.Summary) bool { return known.ID == prompt.ID }) {
		p.Prompts = append(p.Prompts, prompt)
	}
	return prompt.ID, err
}

func (p *page) addNames() {
	for _, list := range [...][]repo.Summary{p.Checkpoints, p.Prompts} {
		for i := range list {
			list[i].Names = p.names[list[i].ID]
		}
	}
}

func take[T any](seq iter.Seq2[T, error], n int) ([]T, error) {
	list := []T{}
	for v, err := range seq {
		if err != nil {
			return nil, err
		}
		list = append(list, v)
		if len(list) == n {
			break
		}
	}
	return list, nil
}

// A Run is one line of work in the workspace.
type Run struct {
	Name   string    `json:"name"`
	Cursor string    `json:"cursor"`
	Actor  string    `json:"actor"`
	Active time.Time `json:"active"`          // when its cursor last moved
	Title  string    `json:"title,omitempty"` // that of its first prompt
	seq    uint64
}

// Runs lists the workspace's runs, the last active first.
func (t *Timeline) Runs(ctx context.Context) ([]Run, error) {
	return view(ctx, t, func(o *op) ([]Run, error) {
		runs := []Run{}
		for c, err := range history.Series[history.Checkpoint](o.tx.Log.View, history.CursorKey(""), 0) {
			if err != nil {
				return nil, err
			}
			title, err := history.FirstPrompt(o.tx.Log.View, c.Run)
			if err != nil {
				return nil, err
			}
			runs = append(runs, Run{c.Run, c.ID, c.Actor, c.Time, title, c.Seq})
		}
		slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(b.seq, a.seq) })
		return runs, nil
	})
}

// FindRun returns the folder of a worktree that has the run, or "". This workspace
// comes first, and one whose ledger cannot be read is passed over.
func (t *Timeline) FindRun(ctx context.Context, run string) (string, error) {
	return view(ctx, t, func(o *op) (string, error) {
		if _, found, err := o.tx.Log.Get(history.CursorKey(run)); found || err != nil {
			return t.Root(), err
		}
		trees, err := o.worktrees()
		for _, tree := range trees {
			if log, err := o.tx.Store.Log(ctx, tree.StateID); err == nil {
				if _, found, _ := log.Get(history.CursorKey(run)); found {
					return tree.Root, nil
				}
			}
		}
		return "", err
	})
}

func (o *op) worktrees() ([]owner.Worktree, error) {
	checkout, plain := o.tx.Owner.Repository()
	if plain != nil {
		return []owner.Worktree{{Root: o.tx.Owner.Root()}}, nil
	}
	return checkout.Worktrees()
}

// ShowStep returns the step, of any run, whose id is or alone starts with id.
func (t *Timeline) ShowStep(ctx context.Context, id string) (*StepResult, error) {
	return view(ctx, t, func(o *op) (*StepResult, error) {
		o, err := o.holderOf(id)
		if err != nil {
			return nil, err
		}
		d, err := o.findStep(id)
		if err != nil {
			return nil, err
		}
		return o.resultOf(d)
	})
}
