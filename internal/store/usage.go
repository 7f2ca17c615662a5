package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
)

const usageFile = "cache/usage"

// usage is a running account of the bytes that checkpoints add to the
// repository. Our packs can be measured at any time. What git gc has since
// moved into its own pack cannot, so it is inferred from their shrinking.
type usage struct {
	Packs int64 `json:"packs"` // our packs, when last measured
	Other int64 `json:"other"` // taken over by git, or in a content store or the vault
}

func (s *Store) usage() (usage, error) {
	var u usage
	if data, err := s.shared.ReadFile(usageFile); err == nil {
		_ = json.Unmarshal(data, &u) // a cache: when lost, the account starts over
	}
	packs, _, err := s.Objects.Usage()
	return usage{Packs: packs, Other: u.Other + max(0, u.Packs-packs)}, err
}

// Used returns the bytes that count against the quota, for all worktrees.
func (s *Store) Used() (int64, error) {
	u, err := s.usage()
	return u.Packs + u.Other, err
}

// Tidy does the upkeep that is due after a [Log.Save]: it lets go of what git
// has, merges our packs, packs our refs, and counts the bytes that were put in content stores
// and the vault.
func (l *Log) Tidy(ctx context.Context) error {
	tx := l.tx
	if tx.stale {
		if err := tx.Release(ctx); err != nil {
			return err
		}
	} else if !tx.saved {
		return nil
	}
	before, err := tx.usage()
	if err != nil {
		return err
	}
	return errors.Join(tx.Objects.Tidy(ctx), l.packPins(ctx), tx.Account(before.Other+tx.stored))
}

// packPins packs our refs once enough are loose. Each time it also sweeps a
// few folders of the state, so that all get their turn at a fixed cost.
func (l *Log) packPins(ctx context.Context) error {
	if due, err := l.tx.Git.PackDue(history.Pins); !due || err != nil {
		return err
	}
	err := l.tx.Git.PackRefs(ctx, history.Pins)
	for _, folder := range []string{"", "cache", "cas/b3/" + l.Head()[:2]} {
		err = errors.Join(err, l.Folder.SweepParts(folder))
	}
	return err
}

// Account records how many bytes checkpoints take outside our packs.
func (s *Store) Account(other int64) error {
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
	f, err := s.shared.OpenHandle(usageFile, os.O_WRONLY, 0)
	if err != nil {
		return s.shared.WriteCache(usageFile, data)
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// Size returns the bytes that removing a [Home] store would free.
func (s *Store) Size() (int64, error) { return sizeOf(s.Git.Common, namesMet{}) }

// PrivateSize returns the bytes that removing an entry's private folder would free.
func PrivateSize(entry *fsguard.Store) (int64, error) {
	return sizeOf(entry.Sub(privateFolder), namesMet{})
}

// VaultSize returns the bytes of the vault, under every key, as far as it can be read.
func (s *Store) VaultSize(ctx context.Context) int64 {
	folder, _ := s.locateVault(ctx, false)
	if folder == nil {
		return 0
	}
	bytes, _ := sizeOf(folder, nil)
	return bytes
}

// namesMet counts them for each file, by its inode.
type namesMet map[uint64]uint32

// sizeOf leaves out a file that has a name elsewhere too, unless met is nil.
func sizeOf(folder *fsguard.Store, met namesMet) (bytes int64, err error) {
	names, err := folder.Names("")
	for _, name := range names {
		st, failed := folder.Info(name)
		if st.Kind == fsguard.Folder {
			st.Size, failed = sizeOf(folder.Sub(name), met)
		} else if st.Links > 1 && met != nil {
			met[st.Inode]++
			if met[st.Inode] != st.Links {
				st.Size = 0
			}
		}
		bytes, err = bytes+st.Size, cmp.Or(err, failed)
	}
	return bytes, err
}
