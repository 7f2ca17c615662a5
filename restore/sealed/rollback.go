package sealed

import (
	"context"
	"errors"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// Rollback puts the backup's bytes back in the target, which keeps its inode,
// owner and mode, and then frees the backup. It refuses with [errs.Conflict] if
// the target has changed since the receipt. A change that was interrupted gets
// its receipt now, so all that was written since the backup is undone, and the
// target is first saved in a checkpoint of the run "guard"; see [Change.Saved].
//
// If Rollback is interrupted the target may be torn; calling it again finishes
// the work, and is harmless after that.
func Rollback(ctx context.Context, r *repo.Repo, name string) (Change, error) {
	saved, err := saveUnaccounted(ctx, r, name)
	if err != nil {
		return Change{}, err
	}
	c, err := rollBack(ctx, r, name)
	c.Saved = saved
	return c, err
}

// saveUnaccounted checkpoints the target of an interrupted change, since no receipt tells
// that change from later work.
func saveUnaccounted(ctx context.Context, r *repo.Repo, name string) (id string, _ error) {
	c, err := Lookup(ctx, r, name)
	interrupted := c.State == Running || c.State == Applied && c.Outcome == Interrupted
	if err != nil || !interrupted || c.Active || c.Elsewhere {
		return "", err
	}
	return engine.In(ctx, (*engine.Workspace)(r).Update, func(tx *engine.Tx) (string, error) {
		req := repo.Request{Provenance: repo.Provenance{Run: "guard"}, Title: "before the rollback of " + name, Scope: stage.Scope{c.Target}}
		saved, err := tx.Capture(ctx, req, engine.Purpose{Auto: true, Rescue: true})
		if err != nil {
			return "", err
		}
		checkpoint, err := tx.Load(saved.ID)
		if err != nil {
			return "", err
		}
		target, err := checkpoint.Snapshot.Node(c.Target)
		if err != nil || target.Kind == stage.LeftOut {
			return "", err
		}
		return saved.ID, nil
	})
}

func rollBack(ctx context.Context, r *repo.Repo, name string) (Change, error) {
	return withGuard(ctx, r, name, false, func(g *guard) error {
		switch {
		case g.State == RolledBack && (g.Sealed || g.elsewhere):
			return nil
		case g.State == Completed:
			return errs.New(errs.Precondition, "the guarded change %q was completed, which freed its backup", name).
				WithHint("a completed change cannot be rolled back")
		case !ran(g.Guard):
			return errs.New(errs.Precondition, "the guarded change %q never ran, so there is nothing to roll back", name).
				WithHint("repeat its `sprawlctl guard apply`, or drop it with `sprawlctl guard complete %s`", name)
		case g.elsewhere:
			return errs.New(errs.NotFound, "the backup of %q is not here: backups do not travel in a bundle", name).
				WithHint("roll it back in the workspace where it was applied")
		}
		if err := g.resume(ctx); err != nil {
			return err
		}
		if g.State != RolledBack {
			if err := g.rollBack(ctx); err != nil {
				if g.State == Applied {
					_ = g.clearWork() // else the next call does
				}
				return err
			}
		}
		return g.seal(context.WithoutCancel(ctx))
	})
}

// rollBack restores the target and records that.
func (g *guard) rollBack(ctx context.Context) error {
	// Once the target is torn, only a bad backup is reason enough to leave it so.
	if g.State == Applied {
		if err := g.checkParts(); err != nil {
			return err
		}
	}
	target := g.Intent.Target
	file, err := g.holdAlone(ctx, g.Intent)
	if err == nil {
		defer file.release()
	} else if !errors.Is(err, errs.NotFound) {
		return err
	}
	// A target that looks as the change left it will need the copy, which is
	// then made while the target is hashed.
	early := file != nil && file.stat.Mtime == g.Receipt.Mtime && file.stat.Size == g.Receipt.After.Size &&
		g.Receipt.After != g.Intent.Before
	var now Content
	var secret bool
	err = beside(ctx, func(ctx context.Context) error {
		if !early {
			return nil
		}
		return g.copyBackup(ctx)
	}, func() (err error) {
		if file != nil {
			now, secret, err = g.examine(ctx, file)
		}
		// Nobody else can read an encrypted backup, so moving the file away is the way to its bytes.
		makesWay := file == nil && g.backupEncrypted()
		if err == nil && g.State == Applied && now != g.Receipt.After && now != g.Intent.Before && !makesWay {
			return g.movedOn(target)
		}
		return err
	})
	if err != nil {
		return err
	}
	// A log that the change left is part of the change. Any other is new work.
	logs, err := liveLogs(ctx, g.root, target, false)
	if err != nil {
		return err
	}
	if suffix, found := newLog(logs, g.Receipt.Logs); found {
		return g.movedOn(target + fsguard.Address(suffix))
	}

	if now != g.Intent.Before && !early {
		if err := g.copyBackup(ctx); err != nil {
			return err
		}
	}
	if now != g.Intent.Before {
		err = g.restore(ctx, file, now, secret, logs)
	} else if err = removeLogs(g.root, target, logs); err == nil {
		err = file.Sync() // an earlier call may have got no further
	}
	if err != nil {
		return err
	}
	return g.advance(context.WithoutCancel(ctx), RolledBack, func(e *history.Guard) {
		e.Rollback = history.Rollback{Name: g.name, Time: g.now(), Replaced: now, Restored: g.Intent.Before}
		if g.State == RollingBack {
			e.Rollback.Replaced = g.Receipt.After
		}
	})
}

func (g *guard) checkParts() error {
	found, _, err := g.survey()
	if err != nil {
		return err
	}
	drift, err := g.inspectParts(g.Guard, found)
	if err != nil {
		return err
	}
	if _, there := found[rollbackFile]; there {
		drift = append(drift, g.drift(DriftCatalogue, rollbackFile, "is the receipt of no rollback"))
	}
	return g.damaged(drift)
}

// movedOn is the refusal to overwrite what no receipt accounts for.
func (g *guard) movedOn(a fsguard.Address) error {
	if g.State == RollingBack {
		return errs.New(errs.Conflict, "%q was written after the rollback of %q was interrupted", a, g.name).
			WithHint("move the file away, with any -wal or -journal beside it; the rollback then makes it anew")
	}
	hint := "roll back any later change first, or keep the file with `sprawlctl guard complete " + g.name + "`"
	if g.backupEncrypted() {
		hint += "; for the old bytes, move the file away and the rollback makes it anew"
	} else {
		hint += "; the old bytes are in " + g.evidence.Path(backupFile)
	}
	return errs.New(errs.Conflict, "%q no longer matches the receipt of %q, so a rollback would lose later work", a, g.name).
		WithHint("%s", hint)
}

// backupEncrypted goes by the size, which is never that of the content.
func (g *guard) backupEncrypted() bool {
	st, _ := g.evidence.Info(backupFile)
	return st.Size == copySize(g.Intent.Before.Size)
}
