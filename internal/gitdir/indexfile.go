package gitdir

import (
	"context"
	"errors"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

const indexName = "index"

// A RawIndex is the index as it lies on disk.
type RawIndex struct {
	Data       []byte // nil if there is no index
	SharedName string // of the file that holds the rest of a split index
	Shared     []byte
	Mtime      int64 // when git wrote it, or earlier, in nanoseconds; 0 if unknown
}

// IndexStat tells cheaply whether the index has changed.
func (d *Dir) IndexStat() (fsguard.Stat, error) { return d.Git.Info(indexName) }

// ReadIndex reads the index without decoding it.
func (d *Dir) ReadIndex() (RawIndex, error) {
	for attempt := 0; ; attempt++ {
		st, err := d.IndexStat()
		if err != nil {
			return RawIndex{}, err
		}
		data, err := d.Git.ReadFile(indexName)
		if absent(err) {
			return RawIndex{}, nil
		}
		if err != nil {
			return RawIndex{}, err
		}
		frame, err := frameIndex(data)
		if err != nil {
			return RawIndex{}, indexError(err)
		}
		raw := RawIndex{Data: data, SharedName: frame.sharedName(), Mtime: st.Mtime}
		if raw.SharedName == "" {
			return raw, nil
		}
		// Git may have split the index anew and expired this shared one.
		raw.Shared, err = d.Git.ReadFile(raw.SharedName)
		if !absent(err) {
			return raw, err
		}
		if attempt == raceRetries {
			return RawIndex{}, indexError(errors.New(raw.SharedName + " is missing"))
		}
	}
}

// An IndexLock is git's index.lock, holding the next index.
type IndexLock struct {
	locker *locker // nil once committed or aborted
	target string
}

// LockIndex writes and syncs next, then takes git's lock on the index, or
// fails with [errs.Busy] after wait. The caller checks that the index is still
// what it was and then commits.
func (d *Dir) LockIndex(ctx context.Context, wait time.Duration, next RawIndex) (*IndexLock, error) {
	if err := d.provideShared(next); err != nil {
		return nil, err
	}
	l, err := newLocker(d.Common.Replacing(d.Git.Path(indexName)), next.Data, next.safeTime())
	if err != nil {
		return nil, err
	}
	target := d.fromCommon(d.Git, indexName)
	if err := l.lock(ctx, target, wait); err != nil {
		l.close()
		return nil, err
	}
	return &IndexLock{l, target}, nil
}

// provideShared makes sure that the shared index of next is there and too new
// for git to expire. It is named after its content, so it needs no lock, and
// the name is taken from the index itself so that it cannot be a path.
func (d *Dir) provideShared(next RawIndex) error {
	if next.Data == nil {
		return nil
	}
	frame, err := frameIndex(next.Data)
	if err != nil {
		return indexError(err)
	}
	if frame.sharedName() == "" {
		return nil
	}
	if _, err := next.Decode(); err != nil {
		return err
	}
	return d.Git.WriteFile(frame.sharedName(), next.Shared, 0o666)
}

// Commit durably installs the next index, or removes the index if its Data was
// nil, and frees the lock.
func (l *IndexLock) Commit() error {
	if l.locker == nil {
		return errs.New(errs.Invalid, "the index lock was already committed or aborted")
	}
	defer l.Abort()
	if l.locker.content != nil {
		return l.locker.commit(l.target)
	}
	if err := l.locker.common.Remove(l.target); err != nil && !absent(err) {
		return err
	}
	if err := l.locker.unlock(l.target); err != nil {
		return err
	}
	return syncFolderOf(l.locker.common, l.target)
}

// Abort frees the lock. It is harmless after Commit.
func (l *IndexLock) Abort() {
	if l.locker != nil {
		l.locker.close()
		l.locker = nil
	}
}
