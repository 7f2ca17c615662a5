package sealed

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/vault"
)

// A copyFile is a file of the evidence that has bytes of the target. It reads and
// writes those bytes, whether or not it keeps them encrypted.
type copyFile struct {
	vault.Storage
	disk      *fsguard.Handle
	encrypted bool
}

func (c *copyFile) close() { _ = c.disk.Close() } // what must last has been synced

// labelOf marks the encrypted copies of a change. No file starts with a hash of its
// own digest, so a plain backup is never taken for an encrypted one.
func labelOf(before Content) vault.Label { return sha256.Sum256([]byte(before.SHA256)) }

// copySize is the most room that a copy of that many bytes takes.
func copySize(size int64) int64 { return vault.FileSize(size) }

// createCopy makes a new file for the change whose backup holds before.
func (p location) createCopy(ctx context.Context, name string, before Content, encrypted bool) (_ *copyFile, err error) {
	var key vault.FileKey
	if encrypted { // first, so that a key that fails leaves no file
		if key, err = vault.LoadFileKey(ctx); err != nil {
			return nil, err
		}
	}
	disk, err := p.evidence.OpenHandle(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, privateFile)
	if err != nil {
		return nil, err
	}
	c := &copyFile{disk, disk, encrypted}
	if encrypted {
		c.Storage, err = key.Create(disk, labelOf(before))
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// openCopy goes by what the file is, and not by today's policy.
func (p location) openCopy(ctx context.Context, name string, before Content) (*copyFile, error) {
	disk, err := p.evidence.OpenHandle(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	c := &copyFile{Storage: disk, disk: disk}
	c.encrypted, err = vault.IsFile(disk, labelOf(before))
	if c.encrypted {
		c.Storage, err = vault.OpenFile(ctx, disk)
	}
	if err == nil {
		return c, nil
	}
	c.close()
	if lacksKey(err) {
		return nil, errs.New(errs.CodeOf(err), "the backup of %q is encrypted, and %w", p.name, err).
			WithHint("%s; or give up the rollback with `sprawlctl guard complete %s`", bringKey, p.name)
	}
	return nil, err
}

const bringKey = "put the key file back, or name it in SPRAWL_KEY_FILE"

func lacksKey(err error) bool { return errors.As(err, new(*vault.KeyError)) }

// sound reports whether a file of the evidence holds what was backed up.
func (p location) sound(ctx context.Context, name string, before Content) (bool, error) {
	file, err := p.openCopy(ctx, name, before)
	if err == nil {
		defer file.close()
		return holds(ctx, file, before, nil)
	}
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, vault.ErrDamaged) {
		return false, nil
	}
	return false, err
}

// holds is [digest] for a copy, whose content is known.
func holds(ctx context.Context, file io.ReaderAt, want Content, visit visitor) (bool, error) {
	content, err := digest(ctx, file, visit)
	if errors.Is(err, vault.ErrDamaged) {
		return false, nil
	}
	return err == nil && content == want, err
}

// backupIntact is sound for the backup, but settles for checksums if there is no key.
func (p location) backupIntact(ctx context.Context, before Content) (bool, error) {
	sound, err := p.sound(ctx, backupFile, before)
	if !lacksKey(err) {
		return sound, err
	}
	disk, err := p.evidence.OpenHandle(backupFile, os.O_RDONLY, 0)
	if err != nil {
		return false, err
	}
	defer disk.Close()
	err = vault.CheckFile(ctx, disk, before.Size)
	if errors.Is(err, vault.ErrDamaged) {
		return false, nil
	}
	return err == nil, err
}
