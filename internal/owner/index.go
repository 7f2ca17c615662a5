package owner

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

const indexName = "index"

// IndexStat tells cheaply whether the index has changed.
func (d *GitDir) IndexStat() (fsguard.Stat, error) { return d.Git.Info(indexName) }

// ReadIndex reads the index without decoding it.
func (d *GitDir) ReadIndex() (gitindex.File, error) {
	for attempt := 0; ; attempt++ {
		st, err := d.IndexStat()
		if err != nil {
			return gitindex.File{}, err
		}
		data, err := d.Git.ReadFile(indexName)
		if absent(err) {
			return gitindex.File{SHA256: d.SHA256}, nil
		}
		if err != nil {
			return gitindex.File{}, err
		}
		raw := gitindex.File{Data: data, Mtime: st.Mtime, SHA256: d.SHA256}
		raw.SharedName, err = raw.Link()
		if raw.SharedName == "" {
			return raw, err
		}
		// Git may have split the index anew and expired this shared one.
		raw.Shared, err = d.Git.ReadFile(raw.SharedName)
		if !absent(err) {
			return raw, err
		}
		if attempt == raceRetries {
			return gitindex.File{}, gitindex.Damaged(errors.New(raw.SharedName + " is missing"))
		}
	}
}

// indexWait is how long a running git may keep us from index.lock.
const indexWait = 3 * time.Second

// SwapIndex installs next under index.lock, provided that the index still has
// the entries with that digest and HEAD is still at.
func (d *GitDir) SwapIndex(ctx context.Context, objects *pack.Store, at Head, entries string, next gitindex.File) error {
	batch := objects.NewBatch()
	defer batch.Close()
	if err := provideEmptyBlob(objects, batch, next); err != nil {
		return err
	}
	lock, err := d.LockIndex(ctx, indexWait, next)
	if err != nil {
		return err
	}
	defer lock.Abort()
	head, err := d.Head()
	if err != nil {
		return err
	}
	if head != at {
		return ChangedMeanwhile("HEAD")
	}
	if err := d.compareIndex(entries); err != nil {
		return err
	}
	return lock.Commit()
}

// ChangedMeanwhile is the error for something that git has changed since it was read.
func ChangedMeanwhile(what string) error {
	return errs.New(errs.Busy, "git changed %s meanwhile", what).WithHint("try again")
}

// compareIndex fails unless the index has the entries with that digest.
func (d *GitDir) compareIndex(entries string) error {
	raw, err := d.ReadIndex()
	if err != nil {
		return err
	}
	index, err := raw.Decode()
	if err != nil {
		return err
	}
	if index.Digest() != entries {
		return ChangedMeanwhile("the index")
	}
	return nil
}

// provideEmptyBlob stores the blob that an intent-to-add entry names. No ref
// holds it, so git gc has pruned it or may be about to.
func provideEmptyBlob(objects *pack.Store, batch *pack.Batch, index gitindex.File) error {
	empty := pack.Hash(plumbing.BlobObject, nil)
	if !index.IntendsToAdd() {
		return nil
	}
	if objects.SHA256() {
		return objects.WriteLoose(0, strings.NewReader(""))
	}
	if err := batch.Add(plumbing.BlobObject, empty, nil); err != nil {
		return err
	}
	return batch.Flush()
}

// An IndexLock is git's index.lock, holding the next index.
type IndexLock struct {
	locker *locker // nil once committed or aborted
	target string
}

// LockIndex writes and syncs next, then takes git's lock on the index, or
// fails with [errs.Busy] after wait. The caller checks that the index is still
// what it was and then commits.
func (d *GitDir) LockIndex(ctx context.Context, wait time.Duration, next gitindex.File) (*IndexLock, error) {
	if err := d.provideShared(next); err != nil {
		return nil, err
	}
	l, err := newLocker(d.Common.Replacing(d.Git.Path(indexName)), next.Data, next.SafeTime())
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
func (d *GitDir) provideShared(next gitindex.File) error {
	if next.Data == nil {
		return nil
	}
	name, err := next.Link()
	if name == "" {
		return err
	}
	if _, err := next.Decode(); err != nil {
		return err
	}
	return d.Git.WriteFile(name, next.Shared, 0o666)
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

// IndexToCommit reads the index that git would commit. Under `git commit -a` and
// `git commit PATH` that is a temporary one, which git names to its hooks.
func (c *Checkout) IndexToCommit() (raw gitindex.File, err error) {
	path := os.Getenv("GIT_INDEX_FILE")
	if path == "" {
		return c.ReadIndex()
	}
	raw.SHA256 = c.SHA256
	raw.Data, err = readPath(c.Git, resolve(c.root, path))
	if absent(err) {
		return raw, nil // to git, an empty index
	}
	if err == nil {
		raw.SharedName, err = raw.Link()
	}
	if raw.SharedName != "" {
		raw.Shared, err = c.Git.ReadFile(raw.SharedName)
	}
	return raw, err
}
