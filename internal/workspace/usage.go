package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/sprawlctl/sprawl/errs"
)

const usageFile = "cache/usage"

// usage is a running account of the bytes that checkpoints add to the
// repository. Our packs can be measured at any time. What git gc has since
// moved into its own pack cannot, so it is inferred from their shrinking.
type usage struct {
	Packs int64 `json:"packs"` // our packs, when last measured
	Other int64 `json:"other"` // taken over by git, or in a content store
}

func (s *Session) usage() (usage, error) {
	var u usage
	if data, err := s.Git.Shared.ReadFile(usageFile); err == nil {
		_ = json.Unmarshal(data, &u) // a cache: when lost, the account starts over
	}
	packs, _, err := s.Objects.Usage()
	return usage{Packs: packs, Other: u.Other + max(0, u.Packs-packs)}, err
}

// Used returns the bytes that count against the quota, for all worktrees.
func (s *Session) Used() (int64, error) {
	u, err := s.usage()
	return u.Packs + u.Other, err
}

// Tidy merges our packs and packs our refs if that is due, and brings the account
// up to date with the bytes that the session has put in the content store.
func (s *Session) Tidy(ctx context.Context, stored int64) error {
	before, err := s.usage()
	if err != nil {
		return err
	}
	return errors.Join(s.Objects.Tidy(ctx), s.packPins(ctx), s.Account(before.Other+stored))
}

// Account records how many bytes checkpoints take outside our packs.
func (s *Session) Account(other int64) error {
	packs, _, err := s.Objects.Usage()
	if err != nil {
		return err
	}
	data, err := json.Marshal(usage{Packs: packs, Other: other})
	if err != nil {
		return err
	}
	// Padded and in place, because ext4 flushes a file that is renamed over another.
	data = fmt.Appendf(nil, "%-63s\n", data)
	f, err := s.Git.Shared.OpenHandle(usageFile, os.O_WRONLY, 0)
	if err != nil {
		return s.Git.Shared.WriteCache(usageFile, data)
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// OverQuota is the refusal of a checkpoint that does not fit.
func OverQuota(limit int64) error {
	return errs.New(errs.Exhausted, "checkpoints would add more than %d bytes to the repository", limit).
		WithHint("ignore what should not be kept, drop old checkpoints with `sprawlctl prune`, or raise the limit with `git config sprawl.maxBytes 8g`")
}
