package timeline

import (
	"context"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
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

	// Named drops named checkpoints too. Otherwise only Damaged does.
	Named bool
}

// Pruned is a checkpoint that a pruning drops.
type Pruned = upkeep.Pruned

// A Pruning is a prune, previewed or done.
type Pruning struct {
	// Pruned is newest first, and no longer than the changes in a preview.
	Pruned []Pruned `json:"pruned"`
	Count  int      `json:"count"`
	Kept   int      `json:"kept"`
	// Spared is how many of those kept were selected, but are a cursor or belong
	// to an open step.
	Spared int `json:"spared"`
	// Named is how many more were selected, and are kept for their names.
	Named int   `json:"named,omitempty"`
	Space Space `json:"space,omitzero"`

	ids map[string]bool
}

// Prune drops checkpoints for good, and frees what only they held. It covers
// this workspace and any worktree that has been removed. Every run keeps its
// cursor and every open step its checkpoints, unless they are damaged, and named
// ones stay.
func (t *Timeline) Prune(ctx context.Context, opts PruneOptions) (*Pruning, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	key := t.operation(opts.Key, "prune", PruneOptions{OlderThan: opts.OlderThan, Keep: opts.Keep, Run: opts.Run, Damaged: opts.Damaged, Named: opts.Named})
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
		return errs.New(errs.Invalid, "an age or a count cannot be negative").WithHint("give a positive one, as with PruneOptions.OlderThan or PruneOptions.Keep")
	case opts.Run != "":
		return repo.CheckRun(opts.Run)
	case opts.OlderThan == 0 && opts.Keep == 0 && !opts.Damaged:
		return errs.New(errs.Invalid, "nothing says which checkpoints to prune").WithHint("give PruneOptions.OlderThan, PruneOptions.Keep or PruneOptions.Run")
	}
	return nil
}

func (o *op) prune(opts PruneOptions) (*Pruning, error) {
	sel, err := o.selection(opts)
	if err != nil {
		return nil, err
	}
	trees, err := o.worktrees()
	if err != nil {
		return nil, err
	}
	plan, err := upkeep.PlanPruning(o.ctx, o.tx.Store, o.tx.Log, trees, sel)
	if err != nil {
		return nil, err
	}
	if opts.Run != "" && !plan.RunFound {
		return nil, errs.New(errs.NotFound, "run %s has no checkpoint", opts.Run).WithHint("Timeline.Runs lists the runs")
	}
	p := &Pruning{Pruned: []Pruned{}, Count: len(plan.Dropped), Kept: plan.Kept, Spared: plan.Spared, Named: plan.Named, ids: map[string]bool{}}
	for _, c := range plan.Dropped {
		p.ids[c.ID] = true
		if int64(len(p.Pruned)) < o.tx.Limits.PreviewChanges {
			p.Pruned = append(p.Pruned, c)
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
	sel = upkeep.Selection{Keep: opts.Keep, Run: opts.Run, Named: opts.Named}
	if opts.OlderThan > 0 {
		sel.Now = o.tx.Now()
		sel.Before = sel.Now.Add(-opts.OlderThan)
	}
	if opts.Reviewed != nil {
		sel.Among = opts.Reviewed.covered()
	}
	if opts.Damaged {
		audit, err := o.workspace.Verify(o.ctx)
		if err != nil {
			return sel, err
		}
		sel.Damaged = audit.Lost()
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
	if !o.tx.Store.Writing() {
		return nil
	}
	if err := o.tx.Log.Sync(); err != nil {
		return err
	}
	var err error
	if p.Space, err = upkeep.Reclaim(o.ctx, o.tx.Store, o.tx.Log); err != nil {
		return errs.New(errs.CodeOf(err), "the checkpoints are pruned, but their space is not yet free: %w", err).
			WithHint("run `sprawlctl gc`; if that fails too, `sprawlctl verify`")
	}
	return nil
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
	return o.record(history.Claims{Step: d.ID, Paths: paths})
}
