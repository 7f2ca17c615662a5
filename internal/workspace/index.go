package workspace

import (
	"context"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/pack"
)

// indexWait is how long a running git may keep us from index.lock.
const indexWait = 3 * time.Second

// SwapIndex installs next under index.lock, provided that the index still has
// the entries with that digest and HEAD has not moved.
func (s *Session) SwapIndex(ctx context.Context, entries [32]byte, next gitdir.RawIndex) error {
	batch := s.Objects.NewBatch()
	defer batch.Close()
	if err := provideEmptyBlob(batch, next); err != nil {
		return err
	}
	lock, err := s.Git.LockIndex(ctx, indexWait, next)
	if err != nil {
		return err
	}
	defer lock.Abort()
	raw, err := s.Git.ReadIndex()
	if err != nil {
		return err
	}
	index, err := raw.Decode()
	if err != nil {
		return err
	}
	head, err := s.Git.Head()
	if err != nil {
		return err
	}
	if index.Digest() != entries || head != s.Head {
		return errs.New(errs.Busy, "git changed the index or HEAD meanwhile").WithHint("try again")
	}
	return lock.Commit()
}

// provideEmptyBlob stores the blob that an intent-to-add entry names. No ref
// holds it, so git gc has pruned it or may be about to.
func provideEmptyBlob(batch *pack.Batch, index gitdir.RawIndex) error {
	empty := pack.Hash(plumbing.BlobObject, nil)
	if !index.IntendsToAdd() {
		return nil
	}
	if err := batch.Add(plumbing.BlobObject, empty, nil); err != nil {
		return err
	}
	return batch.Flush()
}
