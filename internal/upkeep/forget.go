package upkeep

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// A version is one content that a purged path has had.
type version struct {
	Path fsguard.Address `json:"path"`
	Blob string          `json:"blob"`
}

// versions is the data of a record of what was purged. Once no checkpoint names
// them, nothing else could tell a later call which bytes to look for.
type versions struct {
	Versions []version `json:"versions"`
}

func readVersions(r ledger.Record) (v versions, err error) {
	err = r.Decode(&v)
	return v, err
}

// Purged is what [Forget] did, or in a session that reads would do.
type Purged struct {
	Rewritten map[string]string // old id to new
	Versions  int               // of files, also those purged earlier
	Space     Space
	Remains   []Remnant
}

// Forget rewrites every checkpoint that holds something in scope, frees what it
// can, and looks for what is left.
func Forget(ctx context.Context, s *workspace.Session, scope stage.Scope, run, who string) (p Purged, err error) {
	w := newRewriter(s, scope)
	if p.Rewritten, err = w.rewriteAll(ctx, run, who); err != nil {
		return Purged{}, err
	}
	if p.Versions = len(w.found); !s.Writing() {
		return p, nil
	}
	if p.Space, err = Reclaim(ctx, s); err != nil {
		return p, err
	}
	p.Remains, err = w.remains(ctx)
	return p, err
}

// A replacement is a checkpoint as it will be.
type replacement struct {
	old      *checkpoint
	id, tree pack.ID
	amended
}

func (w *rewriter) rewriteAll(ctx context.Context, run, who string) (map[string]string, error) {
	books, err := openShelf(ctx, w.Session)
	if err != nil {
		return nil, err
	}
	defer books.close()
	if w.Writing() {
		w.batch = w.Objects.NewBatch()
		defer w.batch.Close()
	}
	if err := w.readOwned(ctx); err != nil {
		return nil, err
	}
	ids, replaced := map[string]string{}, map[*book][]replacement{}
	for _, b := range books {
		if replaced[b], err = w.rewriteBook(ctx, b); err != nil {
			return nil, err
		}
		for _, r := range replaced[b] {
			ids[r.old.ID] = r.id.String()
		}
	}
	fresh := slices.SortedFunc(maps.Keys(w.found), func(a, b version) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Blob, b.Blob)) })
	if err := w.recall(books); err != nil || !w.Writing() || len(ids) == 0 {
		return ids, err
	}

	// Objects, then pins, then records; and what is purged before any rewrite.
	if err := w.batch.Flush(); err != nil {
		return nil, err
	}
	if err := w.Git.PinAll(ctx, w.pins); err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(fresh, perRecord) {
		if _, err := w.Add(ledger.Entry{Run: run, Who: who, Kind: record.KindForgotten, Data: versions{chunk}, Keys: []string{record.Forgotten}}); err != nil {
			return nil, err
		}
	}
	if err := w.Sync(); err != nil {
		return nil, err
	}
	for _, b := range books {
		if err := b.replace(replaced[b]); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// readOwned finds what the owner's refs reach.
func (w *rewriter) readOwned(ctx context.Context) error {
	roots, err := w.Git.Roots()
	if err != nil {
		return err
	}
	_, owners := splitRefs(roots.Refs)
	w.owned, err = reach(ctx, w.Session, tipsOf(owners), nil)
	return err
}

func tipsOf(refs []gitdir.Ref) (ids []pack.ID) {
	for _, ref := range refs {
		ids = append(ids, ref.ID)
	}
	return ids
}

func (w *rewriter) rewriteBook(ctx context.Context, b *book) (replaced []replacement, err error) {
	if _, forking, err := b.Ledger.Get(record.Fork); err != nil {
		return nil, err
	} else if forking {
		return nil, errs.New(errs.Busy, "a fork is being made").WithHint("try again once it has ended; `sprawlctl checkpoint` in its source settles one that crashed")
	}
	clear(w.manifests) // each book has a content store of its own
	for _, c := range b.checkpoints {
		r, changed, err := w.rewrite(b, c)
		if errors.Is(err, errs.NotFound) || errors.Is(err, errs.Corrupt) {
			return nil, errs.New(errs.Corrupt, "cannot tell what checkpoint %s holds: %w", repo.Short(c.ID), err).
				WithHint("`sprawlctl prune --damaged` drops it; then forget again")
		} else if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if changed {
			replaced = append(replaced, r)
		}
	}
	return replaced, nil
}

// recall adds what earlier calls purged. A path of which nothing is known is an
// error, lest a slip of the finger pass for success.
func (w *rewriter) recall(books shelf) error {
	for _, b := range books {
		for earlier, err := range record.Series(b.Ledger, record.Forgotten, 0, readVersions) {
			if err != nil {
				return err
			}
			for _, v := range earlier.Versions {
				if w.scope.Contains(v.Path) {
					w.found[v] = true
				}
			}
		}
	}
	known := slices.Collect(maps.Keys(w.found))
	for _, path := range w.scope {
		if !slices.ContainsFunc(known, func(v version) bool { return path.Contains(v.Path) }) {
			return errs.New(errs.NotFound, "no checkpoint holds %q", path).WithHint("check the spelling; `sprawlctl show ID` lists what a checkpoint changed and left out")
		}
	}
	return nil
}

// replace durably records the new checkpoints under all keys of the old.
func (b *book) replace(replaced []replacement) error {
	if len(replaced) == 0 {
		return nil
	}
	for _, r := range replaced {
		if err := b.addReplacement(r); err != nil {
			return err
		}
	}
	if err := stage.DropCache(workspace.Hold(b.Session)); err != nil {
		return err
	}
	return b.Sync()
}

func (b *book) addReplacement(r replacement) error {
	c, run := r.old, r.old.record.Run
	keys := append(c.keys(), record.Checkpoint(r.id.String()), c.listing(), record.Rewritten)
	for _, key := range []string{record.Latest, record.Cursor(run), record.Asked(run)} {
		if at, err := b.at(key); err != nil {
			return err
		} else if at == c {
			keys = append(keys, key)
		}
	}
	var kept map[string]json.RawMessage
	if err := c.record.Decode(&kept); err != nil {
		return err
	}
	data := map[string]any{}
	for name, value := range kept {
		if name != "keys" && name != "drops" {
			data[name] = value
		}
	}
	data["id"], data["tree"], data["manifest"] = r.id.String(), r.tree.String(), r.digest
	data["replaces"] = record.Replaced{ID: c.ID, Seq: c.seq, Time: c.time}
	if r.lessened {
		data["reasons"] = append(c.Reasons, stage.Forgotten)
	}
	_, err := b.Add(ledger.Entry{Run: run, Who: c.record.Who, Kind: record.KindCheckpoint, Data: data, Keys: keys})
	return err
}

// blobs returns the content that was purged. An empty file has none.
func (w *rewriter) blobs() map[pack.ID]fsguard.Address {
	blobs := map[pack.ID]fsguard.Address{}
	for v := range w.found {
		id := plumbing.NewHash(v.Blob)
		blobs[id] = min(cmp.Or(blobs[id], v.Path), v.Path)
	}
	delete(blobs, pack.Hash(plumbing.BlobObject, nil))
	return blobs
}
