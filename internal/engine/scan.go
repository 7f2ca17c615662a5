package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// Refusals is what the strict policy would refuse a capture for.
type Refusals struct {
	Findings []scan.Finding    `json:"findings"`
	Links    []fsguard.Address `json:"links"` // new or changed, symbolic or hard
}

// Refusals reports what a strict capture of the scope would refuse.
func (tx *Tx) Refusals(ctx context.Context, scope stage.Scope) (Refusals, error) {
	result, err := tx.capture(ctx, stage.Request{Scope: scope, Strict: true, SkipTemporary: true})
	if err != nil {
		return Refusals{}, err
	}
	result.Close()
	return Refusals{append([]scan.Finding{}, result.Findings...), append([]fsguard.Address{}, result.Links...)}, nil
}

// Scan returns every secret in the scope's files, and then those that only the
// staged version of a file holds.
func (tx *Tx) Scan(ctx context.Context, scope stage.Scope) ([]scan.Finding, error) {
	index, err := tx.indexToCommit()
	if err := cmp.Or(err, scope.Direct(tx.Root)); err != nil {
		return nil, err
	}
	for _, path := range scope {
		if _, staged := index.Find(string(path)); staged || index.Under(string(path)).Len() > 0 {
			continue
		}
		if st, err := tx.Root.Lstat(path); err == nil && st.Kind == fsguard.Missing {
			return nil, errs.New(errs.NotFound, "there is no %q to scan", path).WithHint("paths are literal, and never patterns")
		}
	}
	req, err := tx.request(ctx, stage.Request{Scope: scope})
	if err != nil {
		return nil, err
	}
	items, found, err := stage.Audit(ctx, req)
	if err != nil {
		return nil, err
	}
	found, err = tx.scanIndex(ctx, index, scope, items, append([]scan.Finding{}, found...))
	i := slices.IndexFunc(items, func(item stage.Item) bool { return item.Reason == stage.Unreadable })
	if err == nil && len(found) == 0 && i >= 0 {
		err = errs.New(errs.IO, "cannot read %q", items[i].Path).WithHint("mend its permissions or name, or ignore it")
	}
	return found, err
}

func (tx *Tx) indexToCommit() (*gitindex.Index, error) {
	checkout, none := tx.Owner.Repository()
	if none != nil {
		return &gitindex.Index{}, nil
	}
	raw, err := checkout.IndexToCommit()
	if err != nil {
		return nil, err
	}
	return raw.Decode()
}

// scanIndex adds to found, the secrets of the surveyed items, those that only
// the staged version of a file holds.
func (tx *Tx) scanIndex(ctx context.Context, index *gitindex.Index, scope stage.Scope, items []stage.Item, found []scan.Finding) ([]scan.Finding, error) {
	scanned := make(map[fsguard.Address]pack.ID, len(items))
	for _, item := range items {
		if item.Stored() {
			scanned[item.Path] = item.ID
		}
	}
	known := map[fsguard.Address][]scan.Finding{}
	for _, f := range found {
		known[f.Path] = append(known[f.Path], f)
	}
	for e := range index.All() {
		path := fsguard.Address(e.Path)
		if !e.Mode.IsFile() || e.IntentToAdd || !scope.Contains(path) || scanned[path] == e.ID {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		staged, err := tx.blobs().Stored(path, e.Mode, e.ID)
		if err != nil {
			return nil, err
		}
		shown := tx.Scanner.MaskPath(path)
		for _, f := range scan.Without(staged, known[shown]) {
			if !slices.Contains(known[shown], f) { // as one about the name may be
				known[shown] = append(known[shown], f)
				f.Staged = true
				found = append(found, f)
			}
		}
	}
	return found, nil
}
