package hook

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
)

// Failures have a file and a lock of their own, since the ledger or the
// writers' lock may be what failed.
const (
	failureFile = "hook-failures.json"
	failureLock = "hook-failures.lock"
	failureWait = 2 * time.Second
)

// note adds a failure to the workspace's state or, since that may be read-only or
// full and so the very cause, to a spare folder.
func note(ctx context.Context, w *engine.Workspace, f Failure) error {
	folder, err := w.MakeFolder(ctx)
	if err == nil && amendFailures(ctx, folder, f.addTo) == nil {
		return nil
	}
	if err := spares(ctx).MkdirAll("", 0o700); err != nil {
		return err
	}
	if folder = spare(ctx, w.Root()); folder == nil {
		return errors.New("the spare folder is not private")
	}
	return amendFailures(ctx, folder, f.addTo)
}

func spares(ctx context.Context) *fsguard.Store {
	return fsguard.OpenStore(ctx, os.TempDir()).Sub(fmt.Sprintf("sprawl-hook-failures-%d", os.Geteuid()))
}

// spare returns the spare folder of a workspace or a run, or nil unless the user has a
// private place for those. On Windows all of the temporary folder is.
func spare(ctx context.Context, of string) *fsguard.Store {
	st, _ := spares(ctx).Info("")
	if uid := os.Geteuid(); st.Kind != fsguard.Folder || uid >= 0 && (int(st.UID) != uid || st.Perm&0o077 != 0) {
		return nil
	}
	return spares(ctx).Sub(fmt.Sprintf("%x", sha256.Sum256([]byte(of))))
}

// failureFolders returns where the workspace's failures may be.
func failureFolders(ctx context.Context, w *engine.Workspace) []*fsguard.Store {
	state, _ := w.Folder(ctx) // a store that cannot be found fails the caller's own work
	return slices.DeleteFunc([]*fsguard.Store{state, spare(ctx, w.Root())}, func(folder *fsguard.Store) bool { return folder == nil })
}

// remembered returns the workspace's failures, newest first.
func remembered(ctx context.Context, w *engine.Workspace) (all []Failure) {
	for _, folder := range failureFolders(ctx, w) {
		all = append(all, readFailures(folder)...)
	}
	slices.SortStableFunc(all, func(a, b Failure) int { return b.Last.Compare(a.Last) })
	return all
}

func readFailures(folder *fsguard.Store) (all []Failure) {
	data, err := folder.ReadFile(failureFile)
	if err == nil {
		err = json.Unmarshal(data, &all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unreadable(errs.Corrupt, err)
	}
	return all
}

// unreadable stands in for the failures in a record that cannot be read.
func unreadable(code errs.Code, err error) []Failure {
	return []Failure{{Code: code, Message: "the record of failures cannot be read: " + err.Error(), Count: 1}}
}

func amendFailures(ctx context.Context, folder *fsguard.Store, change func([]Failure) []Failure) error {
	return locked(ctx, folder, func() error {
		data, err := json.Marshal(change(readFailures(folder)))
		if err != nil {
			return err
		}
		return folder.WriteFile(failureFile, data, 0o666)
	})
}

// locked runs f as the only hook that writes its own files in the folder.
func locked(ctx context.Context, folder *fsguard.Store, f func() error) error {
	lock, err := folder.Lock(ctx, failureLock, failureWait)
	if err != nil {
		return err
	}
	return errors.Join(f(), lock.Unlock())
}
