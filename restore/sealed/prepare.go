package sealed

import (
	"context"
	"errors"
	"os"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
)

// prepare takes a change to the brink of running, or leaves nothing of it.
func (g *guard) prepare(ctx context.Context, in history.Intent) error {
	if g.Version != 0 && !ran(g.Guard) {
		if err := g.abandon(ctx); err != nil {
			return err
		}
	}
	if st, err := g.evidence.Info(""); err != nil {
		return err
	} else if st.Kind != fsguard.Missing {
		return errs.New(errs.Conflict, "%s exists, and the ledger knows nothing of it", g.evidence.Root()).
			WithHint("choose another name, or move it away")
	}
	file, err := g.holdAlone(ctx, in)
	if err != nil {
		return err
	}
	defer file.release()
	if err := checkNoLog(ctx, g.root, in.Target); err != nil {
		return err
	}
	if err := needSpace(g.evidence, 2*copySize(file.stat.Size), "a backup, with room to roll it back,"); err != nil {
		return err
	}
	// A secret at the file's end decides how its start is written, so the copy comes later.
	before, secret, err := g.examine(ctx, file)
	if err == nil && secret {
		err = g.needKey(ctx, file)
	}
	if err != nil {
		return err
	}
	in.Mode = file.stat.Perm
	if err := g.advance(ctx, Preparing, func(e *history.Guard) { *e = history.Guard{State: Preparing, Intent: in} }); err != nil {
		return err
	}
	g.elsewhere = false
	in.Before = before
	err = g.backUp(ctx, file, &in, secret)
	if err == nil {
		err = g.advance(ctx, Running, func(e *history.Guard) { e.Intent = in })
	}
	if err != nil {
		_ = g.abandon(context.WithoutCancel(ctx)) // else the next call does
	}
	return err
}

// backUp writes the backup and the intent, which it completes.
func (g *guard) backUp(ctx context.Context, file *held, in *history.Intent, encrypted bool) error {
	if err := g.create(); err != nil {
		return err
	}
	backup, err := g.createCopy(ctx, backupFile, in.Before, encrypted)
	if err != nil {
		return err
	}
	defer backup.close()
	if err := walk(ctx, file, writeTo(backup)); err != nil {
		return err
	}
	if err := backup.disk.Chmod(sealedFile); err != nil {
		return err
	}
	readBack := func(ctx context.Context) error {
		same, err := holds(ctx, backup, in.Before, nil)
		if err == nil && !same {
			return file.moving()
		}
		return err
	}
	if err := beside(ctx, readBack, backup.disk.Sync); err != nil {
		return err
	}
	st, err := backup.disk.Stat()
	if err != nil {
		return err
	}
	in.Backup = identityOf(st)
	if err := g.evidence.SyncDir(backupFolder); err != nil {
		return err
	}
	if err := g.publish(intentFile, in); err != nil {
		return err
	}
	return file.checkStill(g.root)
}

// abandon removes what there is of a change that never ran. The record comes
// first, as proof that the ledger does not say otherwise.
func (g *guard) abandon(ctx context.Context) error {
	if g.Sealed {
		return nil
	}
	if err := g.checkLayout(); err != nil {
		return err
	}
	if err := g.advance(ctx, Abandoned, nil); err != nil {
		return err
	}
	if err := g.evidence.RemoveAll(""); err != nil {
		return err
	}
	if err := g.evidence.SyncDir(".."); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return g.advance(ctx, Abandoned, func(e *history.Guard) { e.Sealed = true })
}
