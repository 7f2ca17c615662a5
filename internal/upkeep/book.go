// Package upkeep drops, rewrites and checks checkpoints, and frees their space.
//
// Whatever is to go is first struck from a ledger, durably. [Reclaim] then
// removes what no ledger needs any more. It works that out afresh each time, so
// a crash at any point leaves only waste, which the next call removes.
//
// Pins and objects are shared by all worktrees, so every ledger is consulted,
// also that of a worktree which is gone. A pin that no ledger knows is never
// touched: it may be all that is left of a lost ledger.
package upkeep

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// A checkpoint is one that its ledger still lists.
type checkpoint struct {
	ID, Tree, Manifest, Title, Head string
	Scope                           stage.Scope
	Reasons                         []stage.Reason
	Replaces                        *record.Replaced

	record ledger.Record
	seq    uint64
	time   time.Time
	names  []string // the ids that lead to it: its own, and those it replaced
}

func (c *checkpoint) commit() pack.ID { return plumbing.NewHash(c.ID) }

func (c *checkpoint) pin() string { return repo.Pin(c.record.Run, c.ID) }

// listing is its key among the checkpoints of its run.
func (c *checkpoint) listing() string {
	return ledger.SeriesKey(record.Checkpoints(c.record.Run), c.seq)
}

// keys are those by which it is looked up.
func (c *checkpoint) keys() (keys []string) {
	for _, name := range c.names {
		keys = append(keys, record.Checkpoint(name))
	}
	return keys
}

// A book is what one workspace's ledger says about its checkpoints.
type book struct {
	*workspace.Session
	checkpoints []*checkpoint // oldest first
	// byName has every id that the ledger knows. That of a pruned checkpoint
	// leads to nil.
	byName map[string]*checkpoint
}

func readBook(ctx context.Context, s *workspace.Session) (*book, error) {
	b := &book{Session: s, byName: map[string]*checkpoint{}}
	byID := map[string]*checkpoint{}
	for item, err := range s.Ledger.Range(record.Checkpoint(""), "") {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		name, r := strings.TrimPrefix(item.Key, record.Checkpoint("")), item.Record
		if r.Kind != record.KindCheckpoint {
			b.byName[name] = nil
			continue
		}
		c := &checkpoint{record: r, seq: r.Seq, time: r.Time}
		if err := r.Decode(c); err != nil {
			return nil, err
		}
		if c.Replaces != nil {
			c.seq, c.time = c.Replaces.Seq, c.Replaces.Time
		}
		if byID[c.ID] == nil {
			byID[c.ID], b.checkpoints = c, append(b.checkpoints, c)
		}
		c = byID[c.ID]
		b.byName[name], c.names = c, append(c.names, name)
	}
	slices.SortFunc(b.checkpoints, func(a, b *checkpoint) int { return cmp.Compare(a.seq, b.seq) })
	return b, nil
}

// at returns the checkpoint of the record with that key, or nil.
func (b *book) at(key string) (*checkpoint, error) {
	var data struct{ ID string }
	_, err := b.Lookup(key, &data)
	return b.byName[data.ID], err
}

func (b *book) load(tree, manifest string) (*stage.Snapshot, error) {
	return stage.Load(workspace.Hold(b.Session), plumbing.NewHash(tree), manifest)
}

// A shelf has the book of every workspace of the repository, the caller's first.
type shelf []*book

func openShelf(ctx context.Context, s *workspace.Session) (shelf, error) {
	states, err := s.Git.States()
	if err != nil {
		return nil, err
	}
	own, err := readBook(ctx, s)
	if err != nil {
		return nil, err
	}
	books := shelf{own}
	for _, state := range states {
		if state.Root() == s.Git.State.Root() {
			continue
		}
		other, err := s.Sibling(ctx, state)
		if err == nil {
			var b *book
			if b, err = readBook(ctx, other); err == nil {
				books = append(books, b)
				continue
			}
			other.Close()
		}
		books.close()
		return nil, errs.New(errs.CodeOf(err), "cannot read the ledger of another worktree: %w", err)
	}
	return books, nil
}

func (books shelf) close() {
	for _, b := range books[1:] {
		b.Close()
	}
}

// standing says whether any ledger has known the id, and whether one still
// lists a checkpoint that has it.
func (books shelf) standing(id string) (known, live bool) {
	for _, b := range books {
		c, found := b.byName[id]
		known, live = known || found, live || c != nil && c.ID == id
	}
	return known, live
}

// retired reports whether the id is that of a pruned or replaced checkpoint.
func (books shelf) retired(id string) bool {
	known, live := books.standing(id)
	return known && !live
}

// reach is [pack.Store.Reachable] for a repository that may lack objects, as a
// partial clone does and an old reflog entry may.
func reach(ctx context.Context, s *workspace.Session, tips, boundary []pack.ID) (pack.Set, error) {
	shallow, err := s.Git.Shallow()
	if err != nil {
		return nil, err
	}
	return s.Objects.Reachable(ctx, pack.Walk{
		Tips: slices.DeleteFunc(slices.Clone(tips), pack.ID.IsZero), Shallow: append(shallow, boundary...),
		Missing: func(pack.ID, plumbing.ObjectType) {},
	})
}
