package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
)

// GoneHint is the way out for a workspace whose folder is gone.
const GoneHint = "if a step deleted it, `sprawlctl undo` brings it back; otherwise `sprawlctl recover` does"

// GitStoreHint is for a folder that has no checkpoints, and may have had some.
const GitStoreHint = "a git store goes with its .git, so nothing brings either back"

var errCameOrWent = errors.New("the folder was made or deleted while the writer waited")

// NeedFolder refuses work that would take the stand-in of a missing folder for its files.
func NeedFolder(o owner.Owner) error {
	if !o.Gone() {
		return nil
	}
	return errs.New(errs.NotFound, "the folder %q is gone", o.Root()).WithHint(GoneHint)
}

// checkGone refuses a missing folder unless it was deleted and its store was not.
func (w *Workspace) checkGone(ctx context.Context, o owner.Owner) error {
	if o.StateID() != "" {
		return nil // its store is the main folder's
	}
	e, err := inHome(ctx, o.Root())
	if err != nil {
		return err
	}
	if e == nil {
		return w.noStore(ctx)
	}
	if _, state := e.Locate(); state == home.Unreachable {
		return errs.New(errs.NotFound, "the folder %q cannot be reached, and its filesystem may not be mounted", o.Root()).
			WithHint("mount it; if it is lost for good, see `sprawlctl recover`")
	}
	return nil
}

func (w *Workspace) noStore(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.served.kind != store.Git {
		return noFolder(ctx, w.root)
	}
	return errs.New(errs.NotFound, "the folder %q is gone, and its checkpoints went with it: a git store keeps them in .git", w.root).
		WithHint("if it was moved, work there; a store in the home outlives its folder, see `sprawlctl store move home`")
}

// noFolder is the error for a missing path that leads to no workspace.
func noFolder(ctx context.Context, path string) error {
	if err := removedAt(ctx, path); err != nil {
		return err
	}
	entries, _ := homeEntries(ctx) // they only add a hint
	for _, e := range entries {
		was := string(e.Folder)
		if _, inside := fsguard.Below(was, path); !inside && !e.Within(path) {
			continue
		}
		switch now, state := e.Locate(); {
		case now != was:
			return errs.New(errs.NotFound, "there is no folder %q: the workspace %q is now %q", path, was, now).
				WithHint("work there; `sprawlctl recover` is for one that was deleted")
		case state != home.Present && e.Within(path):
			return errs.New(errs.NotFound, "there is no folder %q, which held the workspace %q", path, was).WithHint("name that one: %s", GoneHint)
		}
	}
	return errs.New(errs.NotFound, "there is no folder %q, and the home has no checkpoints of it", path).
		WithHint("check the path; with a git store, the checkpoints were in .git and went with the folder")
}

// openRoot sets the transaction's Root. While the folder is gone that is an empty
// stand-in, so that a capture finds everything deleted.
func (tx *Tx) openRoot(ctx context.Context) (err error) {
	if !tx.Owner.Gone() {
		tx.Root, err = OpenRoot(ctx, tx.Owner)
		return err
	}
	if tx.standIn, err = os.MkdirTemp("", "sprawl-gone-"); err != nil {
		return err
	}
	tx.Root, err = fsguard.OpenRoot(ctx, tx.standIn)
	return err
}

func (tx *Tx) closeRoot() {
	if tx.Root != nil {
		_ = tx.Root.Close() // only read through
	}
	if tx.standIn != "" {
		_ = os.Remove(tx.standIn) // it is empty, and among temporary files
		tx.standIn = ""
	}
}

// changeFolder gives the transaction its owner and root as they are after change.
// Windows removes no folder that is open.
func (tx *Tx) changeFolder(ctx context.Context, change func() error) (*fsguard.Root, error) {
	tx.closeRoot()
	failed := change()
	ctx = context.WithoutCancel(ctx) // the step has yet to be closed
	o, err := tx.workspace.owner(ctx)
	if err == nil {
		tx.Owner = o
		err = tx.openRoot(ctx)
	}
	return tx.Root, errors.Join(failed, err)
}

// MakeFolder makes the workspace's folder if it is gone, and returns the new Root.
// The home follows once the transaction has succeeded.
func (tx *Tx) MakeFolder(ctx context.Context, perm uint32) (*fsguard.Root, error) {
	if !tx.Owner.Gone() {
		return tx.Root, owner.MakeFolder(ctx, tx.Owner, perm)
	}
	for path := tx.Owner.Root(); owner.Gone(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		st, _ := fsguard.OpenStore(ctx, path).Info("") // any error comes again below
		if st.Kind != fsguard.Missing {
			return tx.Root, errs.New(errs.Conflict, "nothing was written: the %s %q stands in the folder's way", st.Kind, path).WithHint("move it away")
		}
	}
	return tx.changeFolder(ctx, func() error { return owner.MakeFolder(ctx, tx.Owner, perm) })
}

// RemoveFolder removes the workspace's folder if it is empty, and returns the new Root.
func (tx *Tx) RemoveFolder(ctx context.Context) (*fsguard.Root, error) {
	if tx.place.entry != nil { // only its path will lead to the store, and that may be new
		if _, err := claimInHome(ctx, tx.Owner, tx.place.entry); err != nil {
			return tx.Root, err
		}
	}
	return tx.changeFolder(ctx, func() error { return owner.RemoveFolder(ctx, tx.Owner) })
}

// A served is the folder and the store that a workspace has been working on.
type served struct {
	folder fsguard.Stat
	kind   store.Kind
	// history names a store that outlives the folder; it is "" for any other.
	history string
}

// serve reports whether the owner's folder is the one that was opened, or has its
// history. If so it is the one from now on.
func (w *Workspace) serve(o owner.Owner, folder fsguard.Stat, at place) bool {
	now := served{folder: folder, kind: at.location().Kind}
	if at.entry != nil || o.StateID() != "" {
		now.history = at.Folder(o.StateID()).Root()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	was := w.served
	sameFolder := folder.Inode == was.folder.Inode && folder.Device == was.folder.Device
	if !sameFolder && (now.history == "" || now.history != was.history) {
		return false
	}
	w.served = now
	return true
}
