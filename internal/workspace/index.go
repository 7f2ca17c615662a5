package workspace

import (
	"context"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gitdir"
)

// indexWait is how long a running git may keep us from index.lock.
const indexWait = 3 * time.Second

// SwapIndex installs next under index.lock, provided that the index still has
// the entries with that digest and HEAD has not moved.
func (s *Session) SwapIndex(ctx context.Context, entries [32]byte, next gitdir.RawIndex) error {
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
