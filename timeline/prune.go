package timeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/internal/upkeep"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// ErrPruned matches the failure to find, or travel to, a pruned checkpoint.
const ErrPruned = repo.ErrPruned

// PruneOptions select the checkpoints that meet every condition given. There
// must be at least one.
type PruneOptions struct {
	OlderThan time.Duration
	// Keep spares that many of the newest, of Run if that is set.
	Keep int
	Run  string
	// Damaged selects those that [Timeline.Verify] finds beyond restoring.
	Damaged bool

	// Preview writes nothing.
	Preview bool
	// Reviewed, if set, is a preview. Nothing that it did not cover is dropped.
	Reviewed *Pruning
	Key      string // see [CheckpointOptions]
}

// Pruned is a checkpoint that a pruning drops.
type Pruned struct {
	ID    string    `json:"id"`
	Run   string    `json:"run"`
	Title string    `json:"title"`
	Time  time.Time `json:"time"`
}

// A Pruning is a prune, previewed or done.
type Pruning struct {
	// Pruned is newest first, and no longer than the changes in a preview.
	Pruned []Pruned `json:"pruned"`
	Count  int      `json:"count"`
	Kept   int      `json:"kept"`
	// Spared is how many of those kept were selected, but are a cursor or belong
	// to an open step.
	Spared int   `json:"spared"`
	Space  Space `json:"space,omitzero"`

	ids map[string]bool
}

// Prune drops checkpoints for good, and frees what only they held. It covers
// this workspace and any worktree that has been removed. Every run keeps its
// cursor and every open step its checkpoints, unless they are damaged.
func (t *Timeline) Prune(ctx context.Context, opts PruneOptions) (*Pruning, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	key := t.operation(opts.Key, "prune", PruneOptions{OlderThan: opts.OlderThan, Keep: opts.Keep, Run: opts.Run, Damaged: opts.Damaged})
	work := func(o *op) (*Pruning, error) {
		if first, err := o.answered(key); err != nil {
			return nil, err
		} else if first != nil {
			return first.Pruning, o.free(first.Pruning)
		}
		p, err := o.prune(opts)
		if err != nil || opts.Preview {
			return p, err
		}
		if err := o.answer(key, answer{Pruning: p}); err != nil {
			return nil, err
		}
		return p, o.free(p)
	}
	if opts.Preview {
		return view(ctx, t, work)
	}
	return update(ctx, t, work)
}

func (opts PruneOptions) check() error {
	switch {
	case opts.OlderThan < 0 || opts.Keep < 0:
		return errs.New(errs.Invalid, "an age or a count cannot be negative").WithHint("give one such as --older-than 30d or --keep 500")
	case opts.Run != "":
		return repo.CheckRun(opts.Run)
	case opts.OlderThan == 0 && opts.Keep == 0 && !opts.Damaged:
		return errs.New(errs.Invalid, "nothing says which checkpoints to prune").WithHint("give --older-than 30d, --keep 500 or --of-run NAME")
	}
	return nil
}

func (o *op) prune(opts PruneOptions) (*Pruning, error) {
	sel, err := o.selection(opts)
	if err != nil {
		return nil, err
	}
	plan, err := upkeep.PlanPruning(o.ctx, o.s, sel)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	if opts.Run != "" && !plan.RunFound {
		return nil, errs.New(errs.NotFound, "run %s has no checkpoint", opts.Run).WithHint("`sprawlctl log --all` lists the runs")
	}
	p := &Pruning{Pruned: []Pruned{}, Count: len(plan.Dropped), Kept: plan.Kept, Spared: plan.Spared, ids: map[string]bool{}}
	for _, c := range plan.Dropped {
		if p.ids[c.ID] = true; int64(len(p.Pruned)) < o.s.Limits.PreviewChanges {
			p.Pruned = append(p.Pruned, Pruned(c))
		}
	}
	if opts.Preview {
		return p, nil
	}
	for _, step := range plan.Contested {
		if err := o.recordClaims(step); err != nil {
			return nil, err
		}
	}
	return p, plan.Record(o.who.Run, o.actor())
}

func (o *op) selection(opts PruneOptions) (sel upkeep.Selection, err error) {
	sel = upkeep.Selection{Keep: opts.Keep, Run: opts.Run}
	if opts.OlderThan > 0 {
		sel.Before = o.s.Now().Add(-opts.OlderThan)
	}
	if opts.Reviewed != nil {
		sel.Among = opts.Reviewed.covered()
	}
	if opts.Damaged {
		audit, err := upkeep.Verify(o.ctx, o.s.Workspace)
		if sel.Damaged = audit.Lost(); err != nil {
			return sel, err
		}
	}
	return sel, nil
}

// covered falls back on the list for a preview that has been through JSON.
func (p *Pruning) covered() map[string]bool {
	if p.ids != nil {
		return p.ids
	}
	ids := map[string]bool{}
	for _, c := range p.Pruned {
		ids[c.ID] = true
	}
	return ids
}

func (o *op) free(p *Pruning) error {
	if !o.s.Writing() {
		return nil
	}
	if err := o.s.Sync(); err != nil {
		return err
	}
	space, err := upkeep.Reclaim(o.ctx, o.s)
	if p.Space = Space(space); err != nil {
		return errs.New(errs.CodeOf(err), "the checkpoints are pruned, but their space is not yet free: %w", err).
			WithHint("run `sprawlctl gc`; if that fails too, `sprawlctl verify`")
	}
	return nil
}

// claims are the paths that a step changed.
type claims struct {
	Paths []Address `json:"paths"`
}

// recordClaims keeps the paths of a step that is about to lose a checkpoint.
func (o *op) recordClaims(step string) error {
	d, err := o.findStep(step)
	if err != nil || d.After == "" {
		return err
	}
	paths, err := o.claimsOf(d, nil)
	if err != nil {
		return nil //nolint:nilerr // it is damaged, and with no record it claims its whole scope
	}
	return o.record(record.KindClaimed, claims{paths}, []string{record.Claims(d.ID)}, nil)
}

// claimsOf returns the paths that a step changed, also once it has been pruned.
// If those were not kept, the error matches [ErrPruned].
func (o *op) claimsOf(d *stepData, live *stage.Snapshot) (paths []Address, err error) {
	e, err := o.effectOf(d, live)
	if errors.Is(err, ErrPruned) {
		var kept claims
		if found, err := o.s.Lookup(record.Claims(d.ID), &kept); found || err != nil {
			return kept.Paths, err
		}
	}
	for _, delta := range e.deltas {
		paths = append(paths, delta.Path)
	}
	// An undo writes only its subject's paths. Its checkpoints also show whatever
	// others did meanwhile, which is theirs to undo.
	if err == nil && (d.Kind == Undo || d.Kind == Redo || d.Kind == Revert) {
		if meant, err := o.concerned(d); err == nil {
			paths = slices.DeleteFunc(paths, func(path Address) bool {
				_, found := slices.BinarySearchFunc(meant, path, func(m stage.Delta, path Address) int { return cmp.Compare(m.Path, path) })
				return !found
			})
		}
	}
	return paths, err
}
