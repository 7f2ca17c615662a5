package sealed

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// restore gives the target the bytes of the backup's copy. file is nil if it
// is missing, and now is what it holds.
func (g *guard) restore(ctx context.Context, file *held, now Content, logs map[string]Content) error {
	target, size := g.Intent.Target, g.Intent.Before.Size
	source, err := g.evidence.OpenHandle(sourceFile, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := needSpace(g.folderOf(target), max(0, size-now.Size), "the restored file"); err != nil {
		return err
	}
	if file == nil {
		return g.recreate(io.NewSectionReader(source, 0, size), logs)
	}

	if g.State == Applied {
		err = g.saveReplaced(ctx, file, source)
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
	if sound, err := g.sound(ctx, sourceFile); sound || err != nil {
		return err
	}
	if err := errors.Join(g.evidence.RemoveAll(stageFile), g.evidence.RemoveAll(sourceFile)); err != nil {
		return err
	}
	if err := needSpace(g.evidence, g.Intent.Before.Size, "a working copy of the backup"); err != nil {
		return err
	}
	backup, err := g.evidence.OpenHandle(backupFile, os.O_RDONLY, 0)
	if errors.Is(err, os.ErrNotExist) {
		return g.damaged([]Drift{g.missing(backupFile)})
	} else if err != nil {
		return err
	}
	defer backup.Close()
	stage, err := g.evidence.OpenHandle(stageFile, os.O_RDWR|os.O_CREATE|os.O_EXCL, privateFile)
	if err != nil {
		return err
	}
	defer stage.Close()
	content, err := digest(ctx, backup, writeTo(stage))
	if err == nil {
		err = g.damaged(g.backupDrift(g.Guard, content))
	}
	if err == nil {
		err = mustEqual(ctx, stage, backup, misread(g.evidence.Path(stageFile)))
	}
	if err != nil {
		return err
	}
	return g.evidence.Rename(stageFile, sourceFile)
}

// sound reports whether a file of the evidence holds what was backed up.
func (g *guard) sound(ctx context.Context, name string) (bool, error) {
	content, err := g.contentOf(ctx, name)
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return content == g.Intent.Before, err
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
func (g *guard) saveReplaced(ctx context.Context, file *held, source io.ReaderAt) error {
	replaced, err := g.evidence.OpenHandle(replacedFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, privateFile)
	if err != nil {
		return err
	}
	defer replaced.Close()
	save := writeTo(replaced)
	err = walk(ctx, file, unlike(source, func(offset int64, block, _ []byte) error { return save(offset, block) }))
	if err == nil {
		err = replaced.Sync()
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
	replaced, err := g.evidence.OpenHandle(replacedFile, os.O_RDONLY, 0)
	if errors.Is(err, os.ErrNotExist) {
		return refusal
	} else if err != nil {
		return err
	}
	defer replaced.Close()
	old := make([]byte, blockSize)
	return walk(ctx, file, unlike(source, func(offset int64, block, restored []byte) error {
		read, err := readBlock(replaced, old, offset)
		if err != nil {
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
