package repo

import (
	"context"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
)

// Refusals is what the strict policy would refuse a capture for.
type Refusals struct {
	Findings []scan.Finding    `json:"findings"`
	Links    []fsguard.Address `json:"links"` // new or changed, symbolic or hard
}

// ScanStaged reports what a strict capture of the scope would refuse. It
// writes nothing.
func (r *Repo) ScanStaged(ctx context.Context, scope stage.Scope) (refusals Refusals, err error) {
	err = r.View(ctx, func(tx *Tx) error {
		result, err := tx.look(ctx, stage.Request{Scope: scope, Strict: true})
		if err == nil {
			refusals = Refusals{append([]scan.Finding{}, result.Findings...), append([]fsguard.Address{}, result.Links...)}
		}
		return err
	})
	return refusals, err
}

// Scan returns every secret in the files that a capture of the scope would
// read, committed or not, and then those that only the staged version of a file
// holds. Like git, it heeds GIT_INDEX_FILE. A file that cannot be read is an
// error, since it cannot be called clean.
func (r *Repo) Scan(ctx context.Context, scope stage.Scope) (findings []scan.Finding, err error) {
	err = r.View(ctx, func(tx *Tx) error {
		index, err := tx.indexToCommit()
		if err != nil {
			return err
		}
		for _, path := range scope {
			if _, staged := index.Find(string(path)); staged || len(index.Under(string(path))) > 0 {
				continue
			}
			if st, err := tx.s.Root.Lstat(path); path != "" && err == nil && st.Kind == fsguard.Missing {
				return errs.New(errs.NotFound, "there is no %q to scan", path).WithHint("paths are literal, and never patterns")
			}
		}
		items, found, err := tx.Survey(ctx, scope, stage.SurveyOptions{Audit: true})
		if err != nil {
			return err
		}
		findings, err = tx.scanIndex(ctx, index, scope, items, append([]scan.Finding{}, found...))
		if err != nil || len(findings) > 0 {
			return err
		}
		for _, item := range items {
			if item.Reason == stage.Unreadable {
				return errs.New(errs.IO, "cannot read %q", item.Path).WithHint("mend its permissions or name, or ignore it")
			}
		}
		return nil
	})
	return findings, err
}

// Survey lists the scope's paths as [stage.Survey] does.
func (tx *Tx) Survey(ctx context.Context, scope stage.Scope, opts stage.SurveyOptions) ([]stage.Item, []scan.Finding, error) {
	if err := scope.Direct(tx.s.Root); err != nil {
		return nil, nil, err
	}
	previous, err := tx.Previous()
	if err != nil {
		return nil, nil, err
	}
	return stage.Survey(ctx, tx, stage.Request{Scope: scope, Previous: previous.Snapshot, Strict: true, SkipTemporary: tx.strict && !opts.Audit}, opts)
}
