package repo

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
)

// WavePre makes a pinned checkpoint and leaves HEAD where it is. No change
// still gives a checkpoint.
func (r *Repo) WavePre(ctx context.Context, req Request) (c *Checkpoint, err error) {
	err = r.Update(ctx, func(tx *Tx) (err error) {
		c, err = tx.Capture(ctx, req, Purpose{})
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Gone is a file that a checkpoint holds and the workspace has lost.
type Gone struct {
	Path fsguard.Address `json:"path"`
	// Restoration is the way back: "file:<address>@<id>".
	Restoration string `json:"restoration"`
}

// WavePost lists, in byte order, the files in a checkpoint's scope that no
// longer exist. It reads none of them, and a dangling link exists.
func (r *Repo) WavePost(ctx context.Context, id string) (gone []Gone, err error) {
	gone = []Gone{}
	err = r.Update(ctx, func(tx *Tx) error {
		saved, err := tx.Load(id)
		if err != nil {
			return err
		}
		files, err := saved.Snapshot.Files(saved.Summary.Scope)
		if err != nil {
			return err
		}
		for _, path := range files {
			st, err := tx.s.Root.Lstat(path)
			if err = errors.Join(err, ctx.Err()); err != nil && !errors.Is(err, errs.Alias) {
				return err
			}
			if st.Kind == fsguard.Missing || st.Kind == fsguard.Folder {
				gone = append(gone, Gone{path, "file:" + string(path) + "@" + saved.Summary.ID})
			}
		}
		_, err = tx.s.Add(ledger.Entry{
			Run: saved.Summary.Run, Who: saved.Summary.Actor, Kind: record.KindWaveClosed,
			Data: map[string]any{"id": saved.Summary.ID, "gone": len(gone)},
		})
		return err
	})
	return gone, err
}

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
// read, committed or not. A file that cannot be read is an error, since it
// cannot be called clean.
func (r *Repo) Scan(ctx context.Context, scope stage.Scope) (findings []scan.Finding, err error) {
	err = r.View(ctx, func(tx *Tx) error {
		for _, path := range scope {
			if st, err := tx.s.Root.Lstat(path); path != "" && err == nil && st.Kind == fsguard.Missing {
				return errs.New(errs.NotFound, "there is no %q to scan", path).WithHint("paths are literal, and never patterns")
			}
		}
		items, found, err := tx.Survey(ctx, scope, stage.SurveyOptions{Audit: true})
		if findings = append([]scan.Finding{}, found...); err != nil || len(found) > 0 {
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
	return stage.Survey(ctx, tx, stage.Request{Scope: scope, Previous: previous.Snapshot, Strict: true}, opts)
}

// Show returns the checkpoint whose id is, or alone starts with, id. An
// unavailable one lists no paths.
func (r *Repo) Show(ctx context.Context, id string) (c *Checkpoint, err error) {
	err = r.View(ctx, func(tx *Tx) (err error) {
		c, err = tx.Show(id)
		return err
	})
	return c, err
}

// Show is [Repo.Show] within a transaction.
func (tx *Tx) Show(id string) (*Checkpoint, error) {
	summary, err := tx.Find(id)
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{Summary: summary, Files: []fsguard.Address{}, Excluded: []stage.Exclusion{}}
	if summary.Grade == Unavailable {
		return c, nil
	}
	saved, err := tx.load(summary)
	if err != nil {
		return nil, err
	}
	previous, err := tx.before(summary)
	if err != nil {
		return nil, err
	}
	return c, c.describe(previous, saved.Snapshot)
}

// before returns the state that a checkpoint's files are counted from: the one
// before it or, if there is none left, its parent commit.
func (tx *Tx) before(c Summary) (*stage.Snapshot, error) {
	if c.Previous != "" {
		if saved, err := tx.Load(c.Previous); err == nil {
			return saved.Snapshot, nil
		}
	}
	commit, err := tx.s.Objects.Commit(plumbing.NewHash(c.ID))
	if err != nil {
		return nil, err
	}
	return stage.OfCommit(tx, append(commit.Parents, plumbing.ZeroHash)[0])
}
