package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

// retiredFile, in the owner's state folder, says that what is there is no store.
// A store in the owner's git wins over one in the home, so writing or removing
// this file is the one step that moves it.
const retiredFile = "retired"

// twinFile, beside it, is there while a move has a copy of the store in the home,
// and says which. It lets the next writer clear up after a move that died.
const twinFile = "twin"

// Probe reports whether the owner's git folder has a store, and whether a move has
// left something to clear up.
func Probe(git *owner.GitDir) (present, unfinished bool, err error) {
	names, err := git.Common.Names(stateFolder)
	if slices.Contains(names, retiredFile) {
		return false, true, err
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return name == formatFile || name == "ledger" || name == worktreesFolder || name == "sealed"
	}), slices.Contains(names, twinFile), err
}

// A Twin is the folder in the home that a [Git] store is moving to or from.
type Twin struct {
	Path string
	// Of is the workspace's folder, which tells it from a copy made meanwhile.
	Of string
}

// SetTwin notes the twin of a [Git] store.
func (tx *Tx) SetTwin(t Twin) error {
	return tx.shared.WriteFile(twinFile, []byte(t.Path+"\x00"+t.Of), 0o666)
}

// DropTwin calls drop, and then forgets the twin. A step that a dead move took may
// not be durable, and must be before anything is removed on the strength of it.
func (tx *Tx) DropTwin(drop func(Twin) error) error {
	note, err := tx.shared.ReadFile(twinFile)
	if err := cmp.Or(err, tx.shared.SyncDir("")); err != nil {
		return err
	}
	path, of, _ := strings.Cut(string(note), "\x00")
	if err := drop(Twin{path, of}); err != nil {
		return err
	}
	return tx.shared.Remove(twinFile)
}

// Retire makes a [Git] store none.
func (tx *Tx) Retire() error { return tx.shared.WriteFile(retiredFile, nil, 0o666) }

// Revive makes a retired [Git] store the workspace's.
func (tx *Tx) Revive() error {
	if err := tx.shared.Remove(retiredFile); err != nil {
		return err
	}
	return tx.shared.SyncDir("")
}

// Empty removes a retired store's state. Its lock stays until [Tx.End].
func (tx *Tx) Empty() error {
	names, err := tx.shared.Names("")
	for _, name := range names {
		if name != retiredFile && name != lockFile {
			err = cmp.Or(err, tx.shared.RemoveAll(name))
		}
	}
	if err := cmp.Or(err, tx.shared.SyncDir("")); err != nil {
		return err
	}
	if err := tx.Revive(); err != nil {
		return err
	}
	// Whoever waits for this lock notices that it has lost its name. Windows keeps it.
	if tx.shared.Remove(lockFile) == nil {
		_ = tx.shared.Remove("")
	}
	return nil
}

// CopyTo durably gives an empty store of the other kind, and of the same owner,
// all that this one holds.
func (tx *Tx) CopyTo(ctx context.Context, to *Tx) error {
	refs, err := tx.Git.Refs(history.Pins)
	if err != nil {
		return err
	}
	pin := func() error { return to.pin(ctx, refs) }
	if err := copyState(ctx, tx.shared, to.shared, ""); err != nil {
		return err
	}
	if err := tx.copyPrivate(ctx, to); err != nil {
		return err
	}
	if to.Kind == Home {
		if err := to.Mirror(ctx); err != nil {
			return err
		}
		return pin()
	}
	objects, err := tx.whole(ctx, owner.Tips(refs))
	if err == nil {
		err = tx.omitOwned(ctx, objects)
	}
	if err != nil {
		return err
	}
	return tx.Objects.CopyTo(ctx, to.Objects, objects, pin)
}

// AdoptPins gives a [Home] store the pins that lie in the owner's repository with
// no store, which a failed move would otherwise remove with its own.
func (tx *Tx) AdoptPins(ctx context.Context) error {
	refs, err := tx.Owner.Refs(history.Pins)
	if err := cmp.Or(err, tx.Mirror(ctx)); err != nil {
		return err
	}
	return tx.pin(ctx, refs)
}

func (tx *Tx) pin(ctx context.Context, refs []owner.Ref) error {
	pins := map[string]pack.ID{}
	for _, ref := range refs {
		pins[ref.Name] = ref.ID
	}
	return tx.Git.PinAll(ctx, pins)
}

// stays reports whether a file or folder of the state belongs to its place.
func stays(name string) bool {
	inWorktree := strings.HasPrefix(name, worktreesFolder+"/") && strings.Count(name, "/") == 2
	if !inWorktree && strings.Contains(name, "/") {
		return fsguard.Temporary(path.Base(name))
	}
	return slices.Contains([]string{lockFile, retiredFile, twinFile, annexFile, givenFolder, "cache", "drafts", "packs"}, path.Base(name))
}

func copyState(ctx context.Context, from, to *fsguard.Store, folder string) error {
	names, err := from.Names(folder)
	if err := cmp.Or(err, ctx.Err(), to.MakeDirs(folder)); err != nil {
		return err
	}
	for _, name := range names {
		name = path.Join(folder, name)
		st, err := from.Info(name)
		switch {
		case err != nil || stays(name):
		case st.Kind == fsguard.Folder:
			err = copyState(ctx, from, to, name)
			if err == nil && st.Perm&0o077 == 0 {
				err = to.SetPerm(name, st.Perm)
			}
		case path.Base(name) == formatFile:
			err = copyWhole(from, to, name, st.Perm)
		case st.Kind == fsguard.File:
			err = copyFile(from, to, name, st.Perm)
		}
		if err != nil {
			return err
		}
	}
	return to.SyncDir(folder)
}

// copyWhole is for a file that must never be seen in part. A torn format file would
// stop even the writer who clears up.
func copyWhole(from, to *fsguard.Store, name string, perm uint32) error {
	data, err := from.ReadFile(name)
	if err != nil {
		return err
	}
	return to.WriteFile(name, data, perm)
}

func copyFile(from, to *fsguard.Store, name string, perm uint32) error {
	source, err := from.OpenHandle(name, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.OpenHandle(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}

// CheckIdle fails if a process holds a lock of any workspace other than the
// writers': it would not follow the store.
func (tx *Tx) CheckIdle() error {
	ids, err := tx.IDs()
	for _, id := range ids {
		for _, folder := range []string{"leases", "guard"} {
			locks := tx.Folder(id).Sub(folder)
			names, listErr := locks.Names("")
			err = cmp.Or(err, listErr)
			for _, name := range names {
				if held, _ := locks.Locked(name); held {
					return errs.New(errs.Busy, "a step, a fork or a guarded change is under way in the workspace").WithHint("try again once it has ended")
				}
			}
		}
	}
	return err
}
