package sealed

import (
	"context"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
)

// List returns the workspace's changes, newest first, but for those that were
// abandoned. It waits for no lock and reads no file's content.
func List(ctx context.Context, r *repo.Repo) (changes []Change, err error) {
	err = (*engine.Workspace)(r).View(ctx, func(tx *engine.Tx) error {
		changes, err = list(tx)
		return err
	})
	return changes, err
}

func list(tx *engine.Tx) ([]Change, error) {
	changes := []Change{}
	for item, err := range tx.Log.Range(history.GuardKey(""), "") {
		if err != nil {
			return nil, err
		}
		// A ledger can come from outside, and a name becomes a path.
		name := strings.TrimPrefix(item.Key, history.GuardKey(""))
		if checkName(name) != nil {
			continue
		}
		e, err := decodeEntry(item.Record, name)
		if err != nil {
			return nil, err
		}
		if e.State == Abandoned && e.Sealed {
			continue
		}
		c, err := locate(tx, name).observe(e)
		if err != nil {
			return nil, err
		}
		changes = append(changes, c)
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return b.Began.Compare(a.Began) })
	return changes, nil
}

// Lookup returns one change, as cheaply as [List].
func Lookup(ctx context.Context, r *repo.Repo, name string) (c Change, err error) {
	err = (*engine.Workspace)(r).View(ctx, func(tx *engine.Tx) error {
		_, c, err = lookup(tx, name)
		return err
	})
	return c, err
}

func lookup(tx *engine.Tx, name string) (history.Guard, Change, error) {
	if err := checkName(name); err != nil {
		return history.Guard{}, Change{}, err
	}
	e, err := readEntry(tx.Log.View, name)
	if err != nil {
		return e, Change{}, err
	}
	if e.Version == 0 {
		return e, Change{}, errs.New(errs.NotFound, "there is no guarded change %q", name).
			WithHint("`sprawlctl guard list` names them")
	}
	c, err := locate(tx, name).observe(e)
	return e, c, err
}

// observe is describe for a caller that does not hold the change's lock.
func (p location) observe(e history.Guard) (Change, error) {
	c, err := p.describe(e)
	if err == nil && !c.Elsewhere {
		c.Active, err = p.side.Locked(p.name + lockSuffix)
	}
	return c, err
}

func (p location) describe(e history.Guard) (Change, error) {
	c := Change{
		Name: p.name, Target: e.Intent.Target, Command: append([]string{}, e.Intent.Command...), Began: e.Intent.Time,
		State: e.State, Sealed: e.Sealed, Before: e.Intent.Before, After: e.Receipt.After,
		Outcome: e.Receipt.Outcome, Failure: e.Receipt.Failure, ExitCode: e.Receipt.ExitCode,
	}
	local, err := p.local(e)
	c.Elsewhere = !local
	if c.Elsewhere || err != nil {
		return c, err
	}
	c.Torn = e.State == RollingBack
	backup, err := p.evidence.Info(backupFile)
	if backup.Kind == fsguard.File {
		c.BackupBytes = backup.Size
	}
	return c, err
}
