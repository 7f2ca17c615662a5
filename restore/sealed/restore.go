package sealed

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/vault"
)

// restore gives the target the bytes of the backup's copy. file is nil if it
// is missing; now and secret are what examine found in it.
func (g *guard) restore(ctx context.Context, file *held, now Content, secret bool, logs map[string]Content) error {
	target, size := g.Intent.Target, g.Intent.Before.Size
	source, err := g.openCopy(ctx, sourceFile, g.Intent.Before)
	if err != nil {
		return err
	}
	defer source.close()
	if err := needSpace(g.folderOf(target), max(0, size-now.Size), "the restored file"); err != nil {
		return err
	}
	if file == nil {
		return g.recreate(io.NewSectionReader(source, 0, size), logs)
	}

	if g.State == Applied {
		err = g.saveReplaced(ctx, file, source, secret)
	} else {
		err = g.checkTear(ctx, file, source)
	}
	if err == nil {
		err = file.checkStill(g.root)
	}
	if err == nil && g.State == Applied {
		err = g.advance(ctx, RollingBack, nil)
	}
	if err != nil {
		return err
	}
	// From here on, stopping does more harm than finishing.
	err = removeLogs(g.root, target, logs)
	if err == nil {
		err = overwrite(context.WithoutCancel(ctx), file, source, size)
	}
	if err != nil {
		return errs.New(errs.CodeOf(err), "%q is torn: %w", target, err).
			WithHint("do not use it until `sprawlctl guard rollback %s` has succeeded", g.name)
	}
	return nil
}

// copyBackup makes a checked copy of the backup. It is not synced, because
// the backup outlives it and a later attempt checks it again.
func (g *guard) copyBackup(ctx context.Context) error {
	before := g.Intent.Before
	if sound, err := g.sound(ctx, sourceFile, before); sound || err != nil {
		return err
	}
	if err := errors.Join(g.evidence.RemoveAll(stageFile), g.evidence.RemoveAll(sourceFile)); err != nil {
		return err
	}
	altered := g.damaged([]Drift{g.backupAltered()})
	backup, err := g.openCopy(ctx, backupFile, before)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return g.damaged([]Drift{g.missing(backupFile)})
	case errors.Is(err, vault.ErrDamaged):
		return altered
	case err != nil:
		return err
	}
	defer backup.close()
	if err := needSpace(g.evidence, copySize(before.Size), "a working copy of the backup"); err != nil {
		return err
	}
	stage, err := g.createCopy(ctx, stageFile, before, backup.encrypted)
	if err != nil {
		return err
	}
	defer stage.close()
	if sound, err := holds(ctx, backup, before, writeTo(stage)); !sound {
		return cmp.Or(err, altered)
	}
	if err := mustEqual(ctx, stage, backup, misread(g.evidence.Path(stageFile))); err != nil {
		return err
	}
	return g.evidence.Rename(stageFile, sourceFile)
}

func misread(path string) error {
	return errs.New(errs.IO, "%q does not read back as it was written", path).
		WithHint("stop any program that writes it, check the disk, then try again")
}

// recreate writes a missing target whole, so it is never torn.
func (g *guard) recreate(source io.Reader, logs map[string]Content) error {
	if err := removeLogs(g.root, g.Intent.Target, logs); err != nil {
		return err
	}
	batch := g.root.NewBatch()
	defer batch.Abort()
	if err := batch.Write(g.Intent.Target, source, g.Intent.Mode, fsguard.Stat{}); err != nil {
		return err
	}
	return batch.Commit()
}

// saveReplaced keeps, at their own offsets, the blocks that are about to be
// overwritten. After a crash they tell our own tear from somebody's new work.
func (g *guard) saveReplaced(ctx context.Context, file *held, source *copyFile, secret bool) error {
	if secret && !source.encrypted { // the command added it
		if err := g.needKey(ctx, file); err != nil {
			return err
		}
	}
	if err := g.evidence.RemoveAll(replacedFile); err != nil {
		return err
	}
	replaced, err := g.createCopy(ctx, replacedFile, g.Intent.Before, secret || source.encrypted)
	if err != nil {
		return err
	}
	defer replaced.close()
	save := writeTo(replaced)
	err = walk(ctx, file, unlike(source, func(offset int64, block, _ []byte) error { return save(offset, block) }))
	if err == nil {
		err = replaced.disk.Sync()
	}
	if err != nil {
		return err
	}
	return g.evidence.SyncDir(workFolder)
}

// checkTear refuses a target unless each byte is the one being restored or the
// one being replaced. Where none was replaced a zero passes, as a power cut may
// leave in a file that was growing.
func (g *guard) checkTear(ctx context.Context, file *held, source io.ReaderAt) error {
	refusal := g.movedOn(file.address)
	replaced, err := g.openCopy(ctx, replacedFile, g.Intent.Before)
	var noKey *vault.KeyError
	switch {
	case errors.Is(err, os.ErrNotExist), errors.Is(err, vault.ErrDamaged):
		return refusal
	case errors.As(err, &noKey):
		return errs.New(errs.CodeOf(err), "%q is torn, and what the rollback replaced is encrypted: %w", file.address, noKey).
			WithHint("%s; or %s", bringKey, errs.HintOf(refusal))
	case err != nil:
		return err
	}
	defer replaced.close()
	old := make([]byte, blockSize)
	return walk(ctx, file, unlike(source, func(offset int64, block, restored []byte) error {
		read, err := vault.ReadBlock(replaced, old, offset)
		// An encrypted block that was never saved reads as damaged. Either way it vouches for nothing.
		if err != nil && !errors.Is(err, vault.ErrDamaged) {
			return err
		}
		clear(old[len(read):])
		for i, b := range block {
			if b != old[i] && (i >= len(restored) || b != restored[i]) {
				return refusal
			}
		}
		return nil
	}))
}

// overwrite is the product's one write in place. It writes only the blocks
// that differ, which keeps the time for which the file is torn short.
func overwrite(ctx context.Context, file *held, source io.ReaderAt, size int64) error {
	write := writeTo(file)
	err := walk(ctx, source, unlike(file, func(offset int64, block, _ []byte) error { return write(offset, block) }))
	if err != nil {
		return err
	}
	if err := file.Truncate(size); err != nil {
		return err
	}
	st, err := file.Stat()
	if err == nil && st.Perm != file.stat.Perm { // a write clears setuid and setgid
		err = file.Chmod(file.stat.Perm)
	}
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		return err
	}
	return mustEqual(ctx, file, source, misread(string(file.address)))
}
