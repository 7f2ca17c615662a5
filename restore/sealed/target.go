package sealed

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// A held file is a target that is open to write, and locked so that no database
// engine uses it meanwhile. SQLite locks some bytes of the main file for every
// transaction, and in WAL mode for as long as it is connected.
type held struct {
	*fsguard.Handle
	address fsguard.Address
	stat    fsguard.Stat // when it was locked
}

// hold opens and locks a target. A missing one is [errs.NotFound].
func hold(root *fsguard.Root, a fsguard.Address) (*held, error) {
	h, err := root.OpenInPlace(a)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errs.New(errs.NotFound, "there is no file %q", a).
			WithHint("name the file that will change; create it empty if it is new")
	case errors.Is(err, fs.ErrPermission):
		return nil, errs.New(errs.Precondition, "a rollback could not write %q: %w", a, fs.ErrPermission).
			WithHint("make it writable with chmod u+rw, then try again")
	case err != nil:
		return nil, err
	}
	file := &held{Handle: h, address: a}
	locked, err := h.TryLockBytes()
	if locked {
		file.stat, err = h.Stat()
	} else if err == nil {
		err = errs.New(errs.Busy, "%q is in use: another program has locked it", a).
			WithHint("stop the programs that have it open, then try again")
	}
	if err != nil {
		file.release()
		return nil, err
	}
	return file, nil
}

// release cannot lose anything: what was written has been synced.
func (f *held) release() { _ = f.Close() }

// checkStill refuses a file that was written or replaced since it was locked,
// as a program that takes no locks may do.
func (f *held) checkStill(root *fsguard.Root) error {
	now, err := root.Lstat(f.address)
	if err == nil && now != f.stat {
		return f.moving()
	}
	return err
}

func (f *held) moving() error {
	return errs.New(errs.Busy, "%q changed while it was being copied", f.address).
		WithHint("stop the program that writes it, then try again")
}

// measure returns the content of a, which is zero unless a is a regular file.
// With flush set that content is made durable: a receipt must not outlive it.
func measure(ctx context.Context, root *fsguard.Root, a fsguard.Address, flush bool) (Content, fsguard.Stat, error) {
	st, err := root.Lstat(a)
	if errors.Is(err, errs.Alias) { // a parent has become a link
		return Content{}, fsguard.Stat{}, nil
	} else if err != nil || st.Kind != fsguard.File {
		return Content{}, st, err
	}
	h, err := root.Open(a)
	if err != nil {
		return Content{}, st, err
	}
	defer h.Close()
	var content Content
	err = beside(ctx, func(ctx context.Context) (err error) {
		content, err = digest(ctx, h, nil)
		return err
	}, func() error {
		if !flush {
			return nil
		}
		return syncAt(root, h, a)
	})
	return content, st, err
}

// syncAt syncs the file at a, which h has open to read.
func syncAt(root *fsguard.Root, h *fsguard.Handle, a fsguard.Address) error {
	err := h.Sync()
	if errors.Is(err, fs.ErrPermission) { // Windows flushes only for a writer
		if h, err = root.OpenInPlace(a); err != nil {
			return nil // what cannot be written is as durable as we can make it
		}
		defer h.Close()
		err = h.Sync()
	}
	return err
}
