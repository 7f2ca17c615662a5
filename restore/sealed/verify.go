package sealed

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
)

// A DriftKind is a way in which a file can differ from its record.
type DriftKind string

// The kinds of drift.
const (
	DriftContent   DriftKind = "content"
	DriftMode      DriftKind = "mode"
	DriftLinks     DriftKind = "links"     // a symbolic link, or a second name
	DriftIdentity  DriftKind = "identity"  // another inode or owner
	DriftCatalogue DriftKind = "catalogue" // an entry too many or too few
)

// A Drift is one difference between the disk and the ledger.
type Drift struct {
	Kind    DriftKind `json:"kind"`
	Path    string    `json:"path"` // absolute
	Problem string    `json:"problem"`
}

func (d Drift) String() string { return fmt.Sprintf("%q %s", d.Path, d.Problem) }

// A Report is what [Verify] found.
type Report struct {
	Change
	Drift []Drift `json:"drift"`
}

// Verify compares a change's evidence with the ledger and, while the change can
// be rolled back, its target with the receipt. It writes nothing.
//
// The report comes with [errs.Corrupt] if the evidence has drifted, with
// [errs.Conflict] if only the target has, and with [errs.Precondition] if a call
// was interrupted. A change made elsewhere has nothing to verify.
func Verify(ctx context.Context, r *repo.Repo, name string) (Report, error) {
	report := Report{Drift: []Drift{}}
	err := (*engine.Workspace)(r).View(ctx, func(tx *engine.Tx) error {
		e, c, err := lookup(tx, name)
		report.Change = c
		if err != nil || c.Elsewhere || c.State == Abandoned && c.Sealed {
			return err
		}
		if c.Active {
			return busy(name)
		}
		p := locate(tx, name)
		drift, err := p.inspect(ctx, e)
		if err != nil {
			return err
		}
		verdict := p.verdict(e, drift)
		if e.State == Applied {
			moved, err := inspectTarget(ctx, tx.Root, e)
			if err != nil {
				return err
			}
			drift = append(drift, moved...)
			if verdict == nil && len(moved) > 0 {
				verdict = errs.New(errs.Conflict, "the evidence of %q is sound, but %s", name, moved[0]).
					WithHint("if the file is meant to move on, run `sprawlctl guard complete %s`", name)
			}
		}
		report.Drift = append(report.Drift, drift...)
		return verdict
	})
	if len(report.Drift) > 0 {
		// With no lock, a call that began meanwhile would look like drift.
		now, lookupErr := Lookup(ctx, r, name)
		if lookupErr == nil && (now.Active || now.State != report.State || now.Sealed != report.Sealed) {
			return Report{now, []Drift{}}, busy(name)
		}
	}
	return report, err
}

// inspect returns the drift of the evidence, as far as its stage has fixed it.
func (p location) inspect(ctx context.Context, e history.Guard) ([]Drift, error) {
	found, drift, err := p.survey()
	if err != nil {
		return nil, err
	}
	if e.Sealed {
		parts, err := p.inspectParts(e, found)
		if err != nil {
			return nil, err
		}
		drift = slices.Concat(drift, parts, p.inspectSeal(e, found))
	}
	if _, there := found[backupFile]; there && (e.State == Running || e.State == Applied || e.State == RollingBack) {
		backup, err := p.inspectBackup(ctx, e)
		if err != nil {
			return nil, err
		}
		for _, d := range backup {
			if !slices.Contains(drift, d) {
				drift = append(drift, d)
			}
		}
	}
	return drift, nil
}

func (p location) verdict(e history.Guard, drift []Drift) error {
	switch {
	case len(drift) > 0:
		return errs.New(errs.Corrupt, "the evidence of %q has drifted: %s", p.name, drift[0]).
			WithHint("put it back as it was; a rollback minds only content, links and the catalogue")
	case e.State == RollingBack:
		return torn(p.name, e.Intent.Target)
	case !e.Sealed:
		return errs.New(errs.Precondition, "the guarded change %q was interrupted while %s", p.name, e.State).
			WithHint("repeat the last `sprawlctl guard` command on it")
	}
	return nil
}

// inspectTarget compares the target with the receipt.
func inspectTarget(ctx context.Context, root *fsguard.Root, e history.Guard) ([]Drift, error) {
	target := e.Intent.Target
	content, st, err := measure(ctx, root, target, false)
	if err != nil {
		return nil, err
	}
	logs, err := liveLogs(ctx, root, target, false)
	if err != nil {
		return nil, err
	}
	var drift []Drift
	path := filepath.Join(root.Path(), string(target))
	switch {
	case content == e.Receipt.After:
	case st.Kind == fsguard.Missing:
		drift = append(drift, Drift{DriftContent, path, "is missing"})
	default:
		drift = append(drift, Drift{DriftContent, path, "no longer matches the receipt"})
	}
	if suffix, found := newLog(logs, e.Receipt.Logs); found {
		drift = append(drift, Drift{DriftContent, path + suffix, "was written after the receipt"})
	}
	if st.Kind == fsguard.File && e.Receipt.After != (Content{}) && st.Perm != e.Receipt.Mode {
		drift = append(drift, Drift{DriftMode, path, fmt.Sprintf("has mode %04o, not %04o", st.Perm, e.Receipt.Mode)})
	}
	if st.Kind == fsguard.Link {
		drift = append(drift, Drift{DriftLinks, path, "is a link"})
	} else if st.Kind == fsguard.File && st.Links > 1 {
		drift = append(drift, Drift{DriftLinks, path, fmt.Sprintf("has %d hard links", st.Links)})
	}
	return drift, nil
}
