package sealed

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/stage/sqlite"
)

// liveLogs returns the content of the target's live logs, by suffix.
//
// An SQLite database is its main file together with any live log beside it: a
// WAL holds commits that the file lacks, and a hot journal undoes a transaction
// that the file holds in part. SQLite pairs them by name alone, so a log must
// neither be missing from a backup nor outlive the content it was written for.
func liveLogs(ctx context.Context, root *fsguard.Root, target fsguard.Address, flush bool) (map[string]Content, error) {
	logs := map[string]Content{}
	for suffix, magic := range map[string]string{sqlite.WAL: sqlite.WALMagic, sqlite.Journal: sqlite.JournalMagic} {
		a := target + fsguard.Address(suffix)
		start, err := startOf(root, a)
		if err != nil {
			return nil, err
		}
		// In PERSIST mode a finished journal stays, with its header zeroed.
		if len(start) == 0 || suffix == sqlite.Journal && start[0] == 0 {
			continue
		}
		// An encrypted database is known only by its log, and the "-journal"
		// beside a file that is no database is somebody's own.
		if !bytes.HasPrefix(start, []byte(magic)) {
			if start, err = startOf(root, target); err != nil {
				return nil, err
			} else if string(start) != sqlite.MainMagic {
				continue
			}
		}
		if logs[suffix], _, err = measure(ctx, root, a, flush); err != nil {
			return nil, err
		}
	}
	return logs, nil
}

// startOf returns the first bytes of a, and none if it is no regular file.
func startOf(root *fsguard.Root, a fsguard.Address) ([]byte, error) {
	// A name too long to take a suffix has no log; other causes show on the target.
	if st, _ := root.Lstat(a); st.Kind != fsguard.File {
		return nil, nil
	}
	h, err := root.Open(a)
	if err != nil {
		return nil, err
	}
	defer h.Close()
	return vault.ReadBlock(h, make([]byte, len(sqlite.MainMagic)), 0)
}

// checkNoLog refuses a database whose main file is not the whole of it.
func checkNoLog(ctx context.Context, root *fsguard.Root, target fsguard.Address) error {
	logs, err := liveLogs(ctx, root, target, false)
	if suffix, found := newLog(logs, nil); found {
		return errs.New(errs.Precondition, "%q is not whole without its log %q", target, string(target)+suffix).
			WithHint(`do not delete the log: fold it in with sqlite3 FILE "PRAGMA wal_checkpoint(TRUNCATE)", then try again`)
	}
	return err
}

// newLog finds a log that is not among those known.
func newLog(logs, known map[string]Content) (suffix string, found bool) {
	for _, suffix := range slices.Sorted(maps.Keys(logs)) {
		if logs[suffix] != known[suffix] {
			return suffix, true
		}
	}
	return "", false
}

// removeLogs durably removes logs. The WAL's index may stay: SQLite rebuilds it
// when it finds no other connection.
func removeLogs(root *fsguard.Root, target fsguard.Address, logs map[string]Content) error {
	batch := root.NewBatch()
	defer batch.Abort()
	for suffix := range logs {
		a := target + fsguard.Address(suffix)
		st, err := root.Lstat(a)
		if err == nil {
			err = batch.Remove(a, st)
		}
		if err != nil {
			return err
		}
	}
	return batch.Commit()
}
