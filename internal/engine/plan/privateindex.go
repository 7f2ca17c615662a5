package plan

import (
	"bytes"
	"slices"

	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// indexFile reads a checkpoint's index from the store or, if it stages a secret, the vault.
func (in *Planner) indexFile(s *stage.Snapshot) (gitindex.File, error) {
	if saved := s.Manifest.Index; saved.Private != "" {
		return saved.PrivateFile(in.Store.Vault.Read)
	}
	return s.IndexFile()
}

// hasIndex reports whether a checkpoint's index was saved, and the vault can give its part.
func (in *Planner) hasIndex(s *stage.Snapshot) bool {
	saved := s.Manifest.Index
	unreadable := func(name pack.ID) bool { return in.Store.Vault.Check(name) != nil }
	return saved.Unsaved() == "" && !slices.ContainsFunc(saved.PrivateNames(), unreadable)
}

// privateBlobs returns, by id, the vault's names for those of the staged blobs that it has.
func (in *Planner) privateBlobs(s *stage.Snapshot, index gitindex.File) (map[pack.ID]pack.ID, error) {
	inVault := map[pack.ID]bool{}
	for _, name := range s.Manifest.Index.PrivateNames() {
		inVault[name] = true
	}
	if len(inVault) == 0 {
		return nil, nil
	}
	ids, err := index.Objects()
	blobs := map[pack.ID]pack.ID{}
	for _, id := range ids {
		if name := in.Store.Vault.Name(id); inVault[name] {
			blobs[id] = name
		}
	}
	return blobs, err
}

// givePrivateBlobs writes back the staged blobs that git has pruned and only the vault has.
func (in *Planner) givePrivateBlobs(to *pack.Store, s *stage.Snapshot, index gitindex.File) error {
	blobs, err := in.privateBlobs(s, index)
	for id, name := range blobs {
		if has, _ := to.Has(id); has { // in doubt, give it
			continue
		}
		data, err := in.Store.Vault.Read(name)
		if err == nil {
			err = to.WriteLoose(int64(len(data)), bytes.NewReader(data))
		}
		if err != nil {
			return err
		}
	}
	return err
}
