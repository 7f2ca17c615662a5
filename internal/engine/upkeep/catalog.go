// Package upkeep drops, rewrites and checks checkpoints, and frees their space.
//
// Whatever is to go is first struck from a ledger, durably. [Reclaim] then
// removes what no ledger needs any more. It works that out afresh each time, so
// a crash at any point leaves only waste, which the next call removes.
//
// Pins and objects are shared by all worktrees, so every ledger is consulted,
// also that of a worktree which is gone. A pin that no ledger knows is never
// touched: it may be all that is left of a lost ledger.
//
// A checkpoint merges packs of like size once there are over 12, because
// "git gc --auto" starts at 50. One merge takes at most 512 MiB, so packs over
// 256 MiB may wait for a gc.
//
// In pruning by age, no checkpoint counts as older than one made before it. A gap of
// over two days may be a clock that has jumped, so sprawl.keep counts it a day later.
package upkeep

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/pack"
)

// A checkpoint is one that its ledger still lists.
type checkpoint struct {
	*history.Checkpoint
	names []string // the ids that lead to it: its own, and those it replaced
}

func (c *checkpoint) commit() pack.ID { return plumbing.NewHash(c.ID) }

// keys are those by which it is looked up.
func (c *checkpoint) keys() (keys []string) {
	for _, name := range c.names {
		keys = append(keys, history.CheckpointKey(name))
	}
	return keys
}

// A catalog is what one workspace's ledger says about its checkpoints.
type catalog struct {
	*store.Log
	checkpoints []*checkpoint // oldest first
	// byName has every id that the ledger knows. That of a pruned checkpoint
	// leads to nil.
	byName map[string]*checkpoint
}

func readCatalog(ctx context.Context, log *store.Log) (*catalog, error) {
	b := &catalog{Log: log, byName: map[string]*checkpoint{}}
	byID := map[string]*checkpoint{}
	for item, err := range log.Range(history.CheckpointKey(""), "") {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		data, err := history.Decode[history.Checkpoint](item.Record)
		if err != nil {
			return nil, err
		}
		name := strings.TrimPrefix(item.Key, history.CheckpointKey(""))
		if data.Pruned {
			b.byName[name] = nil
			continue
		}
		if byID[data.ID] == nil {
			byID[data.ID] = &checkpoint{Checkpoint: data}
			b.checkpoints = append(b.checkpoints, byID[data.ID])
		}
		c := byID[data.ID]
		b.byName[name], c.names = c, append(c.names, name)
	}
	slices.SortFunc(b.checkpoints, func(a, b *checkpoint) int { return cmp.Compare(a.Seq, b.Seq) })
	return b, nil
}

// catalogs has that of every workspace of the store, the caller's first.
type catalogs []*catalog

func readCatalogs(ctx context.Context, tx *store.Tx, own *store.Log) (catalogs, error) {
	ids, err := tx.IDs()
	if err != nil {
		return nil, err
	}
	first, err := readCatalog(ctx, own)
	if err != nil {
		return nil, err
	}
	all := catalogs{first}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return id == own.ID }) {
		var b *catalog
		log, err := tx.Log(ctx, id)
		if err == nil {
			b, err = readCatalog(ctx, log)
		}
		if err != nil {
			return nil, errs.New(errs.CodeOf(err), "cannot read the ledger of another worktree: %w", err)
		}
		all = append(all, b)
	}
	return all, nil
}

// lookUp says whether any ledger has known the id, and whether one still
// lists a checkpoint that has it.
func (all catalogs) lookUp(id string) (known, live bool) {
	for _, b := range all {
		c, found := b.byName[id]
		known, live = known || found, live || c != nil && c.ID == id
	}
	return known, live
}

// retired reports whether the id is that of a pruned or replaced checkpoint.
func (all catalogs) retired(id string) bool {
	known, live := all.lookUp(id)
	return known && !live
}
